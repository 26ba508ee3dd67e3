package finding_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/finding"
)

func TestFate(t *testing.T) {
	requested := api.At(time.Date(2026, 12, 25, 2, 0, 0, 0, time.UTC))
	atReboot := []api.Step{{Name: "reboot", State: api.StepFailed}}
	for want, r := range map[string]api.Report{
		"n1 was not rebooted by this run":                              {Steps: atReboot},
		"whether n1 was rebooted is not known":                         {Steps: atReboot, Leftovers: []string{"the lock"}},
		"n1 has been asked to reboot and is not back yet":              {RebootRequestedAt: requested, Reason: api.Cancelled},
		"n1 has been asked to reboot and has not been seen back":       {RebootRequestedAt: requested, Reason: api.ClusterUnreachable},
		"n1 was rebooted and is not back as a Ready, schedulable node": {RebootRequestedAt: requested, BootIDChanged: true},
		"whether n1 is back from that reboot was not watched":          {RebootRequestedAt: requested, Reason: api.AlreadyRebooted},
		"n1 was rebooted and has come back":                            {RebootRequestedAt: requested, BootIDChanged: true, PostReboot: api.PostReboot{NodeRegistered: true}},
	} {
		r.NodeID, r.Verdict, r.Message = "n1", api.Error, "it ended"
		assert.Equal(t, "it ended; "+want, finding.WithFate(r).Message)
	}
}
