package cli_test

import (
	"context"
	"flag"
	"fmt"
	"html"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
)

var screenshots = flag.String("screenshots", "", "an absolute path of a folder to save what the browser shows in")

const hostileName = `</script><img src=x onerror=document.title=1><b>Café & "bar"</b>`

type browser struct {
	desk
	ctx context.Context

	mu       sync.Mutex
	requests []string
}

func (d desk) browser() *browser {
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.WindowSize(1280, 860), chromedp.WSURLReadTimeout(time.Minute),
		chromedp.Flag("disable-component-update", true), chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))
	ctx, cancel := context.WithTimeout(context.Background(), 3*time.Minute)
	d.Cleanup(cancel)
	ctx, cancel = chromedp.NewExecAllocator(ctx, options...)
	d.Cleanup(cancel)
	ctx, cancel = chromedp.NewContext(ctx)
	d.Cleanup(cancel)
	b := &browser{desk: d, ctx: ctx}
	d.must(chromedp.Listen(ctx, func(event any) {
		b.mu.Lock()
		defer b.mu.Unlock()
		switch event := event.(type) {
		case *network.EventRequestWillBeSent:
			b.requests = append(b.requests, event.Request.URL)
		case *runtime.EventExceptionThrown:
			d.Errorf("the page threw %v", event.ExceptionDetails)
		}
	}))
	return b
}

func (b *browser) do(actions ...chromedp.Action[chromedp.Void]) {
	b.Helper()
	b.must(chromedp.Do(b.ctx, actions...))
}

// value waits for the next frame first.
func (b *browser) value(expression string) string {
	b.Helper()
	text, err := chromedp.Run(b.ctx, chromedp.Evaluate[string]("new Promise(requestAnimationFrame).then(() => String("+expression+"))", chromedp.EvalAwaitPromise))
	b.must(err)
	return text
}

func (b *browser) await(id, words string) {
	b.Helper()
	for !strings.Contains(b.value(fmt.Sprintf("document.getElementById(%q).innerText", id)), words) {
		time.Sleep(50 * time.Millisecond)
	}
}

func (b *browser) screenshot(name string) {
	if *screenshots != "" {
		picture, err := chromedp.Run(b.ctx, chromedp.CaptureScreenshot())
		b.must(err)
		b.must(os.WriteFile(filepath.Join(*screenshots, name+".png"), picture, 0o600))
	}
}

// pixels counts those of the map that are near a colour.
func (b *browser) pixels(red, green, blue int) (count int) {
	_, err := fmt.Sscan(b.value(fmt.Sprintf(`pen.getImageData(0, 0, canvas.width, canvas.height).data.reduce((count, _, i, all) =>
		count + (i %% 4 == 0 && all[i+3] > 60 && Math.hypot(all[i] - %d, all[i+1] - %d, all[i+2] - %d) < 12), 0)`, red, green, blue)), &count)
	b.must(err)
	return count
}

func hostileTown(t *testing.T) desk {
	d := newTown(t, 400)
	d.write("points.csv", d.read("points.csv")+`"`+strings.ReplaceAll(hostileName, `"`, `""`)+`",147.0031,-31.6312`+"\nat sea,147.5,-31\n")
	return d
}

func (b *browser) checkMap() {
	b.Helper()
	if streets, best, outline := b.pixels(0x9a, 0xa0, 0xa8), b.pixels(253, 231, 37), b.pixels(0xc6, 0x3d, 0x14); streets < 5000 || best < 100 || outline > 0 {
		b.Errorf("the map has %d pixels of street, %d of the best score and %d of outline", streets, best, outline)
	}
	var x, y float64
	_, err := fmt.Sscanf(b.value("toScreen(origins[400].at)"), "%f,%f", &x, &y)
	b.must(err)
	b.do(chromedp.MouseClickXY(x, y))
	if name, title := b.value(`byId("name").innerText`), b.value("document.title + document.images.length"); name != hostileName || title != "Walkability0" {
		b.Errorf("the origin is shown as %s, under the title %s", html.EscapeString(name), title)
	}
	b.mentions(b.value(`byId("figures").innerText`), "SumZScore", "LUM_Residential", "Connections")
	if outline := b.pixels(0xc6, 0x3d, 0x14); outline < 300 {
		b.Errorf("the outline has %d pixels", outline)
	}
}

func TestTheMapWorksOffline(t *testing.T) {
	d := hostileTown(t)
	d.run(scoreTown + "--out map.html")
	path, err := filepath.Abs("map.html")
	d.must(err)
	b := d.browser()
	b.do(chromedp.Navigate("file://" + path))
	b.checkMap()
	b.screenshot("hostile")

	before := b.value(`byId("high").innerText`)
	b.do(chromedp.SendKeys(chromedp.ID("score"), "Inter"), chromedp.SendKeys(chromedp.ID("search"), "at sea"))
	if after := b.value(`byId("high").innerText`); after == before {
		t.Errorf("the legend stays at %s for another score", after)
	}
	b.await("note", "No road")
	b.do(chromedp.Navigate("file://"+path), chromedp.SendKeys(chromedp.ID("search"), "home-17"), chromedp.Click(chromedp.ID("out")))
	b.await("name", "home-17")
	b.screenshot("map")
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.requests) == 0 {
		t.Error("no request was seen, not even for the map")
	}
	for _, request := range b.requests {
		if request != "file://"+path && !strings.HasPrefix(request, "data:") {
			t.Errorf("the map asked for %s", request)
		}
	}
}

func TestThePageTakesAnUploadToItsMap(t *testing.T) {
	d := hostileTown(t)
	t.Setenv("WALKABILITY_TOKEN", userToken)
	url, _ := d.serve()
	b := d.browser()
	upload := func(name string) {
		path, err := filepath.Abs(name)
		d.must(err)
		b.do(chromedp.WaitVisible(chromedp.ID("file")), chromedp.SetUploadFiles(chromedp.ID("file"), []string{path}), chromedp.Click(chromedp.ID("send")))
	}
	b.do(chromedp.Navigate(url), chromedp.SendKeys(chromedp.ID("token"), "wrong\r"))
	b.await("error", "token is wrong")
	b.do(chromedp.Reload(), chromedp.SendKeys(chromedp.ID("token"), userToken+"\r"))
	d.write("bad.csv", "lon,lat\n147,<i>south</i>\n")
	upload("bad.csv")
	b.await("error", `line 2: lat is "<i>south</i>"`)
	upload("points.csv")
	b.await("state", "402 of 402")
	b.do(chromedp.Reload())
	b.await("state", "402 of 402")
	b.screenshot("page")
	b.do(chromedp.Navigate(b.value(`document.querySelector("#files a").href`)))
	b.checkMap()
}
