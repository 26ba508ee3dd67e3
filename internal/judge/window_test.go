package judge_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/judge"
)

var (
	optOut      = judge.Mark{Kind: judge.Label, Key: "k8saas.nvidia.com/ManagedByNVSentinel", Value: "false"}
	windowOpens = time.Date(2026, 12, 25, 2, 0, 0, 0, time.UTC)
)

// monitoredNode is Ready, and its NVLink monitor reported these codes some minutes into the window.
func monitoredNode(boot string, minutes int, codes ...string) judge.Node {
	check := judge.Check{Name: "GpuNvlinkWatch", Faulty: len(codes) > 0, Codes: codes, At: windowOpens.Add(time.Duration(minutes) * time.Minute)}
	return judge.Node{Name: "n1", BootID: boot, Ready: true, GPUs: 4, Checks: []judge.Check{check}}
}

func ailmentOf(before, now judge.Node) string {
	if all := judge.Unhealthy([]judge.Covered{{Node: now, Before: before.Health()}}, true); len(all) > 0 {
		return all[0].Why
	}
	return ""
}

func remediatorProgram(name string, argv ...string) judge.Program {
	p := judge.Program{App: name}
	p.Ref, p.Containers = judge.Ref{Kind: judge.KindDeployment, Namespace: "ops", Name: "release-" + name}, []judge.Container{{Argv: argv}}
	return p
}

func sentinelWith(breaker judge.Breaker, argv ...string) judge.Remediators {
	return judge.Remediators{Programs: []judge.Program{remediatorProgram("fault-quarantine", argv...)}, Sentinel: judge.Sentinel{Breaker: breaker}}
}

// https://github.com/NVIDIA/NVSentinel/issues/1701
func TestLinksThatTrainAfterReadyKeepTheWindowOpen(t *testing.T) {
	before := monitoredNode("old", 0)
	assert.Contains(t, ailmentOf(before, monitoredNode("new", 0)), "no report from its health monitors", "Ready, and the faults are still to come")
	assert.Contains(t, ailmentOf(before, monitoredNode("new", 5, "DCGM_FR_NVLINK_DOWN")), "DCGM_FR_NVLINK_DOWN")
	assert.Empty(t, ailmentOf(before, monitoredNode("new", 6)))

	lastWords := monitoredNode("new", 1)
	lastWords.ReportingSince = windowOpens.Add(4 * time.Minute)
	assert.Contains(t, ailmentOf(before, lastWords), "no report", "a report of the old boot does not count")
}

// https://github.com/NVIDIA/NVSentinel/issues/1423
func TestMonitorThatStartsBeforeDCGMKeepsTheWindowOpen(t *testing.T) {
	now := monitoredNode("new", 5)
	now.Checks = append(now.Checks, judge.Check{Name: "GpuDcgmConnectivityFailure", Faulty: true})
	assert.Equal(t, "has a new fault: GpuDcgmConnectivityFailure", ailmentOf(monitoredNode("old", 0), now))
}

// https://github.com/NVIDIA/aicr/issues/2641, https://github.com/NVIDIA/DCGM/issues/308
func TestStandingIMEXFaultIsNotWaitedFor(t *testing.T) {
	const standing = "DCGM_FR_IMEX_UNHEALTHY"
	before := monitoredNode("old", 0, standing)
	assert.Empty(t, ailmentOf(before, monitoredNode("new", 5, standing)))
	assert.Equal(t, "has a new fault: GpuNvlinkWatch DCGM_FR_NVLINK_DOWN", ailmentOf(before, monitoredNode("new", 5, standing, "DCGM_FR_NVLINK_DOWN")))

	joined := judge.Covered{Node: monitoredNode("first", 5, standing), Before: judge.Health{Joined: true}}
	assert.Empty(t, judge.Unhealthy([]judge.Covered{{Node: before, Before: before.Health()}, joined}, true), "its peers had that fault all along")
	assert.Len(t, judge.Unhealthy([]judge.Covered{joined}, true), 1)
}

// https://github.com/marin-community/marin/issues/9086
func TestNewFaultOfAPeerIsReported(t *testing.T) {
	peer := monitoredNode("same", 0)
	assert.Empty(t, ailmentOf(peer, peer), "a quiet peer makes no new report")
	assert.Contains(t, ailmentOf(peer, monitoredNode("same", 5, "145")), "145")
}

