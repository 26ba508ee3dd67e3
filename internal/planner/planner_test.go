package planner

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/bmc"
	"github.com/rejoin/rejoin/internal/campaign"
	"github.com/rejoin/rejoin/internal/config"
	"github.com/rejoin/rejoin/internal/finding"
	"github.com/rejoin/rejoin/internal/footprint"
	"github.com/rejoin/rejoin/internal/gate"
	"github.com/rejoin/rejoin/internal/inventory"
	"github.com/rejoin/rejoin/internal/judge"
	"github.com/rejoin/rejoin/internal/kube"
	"github.com/rejoin/rejoin/internal/seq"
	"github.com/rejoin/rejoin/internal/step"
)

var (
	now = time.Date(2026, 12, 25, 2, 0, 0, 0, time.UTC)
	us  = api.Holder{Workflow: "us", Token: "1"}
)

// A fixture is the view of two idle racks: a1 to a3 in the clique A, and b1 and b2 in B.
type fixture struct {
	view
	mu    sync.Mutex
	asked []string // the BMCs
	deaf  string   // the node whose BMC does not answer
}

func twoRacks(t *testing.T) *fixture {
	path := filepath.Join(t.TempDir(), "inventory.csv")
	require.NoError(t, os.WriteFile(path, []byte("node,rack,bmc\na1,ra,127.0.0.11\na2,ra,127.0.0.12\na3,ra,127.0.0.13\nb1,rb,127.0.0.21\nb2,rb,127.0.0.22\n"), 0o600))
	listed, err := inventory.Load(path)
	require.NoError(t, err)
	f := &fixture{view: view{
		config: config.Defaults(), inventory: listed, locks: map[string]gate.Lock{}, reboots: map[string][]gate.Reboot{},
		mayNotMark: func() []api.Finding { return nil },
		admit:      func(p footprint.Probe) footprint.Admission { return footprint.Admission{Probe: p} },
		Reading: gate.Reading{At: now, Survey: kube.Survey{
			ServesDomains: true, Nodes: map[string]kube.Node{}, Cliques: map[string][]string{}, Pods: map[string][]kube.Pod{},
			Controllers: []kube.Controller{{Meta: kube.Meta{Ref: kube.Ref{Kind: kube.KindDeployment}}, Containers: []kube.Container{{Name: "compute-domain"}}}},
		}},
	}}
	f.identify = func(m bmc.Machine) (api.BMC, []api.Finding) {
		f.mu.Lock()
		defer f.mu.Unlock()
		if f.asked = append(f.asked, m.Node); m.Node == f.deaf {
			return api.BMC{}, finding.One(api.BMCUnreachable, "", "no answer")
		}
		return api.BMC{Proof: bmc.ProofUUID}, nil
	}
	for _, name := range []string{"a1", "a2", "a3", "b1", "b2"} {
		f.add(name)
	}
	return f
}

func (f *fixture) add(name string) {
	clique := strings.ToUpper(name[:1])
	f.Nodes[name] = kube.Node{Name: name, BootID: "old", Ready: true, Labels: map[string]string{kube.CliqueLabel: clique, kube.StampLabel: "1"}}
	f.Cliques[clique] = append(f.Cliques[clique], name)
	f.Pods[name] = []kube.Pod{{Containers: []kube.Container{{Name: "compute-domains", Image: "driver:1", Ready: true}, {Argv: []string{"gpu-feature-discovery"}}}}}
}

func (f *fixture) edit(name string, edit func(*kube.Node)) {
	n := f.Nodes[name]
	edit(&n)
	f.Nodes[name] = n
}

func (f *fixture) occupy(name string) {
	f.Pods[name] = append(f.Pods[name], kube.Pod{Resources: []string{"nvidia.com/gpu"}})
}

func down(n *kube.Node) { n.Ready = false }

func trayStates(racks ...api.RackResult) (all []string) {
	for _, rack := range racks {
		for _, t := range rack.Trays {
			all = append(all, strings.TrimSpace(fmt.Sprint(t.Node, " ", t.State, " ", t.Finding.Reason)))
		}
	}
	return all
}

func TestPlanFixesTheTest(t *testing.T) {
	got := twoRacks(t).planNode(step.Intent{Request: api.NodeRequest{Node: "a1"}, Holder: us})
	assert.Equal(t, api.Pass, got.Plan.Verdict, got.Plan.Findings)
	assert.Equal(t, judge.CurrentTest(), got.Spec.Subject.Test)
	assert.Len(t, got.Plan.Checks, len(judge.CurrentTest().Checks))
	assert.Equal(t, []string{"a1", "a2", "a3"}, got.Spec.Subject.Members)
	assert.Equal(t, "old", got.BootID)

	alone := twoRacks(t).planNode(step.Intent{Request: api.NodeRequest{Node: "a1"}, RebootOnly: true})
	assert.Empty(t, alone.Plan.Checks, "the reboot alone proves nothing")
}

func TestPlanListsAllThatWouldStopTheRun(t *testing.T) {
	f := twoRacks(t)
	f.occupy("a2")
	f.deaf, f.locks["A"] = "a1", gate.Lock{Clique: "A", Holder: api.Holder{Workflow: "others"}, Expires: now.Add(time.Hour)}
	got := f.planNode(step.Intent{Request: api.NodeRequest{Node: "a1"}, Holder: us}).Plan
	assert.Equal(t, api.Blocked, got.Verdict)
	assert.Equal(t, []api.Reason{api.CliqueLocked, api.DomainBusy, api.BMCUnreachable}, seq.Map(got.Findings, func(f api.Finding) api.Reason { return f.Reason }))
}

