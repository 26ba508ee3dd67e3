package campaign_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/campaign"
	"github.com/rejoin/rejoin/internal/fleet"
	"github.com/rejoin/rejoin/internal/seq"
)

// A slot is a node's name, with the tray that is in it now.
type slot struct {
	fleet.Machine
	stored  fleet.History
	reports []api.Report
	// proof is the truth: by machine, the software of its last pass, unless it has failed since.
	proof  map[string]fleet.Software
	failed map[string]bool
}

func (s *slot) proved() bool { return s.proof[s.SystemUUID] == s.Software }

// A hall is one rack, lived in at random.
type hall struct {
	*rand.Rand
	t     *testing.T
	now   time.Time
	names []string
	slots map[string]*slot
	last  *api.Campaign
}

var machines = []string{"4c4c4544-0037-3510-8052-b4c04f565031", "9d1f3a52-77c4-4e0b-a1d8-5be2c6f0e913", "1b6e0c7d-2a94-4f38-b05e-c83d71a9f246"}

func newHall(t *testing.T, seed uint64) *hall {
	h := &hall{Rand: rand.New(rand.NewPCG(seed, 0)), t: t, now: midnight, names: []string{"n0", "n1", "n2"}, slots: map[string]*slot{}}
	for _, name := range h.names {
		h.slots[name] = &slot{
			Machine: fleet.Machine{Exists: true, Ready: true, SystemUUID: machines[0], BootID: h.id(), Software: fleet.Software{Kernel: "k0", GPUDriver: "580.0.0", DriverImage: "d0"}},
			proof:   map[string]fleet.Software{}, failed: map[string]bool{},
		}
	}
	return h
}

func (h *hall) id() string {
	h.now = h.now.Add(time.Minute)
	return h.now.Format("0102T1504")
}

func (h *hall) standing(node string) fleet.Standing {
	return h.slots[node].stored.Standing(h.slots[node].Machine, fleet.Demands{})
}

// record stores an attempt as the cluster does: cut short, and as JSON.
func (h *hall) record(s *slot, r api.Report) {
	attempt, counts := fleet.AttemptOf(r)
	require.True(h.t, counts)
	text, err := json.Marshal(s.stored.With(attempt).Short())
	require.NoError(h.t, err)
	s.stored.Attempts = nil
	require.NoError(h.t, json.Unmarshal(text, &s.stored.Attempts))
}

// test reboots a node. Now and then the result never reaches the cluster.
func (h *hall) test(node string) api.Report {
	s, r := h.slots[node], api.NewReport(h.id(), node)
	s.stored.Reboots = append(s.stored.Reboots, fleet.Reboot{RunID: r.RunID, BootID: s.BootID, At: h.now})
	r.RebootRequestedAt, r.Evidence.SystemUUID, r.Evidence.BootIDBefore = api.At(h.now), s.SystemUUID, s.BootID
	s.BootID = h.id()
	r.FinishedAt, r.Evidence.BootIDAfter, r.PostReboot.NodeRegistered = api.At(h.now), s.BootID, true
	r.Evidence.Versions = api.Versions{Kernel: s.Kernel, GPUDriver: s.GPUDriver, DriverImage: s.DriverImage}
	lost := h.IntN(12) == 0
	switch h.IntN(8) {
	case 0:
		r.Verdict, r.Reason = api.Fail, api.DomainNotReady
		delete(s.proof, s.SystemUUID)
		s.failed[s.SystemUUID] = !lost
	case 1:
		r.Verdict, r.Reason = api.Error, api.Cancelled
	default:
		r.Verdict, r.Reason, s.proof[s.SystemUUID], s.failed[s.SystemUUID] = api.Pass, "", s.Software, false
	}
	if s.reports = append(s.reports, r); !lost {
		h.record(s, r)
		assert.Equal(h.t, r.Verdict == api.Pass, r.Verdict != api.Error && h.standing(node).State == fleet.Certified, "a test speaks for its node")
	}
	return r
}

// reset has an old run end again: as before, or refusing a second reboot.
func (h *hall) reset(s *slot) {
	if len(s.reports) == 0 {
		return
	}
	r := s.reports[h.IntN(len(s.reports))]
	if r.FinishedAt = api.At(h.now); h.IntN(2) == 0 {
		r.Verdict, r.Reason = api.Error, api.AlreadyRebooted
	}
	h.record(s, r)
}

func (h *hall) meddle() {
	switch s := h.slots[h.names[h.IntN(len(h.names))]]; h.IntN(5) {
	case 0:
		s.SystemUUID, s.BootID = machines[h.IntN(len(machines))], h.id()
	case 1:
		s.GPUDriver = fmt.Sprint("580.0.", h.IntN(2))
	case 2:
		s.Kernel, s.DriverImage = fmt.Sprint("k", h.IntN(2)), fmt.Sprint("d", h.IntN(2))
	default:
		h.reset(s)
	}
}

// qualify is a campaign, a retry or a run for what is stale, perhaps with a node excluded.
func (h *hall) qualify() api.Campaign {
	request, earlier := api.FleetRequest{Nodes: h.names, Stale: h.IntN(2) == 0}, (*api.Campaign)(nil)
	if h.last != nil && h.IntN(2) == 0 {
		request, earlier = campaign.Retry(*h.last, api.FleetRequest{}), h.last
	}
	if h.IntN(3) == 0 {
		request.Exclude = append(request.Exclude, h.names[h.IntN(len(h.names))])
	}
	result := resultOf(seq.Map(request.Nodes, func(node string) api.Tray { return on(node, left(api.TrayPlanned, "")) })...)
	sieve := sieveOf(request.Exclude...)
	sieve.Holds = func(node string) (fleet.Attempt, bool) {
		s := h.standing(node)
		return s.By, s.State == fleet.Certified && (request.Stale || slices.Contains(request.Carry, node))
	}
	reports := map[string]api.Report{}
	for _, t := range sieve.Sift(result.Racks[0].Trays) {
		reports[t.Node] = h.test(t.Node)
		t.RunID = reports[t.Node].RunID
		campaign.Enter(t, reports[t.Node], func() (_ campaign.Rebooted) { return })
		if h.IntN(6) == 0 {
			h.meddle()
		}
	}
	result.Racks = campaign.Amended(result.Racks, campaign.Assess(result.Racks, h.standing, earlier))
	report := campaign.Report(result, reports, earlier)
	assert.Equal(h.t, campaign.Tally(result).Verdict, report.Verdict, "the report, and what status and the webhook say")
	h.last = &report
	return report
}

func TestNoOrderOfEventsCertifiesANodeWithoutAPassOnItsMachineAndSoftware(t *testing.T) {
	passes := 0
	for seed := range uint64(300) {
		h := newHall(t, seed)
		for step := range 40 {
			var signed api.Campaign
			switch h.IntN(4) {
			case 0:
				h.test(h.names[h.IntN(len(h.names))])
			case 1:
				signed = h.qualify()
			default:
				h.meddle()
			}
			for name, s := range h.slots {
				at := fmt.Sprintf("seed %d, step %d, %s", seed, step, name)
				require.True(t, s.proved() || h.standing(name).State != fleet.Certified, at)
				if excluded := slices.ContainsFunc(signed.Excluded, func(l api.LeftOut) bool { return l.Node == name }); signed.Success {
					require.True(t, s.proved() || excluded && !s.failed[s.SystemUUID], "%s: the campaign passed", at)
					passes++
				}
			}
		}
		require.False(t, t.Failed(), "seed %d", seed)
	}
	assert.Greater(t, passes, 1000, "campaigns do pass")
}