// https://github.com/NVIDIA/NVSentinel/issues/450
func TestNothingIsRebootedUnlessTheBreakerReadsClosed(t *testing.T) {
	for name, c := range map[string]struct {
		found judge.Remediators
		stops bool
	}{
		"no NVSentinel":        {judge.Remediators{}, false},
		"closed":               {sentinelWith(judge.Breaker{Status: "CLOSED"}), false},
		"tripped":              {sentinelWith(judge.Breaker{Status: "TRIPPED"}), true},
		"being reset":          {sentinelWith(judge.Breaker{}), true},
		"forbidden":            {sentinelWith(judge.Breaker{Unread: "forbidden"}), true},
		"disabled":             {sentinelWith(judge.Breaker{}, "--circuit-breaker-enabled=false"), false},
		"absent in a dry run":  {sentinelWith(judge.Breaker{}, "--dry-run"), false},
		"tripped in a dry run": {sentinelWith(judge.Breaker{Status: "TRIPPED"}, "--dry-run=true"), true},
		"NVSentinel unknown":   {judge.Remediators{Unread: map[judge.Product]string{judge.NVSentinel: "timeout"}}, true},
	} {
		if findings := c.found.StopsReboots(); assert.Equal(t, c.stops, len(findings) > 0, name) && c.stops {
			assert.Equal(t, api.BreakerTripped, findings[0].Reason, name)
		}
	}
}

// https://github.com/NVIDIA/NVSentinel/issues/1228
func TestBreakerIsJudgedByItsStatusAndNotByCountingNodes(t *testing.T) {
	quarantined := judge.Node{Name: "n1", Annotations: map[string]string{"quarantineHealthEvent": `[{}]`}}
	found := sentinelWith(judge.Breaker{Status: "CLOSED"})
	site := found.Guard(nil, []judge.Node{quarantined, quarantined}).Breaker
	assert.Empty(t, site.Stops(judge.Breaker{Status: "CLOSED"}), "with every node quarantined")
	assert.NotEmpty(t, found.Guard(nil, nil).Breaker.Stops(judge.Breaker{Status: "TRIPPED"}), "with none")
}

// https://github.com/NVIDIA/NVSentinel/issues/1424
func TestCordonIsNeitherAnOptOutNorALock(t *testing.T) {
	cordoned := []judge.Node{{Name: "n1", Unschedulable: true}}
	found := sentinelWith(judge.Breaker{Status: "CLOSED"})
	assert.Equal(t, []judge.Mark{optOut}, found.Guard([]judge.Mark{optOut}, cordoned).Marks)
	findings, _ := found.Held(cordoned, "n1")
	assert.Empty(t, findings)
}

// https://github.com/NVIDIA/NVSentinel/issues/458
func TestNodeLeftCordonedAfterItsFaultClearedIsNotFit(t *testing.T) {
	n := monitoredNode("old", 0)
	n.Unschedulable, n.Labels = true, map[string]string{judge.CliqueLabel: "c.1"}
	findings := judge.Fit("n1", judge.Rules{}, judge.Survey{Nodes: map[string]judge.Node{"n1": n}})
	require.Len(t, findings, 1)
	assert.Equal(t, api.NodeCordoned, findings[0].Reason)
}

// https://github.com/NVIDIA/NVSentinel/issues/1743
func TestConditionThatNeverClearsIsNamed(t *testing.T) {
	stuck := judge.Covered{Node: monitoredNode("new", 5, "DCGM_FR_NVLINK_DOWN"), Before: monitoredNode("old", 0).Health()}
	assert.Equal(t,
		[]api.Warning{{Code: api.WarnUnhealthy, Message: "n1 is handed back unhealthy: it has a new fault: GpuNvlinkWatch DCGM_FR_NVLINK_DOWN"}},
		judge.HandedBack(judge.Unhealthy([]judge.Covered{stuck}, true)))
}

