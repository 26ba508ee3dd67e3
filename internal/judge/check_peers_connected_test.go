package judge

import (
	"cmp"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/kube"
)

// imex is what a world's daemons answer. Two GPU drivers do not connect, unless it mixes them.
type imex struct {
	answers map[string]Answer
	asked   []string
	quirks  map[string]func(*Answer)
	mixes   bool
	gpus    api.GPUs
	before  LinkReading
}

func (w *world) answer(questions []Question) (asked bool) {
	for _, q := range questions {
		a := Answer{Question: q, AskedAt: w.now, Tries: 1, FirstAskedAt: w.now, GPUs: w.gpus}
		if last := w.answers[q.Node]; q.Repeats(last.Question) {
			a.Tries, a.FirstAskedAt = last.Tries+1, last.FirstAskedAt
		}
		word := api.LinkConnected
		runs := w.node().GPUDriver()
		for _, slice := range w.Slices {
			runs = cmp.Or(slice.GPUDriver, runs)
		}
		if !kube.SameVersion(cmp.Or(runs, gpuDriver), w.peer().GPUDriver()) && !w.mixes {
			word = "VERSION_MISMATCH"
		}
		entries := w.domain().Entries
		for _, from := range entries {
			row := kube.LinkRow{Slot: kube.Slot{IP: from.IP, Status: "READY"}, Version: "1"}
			for _, to := range entries {
				row.Links = append(row.Links, kube.Slot{IP: to.IP, Status: word})
			}
			a.Table = append(a.Table, row)
		}
		if quirk := w.quirks[q.Node]; quirk != nil {
			quirk(&a)
		}
		if w.answers == nil {
			w.answers = map[string]Answer{}
		}
		w.answers[q.Node], w.asked = a, append(w.asked, q.Node)
	}
	return len(questions) > 0
}

// linked takes the reading before the reboot, with as many tries as it needs.
func (w *world) linked() (l Ledger, f Finding) {
	defer func(began time.Time) { w.now = began }(w.now)
	for range 4 {
		if l, f = w.ledger.Linked(w.observation(nil), &w.before); !f.Holds && !f.Final() {
			w.answer(l.Questions(w.observation(nil)))
			w.now = w.now.Add(5 * time.Second)
		}
	}
	return l, f
}

func quirk(node string, change func(*Answer)) event {
	return func(w *world) {
		if w.quirks == nil {
			w.quirks = map[string]func(*Answer){}
		}
		w.quirks[node] = change
	}
}

func ownRow(node string, change func(*kube.LinkRow)) event {
	return quirk(node, func(a *Answer) { change(&a.Table[slices.Index([]string{target, peer}, node)]) })
}

// saying leaves every other row of the answer connected.
func saying(node, word string) event {
	return ownRow(node, func(r *kube.LinkRow) { r.Links[0].Status, r.Links[1].Status = word, word })
}

func silent(node string) event {
	return quirk(node, func(a *Answer) { a.Table, a.Failure = nil, "it hangs" })
}

func mended(w *world) { w.quirks = nil }

func links(proof LinkProof) event { return func(w *world) { w.subject.Links = proof } }

const notConnected, unreadable = "fail peers_not_connected", "error evidence_unavailable"

