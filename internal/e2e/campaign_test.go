package e2e

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rejoin/rejoin/internal/lab"
)

var briskTrays = lab.Timing{Quick: true, Recovery: time.Second}

// fleetReport is a campaign with the keys beyond the fixed ones.
type fleetReport struct {
	campaign
	Reason          string
	Message         string
	Running, Paused bool
	Racks           []struct{ Name, Verdict, Message string }
	EarlierAttempts []report `json:"earlier_attempts"`
	StageTimes      []struct {
		Stage string
		Count int
	} `json:"stage_times"`
	Outliers []struct{ Node string }
	Failures []struct {
		Reason string
		Nodes  []string
	}
	Warnings    []warning
	NodesDown   []string `json:"nodes_down"`
	Leftovers   []string
	CarriedOver []string `json:"carried_over"`
	Replayed    bool
}

func (b *bench) startQualify(args ...string) *process {
	b.t.Helper()
	return b.start(slices.Concat([]string{"qualify", "--yes", "-o", "json"}, args)...)
}

func (b *bench) qualify(args ...string) fleetReport {
	b.t.Helper()
	return b.startQualify(args...).wait().fleet()
}

// fleet also requires that every node is counted once.
func (r result) fleet() (decoded fleetReport) {
	r.t.Helper()
	r.campaign()
	r.decode(&decoded)
	counted := 0
	for _, n := range decoded.Summary {
		counted += n
	}
	require.Len(r.t, decoded.fates(), counted, "the summary does not add up")
	return decoded
}

// fates says in a word or two what became of each node.
func (f fleetReport) fates() map[string]string {
	fates := map[string]string{}
	for _, r := range f.Nodes {
		if fates[r.NodeID] = r.Verdict; r.Reason != "" {
			fates[r.NodeID] += " " + r.Reason
		}
	}
	for _, l := range f.Excluded {
		fates[l.Node] = "excluded " + l.Reason
	}
	for _, l := range f.NotRun {
		fates[l.Node] = "not_run " + l.Reason
	}
	return fates
}

func (f fleetReport) assertFates(t *testing.T, trays []*lab.Tray, want ...string) {
	t.Helper()
	wanted := map[string]string{}
	for i, tray := range trays {
		wanted[tray.Name] = want[i]
	}
	assert.Equal(t, wanted, f.fates(), f.Message)
}

func (f fleetReport) tray(tray *lab.Tray) report {
	for _, r := range f.Nodes {
		if r.NodeID == tray.Name {
			return r
		}
	}
	return report{}
}

func trayNames(trays ...*lab.Tray) (names []string) {
	for _, tray := range trays {
		names = append(names, tray.Name)
	}
	return names
}

// statusOf is the report so far. `rejoin status` exits 0 whatever it says.
func (b *bench) statusOf(id string) (f fleetReport, stderr string) {
	b.t.Helper()
	r := b.run("status", id, "-o", "json")
	require.Zero(b.t, r.code)
	r.decode(&f)
	return f, r.stderr
}

// holdDown keeps a tray from booting. Down waits until it has been reset.
func (b *bench) holdDown(tray *lab.Tray) (down, boot func()) {
	return func() {
		b.t.Helper()
		require.NoError(b.t, tray.Await(b.ctx, lab.PowerLost))
	}, tray.Hold(lab.Booted)
}

// meddleWith has somebody cordon a tray while it is down, which fails it
// without the wait for a timeout.
func (b *bench) meddleWith(tray *lab.Tray) {
	boot := tray.Hold(lab.Booted)
	b.Go(func(ctx context.Context) error {
		defer boot()
		return errors.Join(tray.Await(ctx, lab.PowerLost), tray.Cordon(ctx, lab.Kubectl), tray.Uncordon(ctx, lab.Kubectl))
	})
}

// assertOneAtATime checks, by the lab's own log, that no tray was reset before the last was back.
func assertOneAtATime(t *testing.T, trays ...*lab.Tray) {
	t.Helper()
	trays = slices.SortedFunc(slices.Values(trays), func(x, y *lab.Tray) int { return x.Recovery().Reset.Compare(y.Recovery().Reset) })
	for i := 1; i < len(trays); i++ {
		from, to := trays[i-1].Recovery().Reset, trays[i].Recovery().Reset
		back := slices.ContainsFunc(trays[i-1].Truth(), func(f lab.Fact) bool { return f.Step == lab.DaemonReady && f.At.After(from) && f.At.Before(to) })
		assert.True(t, back, "%s was reset before %s was back", trays[i].Name, trays[i-1].Name)
	}
}