// https://github.com/NVIDIA/NVSentinel/issues/1347
func TestStateLabelAloneIsAWarning(t *testing.T) {
	n := judge.Node{Name: "n1", Labels: map[string]string{"dgxc.nvidia.com/nvsentinel-state": "remediation-failed"}}
	findings, warnings := judge.Remediators{}.Held([]judge.Node{n}, "n1")
	assert.Empty(t, findings)
	require.Len(t, warnings, 1)
	assert.Contains(t, warnings[0].Message, "remediation-failed")
}

func TestNodeInARemediatorsHandsIsRefused(t *testing.T) {
	found := judge.Remediators{Repairs: map[string]judge.Ref{"repaired": {Kind: "RebootNode", Name: "r"}}}
	for _, n := range []judge.Node{
		{Name: "quarantined", Annotations: map[string]string{"quarantineHealthEvent": `[{}]`}},
		{Name: "validated", Annotations: map[string]string{"nvsentinel.nvidia.com/validation-session": "s"}},
		{Name: "handed-over", Labels: map[string]string{"nvsentinel.dgxc.nvidia.com/managed": "false"}},
		{Name: "fenced", Taints: []judge.Taint{{Key: "medik8s.io/remediation", Effect: "NoExecute"}}},
		{Name: "repaired"},
	} {
		findings, _ := found.Held([]judge.Node{n}, n.Name)
		assert.Len(t, findings, 1, n.Name)
		findings, warnings := found.Held([]judge.Node{n}, "another")
		assert.Empty(t, findings, n.Name)
		assert.Len(t, warnings, 1, n.Name)
	}
}

func TestRunNeedsAWindowOnlyWhereSomethingReadsItsMarks(t *testing.T) {
	own := []judge.Mark{optOut}
	only := func(name string) judge.Remediators {
		return judge.Remediators{Programs: []judge.Program{remediatorProgram(name)}}
	}
	assert.False(t, judge.Remediators{}.Guard(own, nil).Needed())
	assert.False(t, only("kured").Guard(own, nil).Needed())
	assert.True(t, only("fault-quarantine").Guard(own, nil).Needed())
	assert.True(t, only("karpenter").Guard(own, nil).Needed())
	assert.True(t, judge.Remediators{Unread: map[judge.Product]string{judge.Medik8s: "forbidden"}}.Guard(own, nil).Needed(), "unknown is not absent")
	assert.True(t, judge.Remediators{}.Guard(judge.MarksOf(map[string]string{"example.com/repair": "off"}, nil), nil).Needed())
}

func TestWhatNoMarkStopsIsWarnedOf(t *testing.T) {
	found := judge.Remediators{
		Programs: []judge.Program{remediatorProgram("kured"), remediatorProgram("karpenter", "--feature-gates", "NodeRepair=true")},
		Sentinel: judge.Sentinel{RuleSets: []judge.RuleSet{{Name: "stock", NodeRules: []string{"'" + optOut.Key + "' in labels"}}, {Name: "custom"}}},
	}
	machine := judge.Node{Annotations: map[string]string{"cluster.x-k8s.io/machine": "m"}}
	warnings := found.Unprotected([]judge.Mark{optOut}, []judge.Node{machine})
	require.Len(t, warnings, 4)
	for i, culprit := range []string{`"custom"`, "kured", "NodeRepair", "MachineHealthCheck"} {
		assert.Contains(t, warnings[i].Message, culprit)
	}
	capital := judge.Mark{Kind: judge.Label, Key: optOut.Key, Value: "False"}
	assert.Contains(t, found.Unprotected([]judge.Mark{capital}, nil)[0].Message, `"stock"`, "only the exact value false counts")
}

func TestNVSentinelHasFiveStates(t *testing.T) {
	state := func(r judge.Remediators, nodes ...judge.Node) string { return r.Describe(nodes)[0] }
	assert.Equal(t, "NVSentinel: absent", state(judge.Remediators{}))
	assert.Equal(t, "NVSentinel: monitoring only", state(judge.Remediators{}, monitoredNode("old", 0)))
	assert.Equal(t, "NVSentinel: dry run", state(sentinelWith(judge.Breaker{}, "--dry-run=true")))
	assert.Equal(t, "NVSentinel: acting", state(sentinelWith(judge.Breaker{}, "--dry-run=false")))
	assert.Equal(t, "NVSentinel: unknown", state(judge.Remediators{Unread: map[judge.Product]string{judge.NVSentinel: "forbidden"}}))
}
