"use strict";
const byId = id => document.getElementById(id);
const count = number => number.toLocaleString("en");
const pause = seconds => new Promise(resume => setTimeout(resume, 1000 * seconds));

// call waits out a busy or restarting service. It shows any other failure, and then gives undefined.
async function call(path, options) {
  for (;; await pause(1 + 2 * Math.random())) {
    const response = await fetch(`api/${path}`, options).catch(() => undefined);
    if (!response || response.status === 429 || response.status >= 502) {
      byId("error").textContent = "The service is busy or restarting. Trying again…";
      continue;
    }
    const body = await response.json().catch(() => ({ error: response.statusText }));
    byId("login").hidden = response.status !== 401;
    byId("error").textContent = response.ok ? "" : response.status !== 401 ? body.error : byId("token").value && "That token is wrong.";
    return response.ok ? body : undefined;
  }
}

let city;

async function start() {
  city = await call("city");
  if (!city) return;
  byId("city").textContent = `Score places by the streets within a walk of ${city.method.distance} m: how well connected they are, ` +
    `how many people live along them, and how mixed the land is (${city.method.categories.join(", ")}).`;
  byId("limits").textContent = `Up to ${count(city.mostPoints)} points and ${city.mostBytes / 2 ** 20} MiB.`;
  byId("upload").hidden = false;
  await follow();
}

// follow shows the job in the page's address, until that changes.
async function follow() {
  const hash = location.hash, path = `jobs/${encodeURIComponent(hash.slice(1))}`;
  byId("job").hidden = true;
  for (; hash && hash === location.hash; await pause(1)) {
    const job = await call(path);
    if (!job || hash !== location.hash) return;
    Object.assign(byId("bar"), { max: job.points, value: job.done });
    byId("state").textContent = job.error ?? `${count(job.done)} of ${count(job.points)} points are scored.`;
    for (const link of byId("files").querySelectorAll("a")) link.href = `api/${path}/${link.dataset.file}`;
    byId("job").hidden = false;
    byId("files").hidden = job.state !== "done";
    if (job.state !== "running") return;
  }
}

byId("login").onsubmit = event => {
  event.preventDefault();
  document.cookie = `walkability-token=${encodeURIComponent(byId("token").value.trim())}; SameSite=Strict${location.protocol === "https:" ? "; Secure" : ""}`;
  start();
};

byId("upload").onsubmit = async event => {
  event.preventDefault();
  const [file] = byId("file").files;
  byId("job").hidden = byId("send").disabled = true;
  // A file that has changed since it was chosen cannot be read, and would look like a service that is away.
  const body = file.size <= city.mostBytes && await file.arrayBuffer().catch(() => undefined);
  const job = body && await call("jobs", { method: "POST", body });
  if (!body) byId("error").textContent = "That file is too large, or has changed. Choose one again.";
  if (job) location.hash = job.id;
  byId("send").disabled = false;
};

onhashchange = follow;
start();
