//go:build lab && long

package daemon

import (
	"context"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"

	"keelson.dev/keelson/internal/expect"
)

// chromium installs Debian's when there is none on the PATH.
func chromium(t *testing.T) string {
	if _, err := exec.LookPath("chromium"); err != nil {
		// The lists may be absent or stale, and another test may be using apt.
		install := exec.CommandContext(t.Context(), "sh",
			"-c",
			`add() { apt-get -o DPkg::Lock::Timeout=300 install --yes --no-install-recommends \
				chromium fonts-dejavu-core; }
add || { apt-get update -qq; add; }`)
		install.Env = append(os.Environ(), "DEBIAN_FRONTEND=noninteractive")
		if said, err := install.CombinedOutput(); err != nil {
			t.Fatalf("install chromium with apt-get: %v\n%s", err, said)
		}
	}
	return expect.Must(exec.LookPath("chromium"))
}

// browser fails its test when the page asks another origin for anything, breaks its own policy, or throws.
type browser struct {
	*testing.T
	tab context.Context

	mu       sync.Mutex
	requests []string
	faults   []string
}

func openBrowser(t *testing.T, address string) *browser {
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(chromium(t)), chromedp.DisableGPU,
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"), chromedp.WindowSize(1280, 900))
	if os.Geteuid() == 0 {
		options = append(options, chromedp.NoSandbox)
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(t.Context()), 5*time.Minute)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewExecAllocator(ctx, options...)
	t.Cleanup(cancel)
	b := &browser{T: t}
	b.tab, _ = chromedp.NewContext(ctx, chromedp.WithListener(b.hear))
	t.Cleanup(func() {
		expect.Same(t, nil, chromedp.Cancel(b.tab))
		b.mu.Lock()
		defer b.mu.Unlock()
		expect.Same(t, nil, b.faults)
		expect.Same(t, true, len(b.requests) > 0)
		for _, request := range b.requests {
			expect.Same(t, expect.Must(url.Parse(address)).Host, expect.Must(url.Parse(request)).Host)
		}
	})
	b.do(chromedp.Navigate(address))
	return b
}

func (b *browser) hear(event any) {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch event := event.(type) {
	case *network.EventRequestWillBeSent:
		b.requests = append(b.requests, event.Request.URL)
	case *runtime.EventExceptionThrown:
		b.faults = append(b.faults, fmt.Sprint(event.ExceptionDetails.Text, event.ExceptionDetails.Exception))
	case *log.EventEntryAdded:
		if event.Entry.Source == "security" {
			b.faults = append(b.faults, event.Entry.Text)
		}
	}
}

func (b *browser) do(actions ...chromedp.Action[chromedp.Void]) {
	b.Helper()
	if err := chromedp.Do(b.tab, actions...); err != nil {
		b.Fatal(err)
	}
}

func evaluate[T any](b *browser, script string) T {
	b.Helper()
	value, err := chromedp.Run(b.tab, chromedp.Evaluate[T](script))
	if err != nil {
		b.Fatalf("%s: %v", script, err)
	}
	return value
}

// reads waits until an element is drawn with a text in it, also across the loading of a page.
func (b *browser) reads(selector, text string) {
	b.Helper()
	script := fmt.Sprintf(
		`[...document.querySelectorAll(%q)].some(e => e.checkVisibility() && e.innerText.includes(%q))`, selector, text)
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		if found, _ := chromedp.Run(b.tab, chromedp.Evaluate[bool](script)); found {
			return
		}
	}
	b.Fatalf("%s never reads %q in:\n%s", selector, text, evaluate[string](b, "document.body.innerText"))
}

// fits checks the layout in each width and scheme. With KEELSON_SCREENSHOTS, it leaves pictures in that directory.
func (b *browser) fits(name string) {
	b.Helper()
	grounds := map[string]bool{}
	for _, scheme := range []string{"light", "dark"} {
		expect.Must(chromedp.Call(b.tab, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
			Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}},
		}))
		grounds[evaluate[string](b, "getComputedStyle(document.body).backgroundColor")] = true
		for _, width := range []int64{360, 700, 920, 1280} {
			b.do(chromedp.EmulateViewport(width, 900))
			spilling := evaluate[[]string](b,
				`[document.documentElement, ...document.querySelectorAll("body *:not(svg *)")]
				.filter(e => e.checkVisibility() && e.scrollWidth > e.clientWidth + 1 &&
					getComputedStyle(e).textOverflow != "ellipsis")
				.map(e => e.outerHTML.slice(0, 80))`)
			if len(spilling) > 0 {
				b.Errorf("%s overflows at %d px: %q", name, width, spilling)
			}
			if directory := os.Getenv("KEELSON_SCREENSHOTS"); directory != "" {
				picture := expect.Must(chromedp.Run(b.tab, chromedp.FullScreenshot(100)))
				expect.Same(b.T, nil, os.WriteFile(filepath.Join(directory,
					fmt.Sprintf("%s-%s-%d.png", name, scheme, width)), picture, 0o600))
			}
		}
	}
	expect.Same(b.T, 2, len(grounds))
}
