package planner

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/footprint"
	"github.com/rejoin/rejoin/internal/gate"
	"github.com/rejoin/rejoin/internal/kube"
	"github.com/rejoin/rejoin/internal/seq"
	"github.com/rejoin/rejoin/internal/step"
)

func TestCampaignLeavesOutOnlyTheTrayWithoutASlice(t *testing.T) {
	f := twoRacks(t)
	f.Channels = map[string]bool{"a1": false, "a2": true, "a3": true}
	got, err := f.planFleet(step.FleetIntent{Request: api.FleetRequest{Rack: "ra"}})
	require.NoError(t, err)
	assert.Equal(t, []string{"a1 done driver_unhealthy", "a2 planned", "a3 planned"}, trayStates(got.Plan.Racks...))
	assert.Equal(t, []string{"a2", "a3"}, got.Plan.Example.Members)
}

func TestCliqueWaitsForThePluginOfANodeThatHasJustStarted(t *testing.T) {
	f, intent := twoRacks(t), step.CliqueIntent{Holder: us, Clique: "A", Trays: []string{"a1", "a2"}}
	f.Pods["a2"][0].Containers[0].Ready = false
	f.edit("a2", func(n *kube.Node) { n.ReadySince = now })
	plan, err := f.planClique(intent)
	require.NoError(t, err)
	require.Len(t, plan.Obstacles, 1)
	assert.Equal(t, api.DriverUnhealthy, plan.Obstacles[0].Reason)

	f.At = now.Add(f.config.Timeouts.DomainForms)
	plan, err = f.planClique(intent)
	require.NoError(t, err)
	assert.Equal(t, []string{"a1"}, plan.Ready)
	assert.Equal(t, []string{"a2 done driver_unhealthy"}, trayStates(api.RackResult{Trays: plan.Refused}))
}

func TestCampaignTriesTheProbeAtItsFullSize(t *testing.T) {
	f := twoRacks(t)
	f.admit = func(p footprint.Probe) footprint.Admission {
		return footprint.Admission{Refusal: map[bool]string{true: "exceeded quota"}[len(p.Members) > 2]}
	}
	got, err := f.planFleet(step.FleetIntent{Request: api.FleetRequest{All: true}})
	require.NoError(t, err)
	assert.Equal(t, []string{"a1 done probe_refused", "a2 done probe_refused", "a3 done probe_refused", "b1 planned", "b2 planned"}, trayStates(got.Plan.Racks...))
}

func TestWarningsAboutTheProbe(t *testing.T) {
	check := api.Holder{Workflow: gate.CheckCommand}
	for name, c := range map[string]struct {
		holder    api.Holder
		admission footprint.Admission
		image     string
		want      []api.WarningCode
	}{
		"only the driver has secrets": {want: []api.WarningCode{api.WarnNoPullSecret}},
		"both have":                   {admission: footprint.Admission{HasPullSecrets: true}},
		"another image":               {image: "public:1"},
		"untried, in a check":         {holder: check, admission: footprint.Admission{Untried: "why"}, image: "public:1", want: []api.WarningCode{api.WarnProbeUntried}},
		"untried, in a run":           {holder: us, admission: footprint.Admission{Untried: "why"}, image: "public:1"},
	} {
		f := twoRacks(t)
		f.Pods["a1"][0].PullSecrets, f.config.Probe.Image = []string{"ngc"}, c.image
		f.admit = func(footprint.Probe) footprint.Admission { return c.admission }
		got := f.planNode(step.Intent{Request: api.NodeRequest{Node: "a1"}, Holder: c.holder}).Plan
		assert.Equal(t, api.Pass, got.Verdict, name)
		assert.ElementsMatch(t, c.want, seq.Map(got.Warnings, func(w api.Warning) api.WarningCode { return w.Code }), name)
	}
}
