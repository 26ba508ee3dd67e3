package e2e

import (
	"flag"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

var raceBinary = flag.String("race.binary", "", "a slim rejoin that was built with -race")

// The worker and the command that follows it run under the race detector,
// through two racks at once, of which one has a tray that fails.
func TestCampaignHasNoRace(t *testing.T) {
	if *raceBinary == "" {
		t.Skip("run `make race`")
	}
	b, _ := twoRacks(t)
	server := b.elsewhere()
	server.env = []string{"REJOIN_TEMPORAL_TASK_QUEUE=unused"}
	server.startService()
	b.program, b.env = *raceBinary, []string{"REJOIN_TEMPORAL_ADDRESS=" + server.console().address, "GORACE=halt_on_error=1"}
	b.meddleWith(b.Trays[1])

	worker := b.startService()
	campaign := b.startQualify("--all")
	b.eventually("the campaign ends", func() bool { return campaign.hasExited() || worker.hasExited() })
	worker.Signal(syscall.SIGTERM)
	require.Zero(t, worker.wait().code, "the worker's exit code, which is 66 after a race")

	ended := campaign.wait()
	require.NotContains(t, ended.stderr, "DATA RACE")
	ended.fleet().assertFates(t, b.Nodes(), "pass", "fail intervention", "pass", "pass")
	b.assertNothingLeft()
	b.assertResets(b.Nodes()...)
}
