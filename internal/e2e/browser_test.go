package e2e

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/require"

	"github.com/rejoin/rejoin/internal/lab"
)

// browser is a tab of headless Chromium.
type browser struct {
	t   *testing.T
	ctx context.Context
}

func chromium(t *testing.T) string { return tool(t, "chromium") }

func (b *bench) openBrowser() *browser {
	b.t.Helper()
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(chromium(b.t)), chromedp.WindowSize(1440, 1600), chromedp.DisableGPU,
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0), // Chromium will not start as root without it.
	)
	// The tab outlives the test's own context, so that a failure can say what it showed.
	ctx, cancel := context.WithTimeout(context.Background(), 2*patience)
	b.t.Cleanup(cancel)
	ctx, cancel = chromedp.NewExecAllocator(ctx, options...)
	b.t.Cleanup(cancel)
	ctx, cancel = chromedp.NewContext(ctx)
	b.t.Cleanup(cancel)
	require.NoError(b.t, chromedp.Do(ctx))
	tab, cancel := context.WithCancel(ctx)
	context.AfterFunc(b.ctx, cancel)
	b.t.Cleanup(func() {
		if b.t.Failed() {
			text, _ := chromedp.Run(ctx, chromedp.Evaluate[string](pageText))
			b.t.Logf("the browser showed:\n%s", text)
		}
	})
	return &browser{b.t, tab}
}

func (p *browser) do(steps ...chromedp.Action[chromedp.Void]) {
	p.t.Helper()
	require.NoError(p.t, chromedp.Do(p.ctx, steps...))
}

// pageText takes in the frames in which the UI renders Markdown.
const pageText = `[document, ...[...document.querySelectorAll("iframe")].map(f => f.contentDocument)]
	.map(d => d?.body?.innerText ?? "").join("\n")`

// shows reports whether the page has all the texts. One that is loading has none.
func (p *browser) shows(texts ...string) bool {
	shown, _ := chromedp.Run(p.ctx, chromedp.Evaluate[string](pageText))
	for _, text := range texts {
		if !strings.Contains(shown, text) {
			return false
		}
	}
	return true
}

func (p *browser) awaitText(texts ...string) {
	p.t.Helper()
	for !p.shows(texts...) {
		require.NoError(p.t, lab.Pause(p.ctx, 5*pollInterval), "the page never showed all of %q", texts)
	}
}

func (p *browser) visit(url string, texts ...string) {
	p.t.Helper()
	p.do(chromedp.Navigate(url))
	p.awaitText(texts...)
}

// photograph saves a screenshot in the folder that REJOIN_SCREENSHOTS names, if any.
func (p *browser) photograph(name string) {
	p.t.Helper()
	if dir := os.Getenv("REJOIN_SCREENSHOTS"); dir != "" {
		require.NoError(p.t, lab.Pause(p.ctx, time.Second)) // for the page's animations
		png, err := chromedp.Run(p.ctx, chromedp.CaptureScreenshot())
		require.NoError(p.t, err)
		require.NoError(p.t, os.WriteFile(filepath.Join(dir, name+".png"), png, 0o644))
	}
}