func TestPassNeedsBothEndsOfEveryLink(t *testing.T) {
	lost, minutes := saying(peer, "RECOVERING"), func(n int) event { return after(time.Duration(n) * time.Minute) }
	tell(t, map[string]story{
		"the target's end":    {events: amid(saying(target, "INVALID")), want: notConnected, says: `1 of the 2 IMEX links of n1 are not connected: n1 says "INVALID" of n2`},
		"the peer's end":      {events: amid(lost), want: notConnected, says: `n2 says "RECOVERING" of n1`},
		"one word alone":      {events: amid(saying(peer, "Connected")), want: notConnected},
		"no cell":             {events: amid(ownRow(peer, func(r *kube.LinkRow) { r.Links = r.Links[1:] })), want: notConnected, says: "n2 lists no link to n1"},
		"two cells":           {events: amid(ownRow(peer, func(r *kube.LinkRow) { r.Links = append(r.Links, r.Links[0]) })), want: notConnected},
		"versions":            {events: amid(ownRow(peer, func(r *kube.LinkRow) { r.Version, r.Links = "2", nil })), want: notConnected, says: "n1 runs IMEX 1, and n2 runs 2"},
		"a row that waits":    {events: amid(ownRow(peer, func(r *kube.LinkRow) { r.Status = "INIT_GPU" })), want: unreadable, says: "not READY"},
		"no row of its own":   {events: amid(quirk(peer, func(a *Answer) { a.Table = a.Table[:1] })), want: unreadable},
		"a peer is silent":    {events: amid(silent(peer)), want: unreadable, says: "cannot be read on n2: it hangs"},
		"silent, and missing": {events: amid(silent(target), lost), want: notConnected},

		"late":                     {events: append(amid(lost), minutes(9), mended), want: pass},
		"too late":                 {events: append(amid(lost), minutes(11), mended), want: notConnected},
		"lost in the settling":     {events: recoversThen(after(20*time.Second), lost), want: notConnected},
		"lost, and back in time":   {events: recoversThen(lost, minutes(1), mended), want: pass},
		"silent after it":          {events: recoversThen(silent(target)), want: unreadable},
		"silent for a moment":      {events: recoversThen(silent(target), minutes(1), mended), want: pass},
		"a slow workload":          {events: append(recovers(workload), minutes(20), starts(workload)), want: pass},
		"a slow entry":             {events: append(recovers("entry"), minutes(20), updatesEntry), want: pass},
		"a peer restarts late":     {events: append(recovers(workload), minutes(20), together(lost, func(w *world) { w.peersDaemon().Containers[0].ID = "new" }), minutes(1), mended, starts(workload)), want: pass},
		"off":                      {setup: links(LinksOff), events: amid(lost), want: pass},
		"a run from before it":     {setup: together(listing(Test{Version: 2}), links("")), events: amid(lost), want: pass},
		"two drivers that connect": {events: amid(runsDriver(otherDriver), func(w *world) { w.mixes = true }), want: pass},
		"two drivers, unproven":    {setup: silent(peer), events: amid(runsDriver(otherDriver), func(w *world) { w.mixes = true }), want: "fail driver_mismatch"},
	})
}

func TestAnswersFromBeforeTheNewContainerProveNothing(t *testing.T) {
	w := rebooting(t)
	old := w.answers[peer]
	w.play(amid(quirk(peer, func(a *Answer) { a.Setting = old.Setting }))...)
	assert.NotEqual(t, api.Pass, w.verdict().Verdict)

	w = rebooting(t).play(recovers()...)
	first := w.answers[peer]
	w.play(quirk(peer, func(a *Answer) { a.AskedAt = first.AskedAt }))
	assert.NotEqual(t, api.Pass, w.verdict().Verdict, "nor does one from before the end of the settling")
}

func TestOnlyTheDaemonsWithAMissingLinkAreAskedAgain(t *testing.T) {
	w := rebooting(t).play(append(amid(saying(peer, "RECOVERING")), after(time.Second), mended)...)
	assert.Equal(t, pass, gist(w.verdict()))
	assert.Equal(t, []string{target, peer, target, peer, peer, peer, peer, target, peer}, w.asked, "before, until it connects, and after the settling")
}

func TestLinksAndTheirTimeAreReported(t *testing.T) {
	got := rebooting(t).play(append(amid(saying(peer, "RECOVERING")), after(time.Minute), mended)...).verdict()
	check := got.Checks[slices.Index(CurrentTest().Checks, api.PeersConnected)]
	assert.Equal(t, []float64{71, 600, 10}, []float64{check.ElapsedSeconds, check.TimeoutSeconds, got.PostReboot.ElapsedSeconds})
	assert.Equal(t, []api.Link{{From: target, To: peer, Status: "CONNECTED"}, {From: peer, To: target, Status: "CONNECTED"}}, got.Evidence.Links)

	got = rebooting(t).play(amid(saying(peer, "RECOVERING"), silent(target))...).verdict()
	assert.Equal(t, []api.Link{{From: peer, To: target, Status: "RECOVERING"}}, got.Evidence.Links)
	assert.Empty(t, got.FailedStage)
	assert.True(t, got.PostReboot.DomainReady)
}

