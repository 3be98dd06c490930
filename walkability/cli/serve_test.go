package cli_test

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"mime/multipart"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"elasticd.io/elasticd/walkability/cli"
	"elasticd.io/elasticd/walkability/queue"
)

const userToken = "a-token; for the class"

// serve runs the service until stop is called, or the test ends.
func (d desk) serve(flags ...string) (url string, stop func()) {
	d.Helper()
	ctx, cancel := context.WithCancel(d.Context())
	announcements, out := io.Pipe()
	cmd, ended := cli.New(), make(chan error)
	cmd.SetArgs(append(strings.Fields("serve --listen 127.0.0.1:0 "+townFlags), flags...))
	cmd.SetOut(out)
	cmd.SetErr(io.Discard)
	go func() {
		defer close(ended)
		out.CloseWithError(cmd.ExecuteContext(ctx))
	}()
	line, err := bufio.NewReader(announcements).ReadString('\n')
	d.must(err)
	stop = func() { cancel(); <-ended }
	d.Cleanup(stop)
	return strings.TrimSpace(strings.TrimPrefix(line, "serving on ")), stop
}

// ask gives the status line and the body. Headers are pairs of name and value.
func (d desk) ask(method, url, body string, headers ...string) (status int, answer string) {
	d.Helper()
	request, err := http.NewRequestWithContext(d.Context(), method, url, strings.NewReader(body))
	d.must(err)
	request.Header.Set("Authorization", "Bearer "+userToken)
	for i := 0; i < len(headers); i += 2 {
		if request.Header.Set(headers[i], headers[i+1]); headers[i] == "Host" {
			request.Host = headers[i+1]
		}
	}
	response, err := http.DefaultClient.Do(request)
	d.must(err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	d.must(err)
	return response.StatusCode, string(text)
}

func (d desk) answers(wantStatus int, words, method, url, body string, headers ...string) {
	d.Helper()
	if status, answer := d.ask(method, url, body, headers...); status != wantStatus || !strings.Contains(answer, words) {
		d.Errorf("%s %s: got %d and %.300s, want %d and %q", method, url, status, answer, wantStatus, words)
	}
}

// finish uploads, and gives the job's path once it is done.
func (d desk) finish(url, body string, headers ...string) string {
	d.Helper()
	var job queue.Status
	_, answer := d.ask("POST", url+"/api/jobs", body, headers...)
	for deadline := time.Now().Add(time.Minute); json.Unmarshal([]byte(answer), &job) == nil && job.State == queue.Running && time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		_, answer = d.ask("GET", url+"/api/jobs/"+job.ID, "")
	}
	if job.State != queue.Done {
		d.Fatal(answer)
	}
	return "/api/jobs/" + job.ID
}

func TestTheServiceGivesTheCommandsFilesEvenAfterARestart(t *testing.T) {
	d := newTown(t, 70)
	d.run(scoreTown + "--out scores.csv --out scores.geojson --out map.html")
	url, stop := d.serve()
	var form bytes.Buffer
	writer := multipart.NewWriter(&form)
	d.must(writer.WriteField("note", "before the file"))
	file, _ := writer.CreateFormFile("points", "points.csv")
	_, err := io.WriteString(file, d.read("points.csv"))
	d.must(err)
	d.must(writer.Close())
	jobs := []string{d.finish(url, d.read("points.csv")), d.finish(url, form.String(), "Content-Type", writer.FormDataContentType())}
	d.answers(200, "\nwalkability_backlog_chunks ", "GET", url+"/metrics", "")
	stop()

	// A job keeps the city that it was scored against.
	d.convert("population.geojson", "fewer.geojson", "-where", "population > 50")
	d.write("population.geojson", d.read("fewer.geojson"))
	url, _ = d.serve()
	for i, name := range []string{"scores.csv", "scores.geojson", "map.html"} {
		if _, got := d.ask("GET", url+jobs[i%2]+"/"+name, ""); got != d.read(name) {
			t.Errorf("%s differs from the command's: %.200s", name, got)
		}
	}
	d.answers(200, "SQLite format 3", "GET", url+jobs[0]+"/scores.gpkg", "")
	d.answers(404, `{"error":`, "GET", url+"/api/jobs", "")
	d.answers(404, "scores.csv", "GET", url+jobs[0]+"/other.csv", "")
}

