"use strict";
const byId = id => document.getElementById(id);
const { columns, origins, streets: packedStreets, reach } = JSON.parse(byId("data").textContent);
const canvas = byId("map"), pen = canvas.getContext("2d");
const placed = origins.filter(origin => origin.at);
const home = placed.length ? placed[0].at : [0, 0];
const valueOf = (origin, name) => origin.values[columns.indexOf(name)];

const scores = {
  SumZScore: "Walkability (sum of z-scores)",
  Connectivity: "Intersections per km²",
  AverageDensity: "Average density per hectare",
  LandUseMixMeasure: "Land-use mix, 0 to 1",
  ApportionedDensity: "Apportioned density per hectare",
  NettDensity: "Net density per hectare",
  Area: "Neighbourhood area, m²",
};
const notes = {
  no_road: "No road is within reach of this origin.",
  no_population: "No populated zone touches this neighbourhood, so it has no z-scores.",
  no_location: "This origin has no usable coordinates.",
  stranded: "It starts on a small piece of road that joins no other.",
  cut_short: "The walk reaches the edge of the road data, and may be cut short.",
};
const ramp = [[68, 1, 84], [59, 82, 139], [33, 145, 140], [94, 201, 98], [253, 231, 37]];

// The format is that of geo.Packed. Paths are relative to home, since a canvas has only single precision.
function unpack(base64) {
  const bytes = atob(base64 ?? ""), path = new Path2D();
  let at = 0, x = 0, y = 0;
  const next = () => {
    let value = 0;
    for (let weight = 1, byte = 128; byte > 127; weight *= 128) {
      byte = bytes.charCodeAt(at++);
      value += (byte % 128) * weight;
    }
    return value % 2 ? -(value + 1) / 2 : value / 2;
  };
  while (at < bytes.length) {
    for (let count = next(), i = 0; i < count; i++) {
      x += next();
      y += next();
      path[i ? "lineTo" : "moveTo"](x / 10 - home[0], y / 10 - home[1]);
    }
  }
  return path;
}

const streets = unpack(packedStreets);
// The view is the place at the middle of the canvas, and the pixels in a metre.
let view, chosen, outline, drawing;

const toScreen = ([x, y]) => [canvas.clientWidth / 2 + (x - view.x) * view.zoom, canvas.clientHeight / 2 - (y - view.y) * view.zoom];
const format = value => typeof value === "number" ? value.toLocaleString("en", { maximumFractionDigits: Math.abs(value) < 1000 ? 2 : 0 }) : value;

function draw() {
  drawing = false;
  const density = devicePixelRatio, [left, top] = toScreen(home);
  canvas.width = canvas.clientWidth * density;
  canvas.height = canvas.clientHeight * density;
  pen.setTransform(density * view.zoom, 0, 0, -density * view.zoom, density * left, density * top);
  if (outline) {
    pen.fillStyle = "#e4572e2e";
    pen.fill(outline, "evenodd");
  }
  for (const [path, colour, width] of [[streets, "#9aa0a8", view.zoom > 0.1 ? 1 : 0.6], [outline, "#c63d14", 1.5]]) {
    Object.assign(pen, { strokeStyle: colour, lineWidth: width / view.zoom });
    if (path) pen.stroke(path);
  }
  pen.setTransform(density, 0, 0, density, 0, 0);
  const radius = Math.max(2, Math.min(6, 150 / Math.sqrt(placed.length) + 6 * view.zoom));
  for (const origin of placed) drawDot(origin, radius, 0.7);
  if (chosen?.at) drawDot(chosen, 9, 2.5);

  const metres = 10 ** Math.floor(Math.log10(300 / view.zoom));
  byId("ruler").style.width = `${metres * view.zoom}px`;
  byId("ruler").textContent = metres < 1000 ? `${metres} m` : `${metres / 1000} km`;
}

function drawDot(origin, radius, rim) {
  const [x, y] = toScreen(origin.at);
  if (x < -radius || y < -radius || x > canvas.clientWidth + radius || y > canvas.clientHeight + radius) return;
  Object.assign(pen, { fillStyle: origin.colour, strokeStyle: "#1d2430", lineWidth: rim });
  pen.beginPath();
  pen.arc(x, y, radius, 0, 2 * Math.PI);
  pen.fill();
  pen.stroke();
}

function redraw() {
  if (!drawing) requestAnimationFrame(draw);
  drawing = true;
}

// The ends of the ramp leave out the outer 2%, which would otherwise take most of it.
function recolour() {
  const column = columns.indexOf(byId("score").value);
  const sorted = origins.map(origin => origin.values[column]).filter(value => value !== null).sort((a, b) => a - b);
  const cut = Math.floor(sorted.length / 50), low = sorted[cut], high = sorted[sorted.length - 1 - cut];
  for (const origin of placed) {
    const value = origin.values[column];
    const step = (ramp.length - 1) * (high > low ? Math.max(0, Math.min(0.999, (value - low) / (high - low))) : 0.5), i = Math.floor(step);
    origin.colour = value === null ? "#fff" : `rgb(${ramp[i].map((from, c) => Math.round(from + (step - i) * (ramp[i + 1][c] - from)))})`;
  }
  byId("low").textContent = format(low) ?? "";
  byId("high").textContent = format(high) ?? "";
  redraw();
}