func TestLinksThatNobodyWatched(t *testing.T) {
	assert.Equal(t, pass, gist(rebooting(t).miss(append(recovers(), after(time.Hour))...).verdict()), "none was seen missing")
	missing := func() *world { return rebooting(t).play(amid(saying(peer, "RECOVERING"))...) }
	assert.Equal(t, pass, gist(missing().miss(mended, after(time.Minute)).verdict()))
	assert.Equal(t, unreadable, gist(missing().miss(mended, after(time.Hour)).verdict()), "they may have come too late")
	assert.Equal(t, notConnected, gist(missing().miss(after(time.Hour)).verdict()))

	w := rebooting(t).play(amid(silent(peer))...)
	for range 4 {
		w.miss(after(5 * time.Minute)).play(after(time.Minute))
	}
	assert.True(t, w.ledger.Decided(), "each gap has started the timeout anew")
}

func TestReadingBeforeTheReboot(t *testing.T) {
	before := func(setup ...event) Finding {
		w := healthy()
		together(setup...)(w)
		w.ledger, _ = Capture(w.subject, w.Snapshot, w.now)
		_, f := w.linked()
		return f
	}
	broken := before(saying(peer, "RECOVERING"), silent(target))
	assert.Equal(t, api.DomainNotFormed, broken.Blocks("").Reason)
	assert.False(t, broken.Holds || broken.Final(), "they may yet connect")
	thenSilent := func(w *world) {
		w.ledger, _ = Capture(w.subject, w.Snapshot, w.now)
		w.linked()
		silent(peer)(w)
		w.now = w.now.Add(time.Minute)
	}
	assert.False(t, before(saying(peer, "RECOVERING"), thenSilent).Holds, "silence excuses a broken link")
	unread := before(links(LinksRequired), silent(peer))
	assert.Equal(t, api.LinksUnproven, unread.Blocks("").Reason)
	assert.True(t, unread.Final())

	got := rebooting(t, silent(peer)).play(amid(mended)...).verdict()
	require.Equal(t, pass, gist(got))
	assert.Equal(t, "peers_connected:unproven", statuses(got))
	assert.Contains(t, warned(got, api.WarnLinksUnproven)[0], "it hangs")
}

func TestGPUOrNVLinkThatWentDownIsAWarning(t *testing.T) {
	gpu := func(state string, up int, down ...int) api.GPUs {
		return api.GPUs{GPUs: []api.GPU{{UUID: "GPU-1", FabricState: cmp.Or(state, "Completed"), FabricStatus: "Success", LinksUp: &up, LinksDown: down}}}
	}
	for want, after := range map[string]api.GPUs{
		"GPU-1 had 17 NVLinks up and has 17, without [4]": gpu("", 17, 4),
		"GPU-1 had 17 NVLinks up and has 0":               gpu("", 0),
		"GPU-1 is gone":                                   {GPUs: []api.GPU{{UUID: "GPU-2"}}},
		`GPU-1 has left the fabric: its state is "In Progress", with the status "Success"`: gpu("In Progress", 17, 3),
	} {
		got := rebooting(t, func(w *world) { w.gpus = gpu("", 17, 3) }).play(amid(func(w *world) { w.gpus = after })...).verdict()
		assert.Equal(t, pass, gist(got))
		assert.Equal(t, []string{want}, warned(got, api.WarnNVLinkDown))
	}
	unread := rebooting(t, silent(peer), func(w *world) { w.gpus = gpu("", 18) }).play(amid(func(w *world) { w.gpus = gpu("", 0) })...)
	assert.Len(t, warned(unread.verdict(), api.WarnNVLinkDown), 1, "where the links cannot be read")
	for _, after := range []api.GPUs{gpu("", 17, 3), gpu("", 18), {Unread: "?"}, {GPUs: []api.GPU{{UUID: "GPU-1", FabricState: "Completed", FabricStatus: "Success"}}}} {
		assert.Empty(t, nvlinksLost(gpu("", 17, 3), after))
	}
}
