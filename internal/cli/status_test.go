package cli

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/starter"
)

func TestAWindowIsNeverListedAsAPass(t *testing.T) {
	closed := api.NewWindow("w").In(api.WindowClosed, "", "")
	expired, failed := closed, closed
	expired.Expired, failed.CommandExitCode = true, new(7)
	for want, w := range map[string]api.Window{
		"opening": api.NewWindow("w"), "open": closed.In(api.WindowOpen, "", ""), "closing": closed.In(api.WindowClosing, api.StillRunning, ""),
		"closed": closed, "expired": expired, "closed (its command exited 7)": failed, "error": closed.In(api.WindowClosed, api.Cancelled, ""),
	} {
		assert.Equal(t, want, listed{standing: standingIn(starter.Result{Window: &w})}.inWords())
	}
}