function choose(origin, note) {
  chosen = origin;
  outline = origin && unpack(origin.outline);
  byId("name").textContent = origin ? valueOf(origin, "id") : "";
  byId("note").textContent = note ?? `${valueOf(origin, "status")} ${valueOf(origin, "flags")}`.split(" ").map(word => notes[word]).join(" ");
  byId("figures").replaceChildren();
  const rows = (origin?.values ?? []).map((value, i) => [columns[i], value]).filter(([name, value]) => name !== "id" && value !== null && value !== "");
  for (const [name, value] of rows.sort(([a], [b]) => (b === "SumZScore") - (a === "SumZScore"))) {
    const row = byId("figures").insertRow();
    row.appendChild(document.createElement("th")).textContent = name;
    row.insertCell().textContent = format(value);
  }
  redraw();
}

function show(some) {
  const [left, right, bottom, top] = [[0, Math.min], [0, Math.max], [1, Math.min], [1, Math.max]]
    .map(([axis, pick]) => some.reduce((best, origin) => pick(best, origin.at[axis]), (some[0]?.at ?? home)[axis]));
  const zoom = Math.min(canvas.clientWidth / (right - left + 2.2 * reach), canvas.clientHeight / (top - bottom + 2.2 * reach));
  view = { x: (left + right) / 2, y: (bottom + top) / 2, zoom };
  redraw();
}

// An origin far from any road would shrink the rest to a dot.
const showAll = () => show(placed.some(origin => origin.outline) ? placed.filter(origin => origin.outline) : placed);

function pan(right, down) {
  view.x -= right / view.zoom;
  view.y += down / view.zoom;
  redraw();
}

function zoomBy(factor, x = canvas.clientWidth / 2, y = canvas.clientHeight / 2) {
  const right = canvas.clientWidth / 2 - x, down = canvas.clientHeight / 2 - y;
  pan(right, down);
  view.zoom = Math.max(1e-4, Math.min(20, view.zoom * factor));
  pan(-right, -down);
}

function chooseNear(x, y) {
  let best, nearest = 14;
  for (const origin of placed) {
    const [ox, oy] = toScreen(origin.at), distance = Math.hypot(ox - x, oy - y);
    if (distance <= nearest) [best, nearest] = [origin, distance];
  }
  choose(best, best ? undefined : "Click an origin for its neighbourhood and figures.");
}

let drag;
canvas.onpointerdown = event => {
  drag = { x: event.offsetX, y: event.offsetY, moved: 0 };
  canvas.setPointerCapture(event.pointerId);
};
canvas.onpointermove = ({ offsetX: x, offsetY: y }) => {
  if (!drag) return;
  pan(x - drag.x, y - drag.y);
  drag = { x, y, moved: drag.moved + Math.hypot(x - drag.x, y - drag.y) };
};
canvas.onpointerup = event => {
  if (drag?.moved < 5) chooseNear(event.offsetX, event.offsetY);
  drag = undefined;
};
canvas.onwheel = event => {
  event.preventDefault();
  zoomBy(event.deltaY < 0 ? 1.25 : 0.8, event.offsetX, event.offsetY);
};
canvas.onkeydown = ({ key }) => {
  const step = { ArrowLeft: [60, 0], ArrowRight: [-60, 0], ArrowUp: [0, 60], ArrowDown: [0, -60] }[key], factor = { "+": 1.5, "=": 1.5, "-": 1 / 1.5 }[key];
  if (step) pan(...step);
  if (factor) zoomBy(factor);
};
byId("in").onclick = () => zoomBy(2);
byId("out").onclick = () => zoomBy(0.5);
byId("all").onclick = showAll;
byId("score").onchange = recolour;
byId("search").oninput = ({ target: { value } }) => {
  const wanted = value.trim().toLowerCase();
  if (!wanted) return;
  const texts = origin => origin.values.filter(text => typeof text === "string").map(text => text.toLowerCase());
  const found = origins.find(origin => texts(origin).includes(wanted)) ?? origins.find(origin => texts(origin).some(text => text.includes(wanted)));
  choose(found, found ? undefined : "No origin has that in its id or its fields.");
  if (found?.at) show([found]);
};
onresize = redraw;

for (const [name, label] of Object.entries(scores)) {
  if (columns.includes(name)) byId("score").add(new Option(label, name));
}
byId("ramp").style.background = `linear-gradient(to right, ${ramp.map(colour => `rgb(${colour})`)})`;
showAll();
recolour();
