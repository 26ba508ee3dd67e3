package render_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/render"
)

// clippedText unfolds a page, and lists the text that leaves the window or its own box,
// or is squeezed into a column of single letters.
const clippedText = `(() => {
	document.querySelectorAll("details").forEach(d => d.open = true);
	const found = new Set(), width = document.documentElement.clientWidth;
	if (document.documentElement.scrollWidth > width) found.add("the page is " + document.documentElement.scrollWidth + " px wide");
	const texts = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT), range = document.createRange();
	while (texts.nextNode()) {
		const text = texts.currentNode, parent = text.parentElement;
		if (!text.data.trim() || !parent.checkVisibility()) continue;
		let box = parent;
		while (getComputedStyle(box).display == "inline") box = box.parentElement;
		range.selectNodeContents(text);
		const own = range.getBoundingClientRect(), room = box.getBoundingClientRect();
		const squeezed = own.width < 16 && own.height > 100;
		if (squeezed || own.left < Math.max(0, room.left - 1) || own.right > Math.min(width, room.right + 1)) found.add(box.tagName + "." + box.className + ": " + text.data.slice(0, 40));
	}
	return [...found].slice(0, 10);
})()`

// withBrokenLink gives a run a whole rack's links, and the hardware that its BMC told of.
func withBrokenLink(r api.Report) api.Report {
	r.Evidence.Members = trayNames("r2")
	for i, peer := range r.Evidence.Members {
		if status := map[bool]string{true: "RECOVERING", false: api.LinkConnected}[i == 11]; peer != r.NodeID {
			r.Evidence.Links = append(r.Evidence.Links, api.Link{From: r.NodeID, To: peer, Status: status}, api.Link{From: peer, To: r.NodeID, Status: api.LinkConnected})
		}
	}
	r.Checks = append(r.Checks, api.CheckResult{Name: string(api.PeersConnected), Status: api.CheckFail, Evidence: "a link is RECOVERING", ElapsedSeconds: 1081.2, TimeoutSeconds: 620})
	r.Evidence.Boot = api.Boot{FirmwareSeconds: 150, LastState: "OSRunning"}
	return r
}

// pages has each kind of page, with short names and with a cloud's.
func pages(t *testing.T) map[string]string {
	broken := withBrokenLink(checked(labelMissing("gb200-r2-04")))
	campaign := fleet(5)
	for i, r := range campaign.Nodes {
		if campaign.Nodes[i] = checked(r); r.NodeID == broken.NodeID {
			campaign.Nodes[i] = broken
		}
	}
	all := map[string]string{
		"run-links": printed(t, render.HTML, broken), "run-pass": printed(t, render.HTML, checked(passing("gb200-r1-07"))),
		"run-blocked": printed(t, render.HTML, reports()["blocked"]), "run-helped": printed(t, render.HTML, checked(helped("gb200-r1-07"))),
		"campaign": printed(t, render.HTML, campaign), "campaign-running": printed(t, render.HTML, underway(7)),
		"fleet": printedFleet(t, render.HTML, rackInUse()),
	}
	cloud := strings.NewReplacer("gb200-r", "gke-training-cluster-a4x-highgpu-4g-pool-5f3c9a1e-r", ">r1", ">us-central1-b.superblock-0007.subblock-0001", " r1-", " gke-training-cluster-a4x-highgpu-4g-pool-")
	for _, name := range []string{"run-links", "campaign", "fleet"} {
		all[name+"-cloud"] = cloud.Replace(all[name])
	}
	return all
}

// REJOIN_SCREENSHOTS names a folder for pictures of the pages.
func TestNothingIsClippedOnAPhoneOrADesk(t *testing.T) {
	path, err := exec.LookPath("chromium")
	if testing.Short() || err != nil && os.Getenv("CI") != "true" {
		t.Skip("needs chromium on PATH")
	}
	require.NoError(t, err)
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	defer cancel()
	ctx, cancel = chromedp.NewExecAllocator(ctx, append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(path), chromedp.DisableGPU, chromedp.Flag("disable-component-update", true), chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND"),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0), // Chromium will not start as root without it.
	)...)
	defer cancel()
	ctx, cancel = chromedp.NewContext(ctx)
	defer cancel()

	for name, page := range pages(t) {
		file := filepath.Join(t.TempDir(), name+".html")
		require.NoError(t, os.WriteFile(file, []byte(page), 0o600))
		require.NoError(t, chromedp.Do(ctx, chromedp.Navigate("file://"+file)))
		for _, width := range []int64{390, 1280} {
			require.NoError(t, chromedp.Do(ctx, chromedp.EmulateViewport(width, 844)))
			clipped, err := chromedp.Run(ctx, chromedp.Evaluate[[]string](clippedText))
			require.NoError(t, err)
			assert.Empty(t, clipped, "%s at %d px", name, width)
			photograph(ctx, t, fmt.Sprintf("%s-%d.png", name, width))
		}
	}
}

// photograph folds all but the first failure, since a picture can be only so long.
func photograph(ctx context.Context, t *testing.T, name string) {
	if dir := os.Getenv("REJOIN_SCREENSHOTS"); dir != "" {
		_, err := chromedp.Run(ctx, chromedp.Evaluate[bool](`var failed = document.querySelector(".tray.fail, .tray.failed");
			document.querySelectorAll(".tray, .rack").forEach(d => d.open = d.contains(failed)), true`))
		require.NoError(t, err)
		png, err := chromedp.Run(ctx, chromedp.FullScreenshot(100))
		require.NoError(t, err)
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), png, 0o644))
	}
}
