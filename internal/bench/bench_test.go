package main

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/lab"
	"github.com/rejoin/rejoin/internal/lab/controlplane"
)

func second(n int) time.Time { return time.Unix(int64(n), 0) }

func TestPercentileIsByNearestRank(t *testing.T) {
	var s sample
	for d := range time.Duration(200) {
		s = append(s, 200-d)
	}
	assert.EqualValues(t, 198, s.percentile(99))
	assert.EqualValues(t, 200, s[:50].percentile(99))
}

func TestEarlyAndLateErrorsDoNotCancel(t *testing.T) {
	o := outcome{reboots: [][]reboot{{{
		truth:    lab.Recovery{Booted: second(10), Domain: second(20)},
		reported: stageTimes{api.RebootConfirmed: second(12), api.DomainReady: second(18)},
	}}}}
	assert.Equal(t, 2*time.Second, o.errors(byRejoin, api.RebootConfirmed, api.DomainReady).mean())
}

func TestPaceCountsAllButRecoveryAndSettleAgainstRejoin(t *testing.T) {
	o := outcome{
		campaign: campaign{racks: 1, settle: 28 * time.Second}, heartbeat: 2 * time.Second,
		usage: usage{began: second(0), ended: second(132)},
		reboots: [][]reboot{{
			{truth: lab.Recovery{Reset: second(7), Domain: second(35)}},
			{truth: lab.Recovery{Reset: second(67), Domain: second(99)}},
		}},
	}
	want := pace{before: 7 * time.Second, limit: 2 * time.Minute, between: 2 * time.Second, after: 3 * time.Second}
	assert.Equal(t, want, o.paceOf(o.reboots[0]))
	for target, met := range map[float64]bool{1.05: false, 1.10: true} {
		var figures table
		o.judgePace(&figures, target)
		assert.Equal(t, met, figures.met(), "at most %.2f times", target)
	}
}

func TestOnlyRenewalsAndOneRecordingAreExcusedWhileANodeIsDown(t *testing.T) {
	truth := []lab.Fact{{Step: lab.ResetReceived, Sent: second(10)}, {Step: lab.Booted, Sent: second(20)}}
	requests := []controlplane.Request{
		{At: second(1), Verb: "watch", Resource: "nodes"},
		{At: second(11), Verb: "get", Resource: "leases"},
		{At: second(11), Verb: "update", Resource: "leases"},
		{At: second(12), Verb: "update", Resource: "leases"},
		{At: second(13), Verb: "watch", Resource: "nodes"},
		{At: second(14), Verb: "watch", Resource: "pods"},
		{At: second(15), Verb: "get", Resource: "nodes"},
		{At: second(21), Verb: "get", Resource: "nodes"},
	}
	assert.Equal(t, tally{total: 8, renewals: 1, record: 2, others: 3}, count(requests, truth))
}

func TestRecoveriesFallAtEveryPhaseOfThePoll(t *testing.T) {
	c, random := campaign{recovery: 30 * time.Second, polled: true}, rand.New(rand.NewPCG(1, 0))
	var recoveries, phases sample
	for range 1000 {
		timing := c.timing(random)
		recoveries, phases = append(recoveries, timing.Down+timing.Recovery), append(phases, timing.Down%pollInterval)
	}
	assert.InDelta(t, 30, recoveries.mean().Seconds(), 0.2)
	assert.InDelta(t, 1.25, phases.percentile(25).Seconds(), 0.2)
	assert.InDelta(t, 3.75, phases.percentile(75).Seconds(), 0.2)
}