func TestWindowIsPlannedOnlyWhereARemediatorIs(t *testing.T) {
	f, intent := twoRacks(t), step.Intent{Request: api.NodeRequest{Node: "a1"}}
	assert.Zero(t, f.planNode(intent).Spec.Protection)

	f.Remediators.HealthChecks = 1
	f.mayNotMark = func() []api.Finding { return finding.One(api.Forbidden, "", "no patch") }
	got := f.planNode(intent)
	assert.NotEmpty(t, got.Spec.Protection.Marks)
	assert.Equal(t, api.Forbidden, got.Plan.Findings[0].Reason)

	f.config.Maintenance.Skip = true
	got = f.planNode(intent)
	assert.Empty(t, got.Plan.Findings)
	assert.Equal(t, api.WarnUnprotected, got.Plan.Warnings[0].Code)
}

func TestRackIsProtectedFromARemediatorOnAnyOfItsMembers(t *testing.T) {
	for _, watched := range []string{"a1", "a2", "a3"} {
		f := twoRacks(t)
		f.edit(watched, func(n *kube.Node) { n.Labels["karpenter.sh/nodepool"] = "gpu" })
		plan, err := f.planClique(step.CliqueIntent{Holder: us, Clique: "A", Trays: []string{"a1"}})
		require.NoError(t, err)
		assert.NotEmpty(t, plan.Spec.Protection.Marks, watched)
	}
}

func TestCampaignAccountsForEveryNode(t *testing.T) {
	f := twoRacks(t)
	f.add("a4") // in the clique, and not in the inventory
	f.add("z1") // in neither rack
	f.occupy("b2")
	f.deaf = "a2"
	got, err := f.planFleet(step.FleetIntent{Request: api.FleetRequest{All: true, Exclude: []string{"a3"}}})
	require.NoError(t, err)

	assert.Equal(t, []string{
		"a1 planned", "a2 done bmc_unreachable", "a3 excluded excluded", "a4 done not_in_inventory", "b1 planned domain_busy", "b2 planned domain_busy",
	}, trayStates(got.Plan.Racks...))
	assert.Equal(t, 3, got.Plan.Reboots)
	assert.Equal(t, api.Packed[campaign.Spare]{{Node: "a3", Clique: "A"}}, got.Spared)
	assert.Equal(t, api.WarnNotInInventory, got.Plan.Warnings[0].Code)
	assert.ElementsMatch(t, []string{"a1", "a2", "b1", "b2"}, f.asked, "no BMC is asked about a tray that is left out")
}

func TestSelectionThatCannotBeMeantIsRefused(t *testing.T) {
	for says, request := range map[string]api.FleetRequest{
		`there is no rack "rc"`:   {Rack: "rc"},
		"is not a label selector": {Selector: "a in"},
		"no node matches":         {Selector: "pool=x"},
		"a9 cannot be excluded":   {All: true, Exclude: []string{"a9"}},
	} {
		_, err := twoRacks(t).planFleet(step.FleetIntent{Request: request})
		assert.ErrorContains(t, err, says)
	}
}

func TestTurnInAClique(t *testing.T) {
	rebooted := func(node string) func(*fixture) {
		return func(f *fixture) { f.reboots["A"] = []gate.Reboot{{Node: node, Holder: us, BootID: "old"}} }
	}
	for want, setup := range map[string]func(*fixture){
		"ready [a1 a2] among [a1 a2 a3]":                             func(*fixture) {},
		"ready [a1] among [a1 a3], refused [a2 done node_not_ready]": func(f *fixture) { f.edit("a2", down) },
		"ready [a1 a2] among [a1 a2]":                                func(f *fixture) { f.Pods["a3"] = nil },
		"recorded [a2]":                                              rebooted("a2"),
		"waits: domain_busy":                                         func(f *fixture) { f.occupy("a3") },
		"stops: a3 has gone down":                                    rebooted("a3"),
		"stops: a1 has gone down":                                    func(f *fixture) { f.edit("a1", down) },
	} {
		f := twoRacks(t)
		setup(f)
		plan, err := f.planClique(step.CliqueIntent{Holder: us, Clique: "A", Trays: []string{"a1", "a2"}, Standing: []string{"a1"}})

		got := fmt.Sprint("ready ", plan.Ready, " among ", plan.Spec.Subject.Members)
		switch {
		case err != nil:
			got, _, _ = strings.Cut("stops: "+err.Error(), ",")
		case plan.Recorded != nil:
			got = fmt.Sprint("recorded ", plan.Recorded)
		case plan.Obstacles != nil:
			got = fmt.Sprint("waits: ", plan.Obstacles[0].Reason)
		case plan.Refused != nil:
			got += fmt.Sprint(", refused ", trayStates(api.RackResult{Trays: plan.Refused}))
		}
		assert.Equal(t, want, got)
	}
}

func TestCampaignSetsAsideOnlyTheTrayOnAnotherDriver(t *testing.T) {
	for _, odd := range []string{"a1", "a3"} {
		f := twoRacks(t)
		for name, n := range f.Nodes {
			n.Labels["nvidia.com/cuda.driver-version.full"] = map[bool]string{false: "580.95.05", true: "590.44.01"}[name == odd]
		}
		got, err := f.planFleet(step.FleetIntent{Request: api.FleetRequest{All: true}})
		require.NoError(t, err)
		refused := seq.Filter(trayStates(got.Plan.Racks...), func(state string) bool { return !strings.HasSuffix(state, "planned") })
		assert.Equal(t, []string{odd + " done driver_mismatch"}, refused)
	}
}