func TestAServiceAndAWorkerWaitForAnOutsideBroker(t *testing.T) {
	const brokerToken = "a-token-for-workers"
	t.Setenv("WALKABILITY_BROKER_TOKEN", brokerToken)
	d := newTown(t, 40)
	d.run(scoreTown + "--out scores.csv")
	free, err := net.Listen("tcp", "127.0.0.1:0")
	d.must(errors.Join(err, free.Close()))
	address := free.Addr().String()

	url, _ := d.serve("--workers=0", "--broker=nats://"+address)
	var worker sync.WaitGroup
	t.Cleanup(worker.Wait)
	worker.Go(func() { _, _ = d.try("worker --broker nats://" + address) })
	d.answers(503, "try again", "POST", url+"/api/jobs", d.read("points.csv"))
	broker, err := queue.StartBroker(t.TempDir(), address, brokerToken)
	d.must(err)
	defer broker.Stop()
	for deadline, status := time.Now().Add(time.Minute), 503; status == 503 && time.Now().Before(deadline); time.Sleep(50 * time.Millisecond) {
		status, _ = d.ask("POST", url+"/api/jobs", "")
	}
	d.answers(200, d.read("scores.csv"), "GET", url+d.finish(url, d.read("points.csv"))+"/scores.csv", "")
}

func TestTheServiceRefusesWhatItShould(t *testing.T) {
	d := newTown(t, 1)
	d.refuses("serve --listen :0 "+townFlags, "need a token")
	d.refuses("serve --broker-listen 127.0.0.1:0 "+townFlags, "WALKABILITY_BROKER_TOKEN")
	url, stop := d.serve()
	d.answers(403, "localhost", "GET", url+"/api/city", "", "Host", "rebound.example")
	d.answers(403, "", "POST", url+"/api/jobs", d.read("points.csv"), "Sec-Fetch-Site", "cross-site")
	stop()

	t.Setenv("WALKABILITY_TOKEN", userToken)
	url, _ = d.serve()
	d.answers(401, "token", "POST", url+"/api/jobs", d.read("points.csv"), "Authorization", "Bearer wrong")
	d.answers(401, "token", "GET", url+d.finish(url, d.read("points.csv"))+"/scores.csv", "", "Authorization", "")

	bait := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the service followed a link in an upload") }))
	defer bait.Close()
	link := fmt.Sprintf(`"crs":{"type":"link","properties":{"href":%q}}`, bait.URL)
	const collection = `{"type":"FeatureCollection",%s"features":[{"type":"Feature","properties":{},"geometry":{%s"type":"Point","coordinates":[147,-31.635]}}]}`
	d.finish(url, fmt.Sprintf(collection, "", link+","))
	for body, words := range map[string]string{
		fmt.Sprintf(collection, link+",", ""): "must be a name",
		"<OGRVRTDataSource/>":                 "header",
		"":                                    "header",
		`{"type":"Feature"`:                   "not valid GeoJSON",
		"lon,lat\n-31.635,147\n":              "swapped in the upload, or else in the city's roads",
		"lon,lat\n" + strings.Repeat("147,-31.635\n", 100_001): "more than 100000 rows",
	} {
		d.answers(400, words, "POST", url+"/api/jobs", body)
	}
	d.answers(413, "32 MiB", "POST", url+"/api/jobs", strings.Repeat("x", 32<<20+1), "Expect", "100-continue")
	for range 100_000 {
		if status, _ := d.ask("POST", url+"/api/jobs", ""); status == http.StatusTooManyRequests {
			return
		}
	}
	t.Error("uploads are not limited")
}
