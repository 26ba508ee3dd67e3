package maintenance_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/kube"
	"github.com/rejoin/rejoin/internal/maintenance"
)

var (
	optOut      = maintenance.Mark{Kind: maintenance.Label, Key: "k8saas.nvidia.com/ManagedByNVSentinel", Value: "false"}
	windowOpens = time.Date(2026, 12, 25, 2, 0, 0, 0, time.UTC)
)

// monitoredNode is Ready, and its NVLink monitor reported these codes some minutes into the window.
func monitoredNode(boot string, minutes int, codes ...string) kube.Node {
	check := kube.HealthCheck{Name: "GpuNvlinkWatch", Faulty: len(codes) > 0, Codes: codes, At: windowOpens.Add(time.Duration(minutes) * time.Minute)}
	return kube.Node{Name: "n1", BootID: boot, Ready: true, GPUs: 4, HealthChecks: []kube.HealthCheck{check}}
}

func ailmentOf(before, now kube.Node) string {
	if all := maintenance.Unhealthy([]maintenance.Covered{{Node: now, Before: maintenance.HealthOf(before)}}, true); len(all) > 0 {
		return all[0].Why
	}
	return ""
}

func remediatorProgram(name string, argv ...string) maintenance.Program {
	p := maintenance.Program{App: name}
	p.Ref, p.Containers = kube.Ref{Kind: kube.KindDeployment, Namespace: "ops", Name: "release-" + name}, []kube.Container{{Argv: argv}}
	return p
}

func sentinelWith(breaker maintenance.Breaker, argv ...string) maintenance.Remediators {
	return maintenance.Remediators{Programs: []maintenance.Program{remediatorProgram("fault-quarantine", argv...)}, Sentinel: maintenance.Sentinel{Breaker: breaker}}
}

// https://github.com/NVIDIA/NVSentinel/issues/1701
func TestLinksThatTrainAfterReadyKeepTheWindowOpen(t *testing.T) {
	before := monitoredNode("old", 0)
	assert.Contains(t, ailmentOf(before, monitoredNode("new", 5, "DCGM_FR_NVLINK_DOWN")), "DCGM_FR_NVLINK_DOWN")
	assert.Empty(t, ailmentOf(before, monitoredNode("new", 6)))
}

// https://github.com/NVIDIA/NVSentinel/pull/1845
func TestUnchangedConditionsWaitOnlyForTheMonitorsPods(t *testing.T) {
	monitor := func(node string, running bool, minutes int) kube.Pod {
		started := windowOpens.Add(time.Duration(minutes) * time.Minute)
		return kube.Pod{
			Node: node, Labels: map[string]string{"app.kubernetes.io/name": "gpu-health-monitor"},
			Ready: running, Containers: []kube.Container{{Running: running, StartedAt: started}},
		}
	}
	syslog := func(node string) kube.Pod {
		pod := monitor(node, true, 5)
		pod.Labels["app.kubernetes.io/name"] = "syslog-health-monitor"
		return pod
	}
	rebooted := []maintenance.Covered{{Node: monitoredNode("new", 0), Before: maintenance.HealthOf(monitoredNode("old", 0))}}
	for name, c := range map[string]struct {
		pods  []kube.Pod
		waits bool
	}{
		"they run":                    {[]kube.Pod{monitor("n1", true, 5), monitor("n2", false, 5)}, false},
		"none is known":               {nil, false},
		"one has yet to start":        {[]kube.Pod{monitor("n1", true, 5), monitor("n1", false, 5)}, true},
		"shown from last boot":        {[]kube.Pod{monitor("n1", true, -60)}, true},
		"only the other monitor runs": {[]kube.Pod{syslog("n1"), monitor("n2", true, 5)}, true},
		"it never had the other":      {[]kube.Pod{monitor("n1", true, 5), syslog("n2")}, false},
		"only others have some":       {[]kube.Pod{monitor("n2", true, 5)}, true},
	} {
		assert.Equal(t, c.waits, len(maintenance.Unhealthy(maintenance.WithMonitors(rebooted, c.pods), true)) > 0, name)
	}
}

// https://github.com/NVIDIA/NVSentinel/issues/1423
func TestMonitorThatStartsBeforeDCGMKeepsTheWindowOpen(t *testing.T) {
	now := monitoredNode("new", 5)
	now.HealthChecks = append(now.HealthChecks, kube.HealthCheck{Name: "GpuDcgmConnectivityFailure", Faulty: true})
	assert.Equal(t, "has a new fault: GpuDcgmConnectivityFailure", ailmentOf(monitoredNode("old", 0), now))
}

// https://github.com/NVIDIA/aicr/issues/2641, https://github.com/NVIDIA/DCGM/issues/308
func TestStandingIMEXFaultIsNotWaitedFor(t *testing.T) {
	const standing = "DCGM_FR_IMEX_UNHEALTHY"
	before := monitoredNode("old", 0, standing)
	assert.Empty(t, ailmentOf(before, monitoredNode("new", 5, standing)))
	assert.Equal(t, "has a new fault: GpuNvlinkWatch DCGM_FR_NVLINK_DOWN", ailmentOf(before, monitoredNode("new", 5, standing, "DCGM_FR_NVLINK_DOWN")))

	joined := maintenance.Covered{Node: monitoredNode("first", 5, standing), Before: maintenance.Health{Joined: true}}
	assert.Empty(t, maintenance.Unhealthy([]maintenance.Covered{{Node: before, Before: maintenance.HealthOf(before)}, joined}, true), "its peers had that fault all along")
	assert.Len(t, maintenance.Unhealthy([]maintenance.Covered{joined}, true), 1)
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
		found maintenance.Remediators
		stops bool
	}{
		"no NVSentinel":        {maintenance.Remediators{}, false},
		"closed":               {sentinelWith(maintenance.Breaker{Status: "CLOSED"}), false},
		"tripped":              {sentinelWith(maintenance.Breaker{Status: "TRIPPED"}), true},
		"being reset":          {sentinelWith(maintenance.Breaker{}), true},
		"forbidden":            {sentinelWith(maintenance.Breaker{Unread: "forbidden"}), true},
		"disabled":             {sentinelWith(maintenance.Breaker{}, "--circuit-breaker-enabled=false"), false},
		"absent in a dry run":  {sentinelWith(maintenance.Breaker{}, "--dry-run"), false},
		"tripped in a dry run": {sentinelWith(maintenance.Breaker{Status: "TRIPPED"}, "--dry-run=true"), true},
		"NVSentinel unknown":   {maintenance.Remediators{Unread: map[maintenance.Product]string{maintenance.NVSentinel: "timeout"}}, true},
	} {
		if findings := c.found.StopsReboots(); assert.Equal(t, c.stops, len(findings) > 0, name) && c.stops {
			assert.Equal(t, api.BreakerTripped, findings[0].Reason, name)
		}
	}
}

// https://github.com/NVIDIA/NVSentinel/issues/1228
func TestBreakerIsJudgedByItsStatusAndNotByCountingNodes(t *testing.T) {
	quarantined := kube.Node{Name: "n1", Annotations: map[string]string{"quarantineHealthEvent": `[{}]`}}
	found := sentinelWith(maintenance.Breaker{Status: "CLOSED"})
	site := found.Protect(nil, []kube.Node{quarantined, quarantined}).Breaker
	assert.Empty(t, site.Stops(maintenance.Breaker{Status: "CLOSED"}), "with every node quarantined")
	assert.NotEmpty(t, found.Protect(nil, nil).Breaker.Stops(maintenance.Breaker{Status: "TRIPPED"}), "with none")
}

// https://github.com/NVIDIA/NVSentinel/issues/1424
func TestCordonIsNeitherAnOptOutNorALock(t *testing.T) {
	cordoned := []kube.Node{{Name: "n1", Unschedulable: true}}
	found := sentinelWith(maintenance.Breaker{Status: "CLOSED"})
	assert.Equal(t, []maintenance.Mark{optOut}, found.Protect([]maintenance.Mark{optOut}, cordoned).Marks)
	findings, _ := found.Held(cordoned, "n1")
	assert.Empty(t, findings)
}

// https://github.com/NVIDIA/NVSentinel/issues/1743
func TestConditionThatNeverClearsIsNamed(t *testing.T) {
	stuck := maintenance.Covered{Node: monitoredNode("new", 5, "DCGM_FR_NVLINK_DOWN"), Before: maintenance.HealthOf(monitoredNode("old", 0))}
	assert.Equal(t,
		[]api.Warning{{Code: api.WarnUnhealthy, Message: "n1 is handed back unhealthy: it has a new fault: GpuNvlinkWatch DCGM_FR_NVLINK_DOWN"}},
		maintenance.HandedBack(maintenance.Unhealthy([]maintenance.Covered{stuck}, true)))
}

// https://github.com/NVIDIA/NVSentinel/issues/1347
func TestStateLabelAloneIsAWarning(t *testing.T) {
	n := kube.Node{Name: "n1", Labels: map[string]string{"dgxc.nvidia.com/nvsentinel-state": "remediation-failed"}}
	findings, warnings := maintenance.Remediators{}.Held([]kube.Node{n}, "n1")
	assert.Empty(t, findings)
	require.Len(t, warnings, 1)
	assert.Contains(t, warnings[0].Message, "remediation-failed")
}

func TestNodeInARemediatorsHandsIsRefused(t *testing.T) {
	found := maintenance.Remediators{Repairs: []maintenance.Repair{{Ref: kube.Ref{Kind: "RebootNode", Name: "r"}, Node: "repaired", Open: true}}}
	for _, n := range []kube.Node{
		{Name: "quarantined", Annotations: map[string]string{"quarantineHealthEvent": `[{}]`}},
		{Name: "validated", Annotations: map[string]string{"nvsentinel.nvidia.com/validation-session": "s"}},
		{Name: "handed-over", Labels: map[string]string{"nvsentinel.dgxc.nvidia.com/managed": "false"}},
		{Name: "handed-over-in-a-window", Labels: map[string]string{"nvsentinel.dgxc.nvidia.com/managed": "false", maintenance.WindowKey: "open"}},
		{Name: "fenced", Taints: []kube.Taint{{Key: "medik8s.io/remediation", Effect: "NoExecute"}}},
		{Name: "repaired"},
	} {
		findings, _ := found.Held([]kube.Node{n}, n.Name)
		assert.Len(t, findings, 1, n.Name)
		findings, warnings := found.Held([]kube.Node{n}, "another")
		assert.Empty(t, findings, n.Name)
		assert.Len(t, warnings, 1, n.Name)
	}

	findings, _ := found.Held([]kube.Node{{
		Name: "marked", Labels: map[string]string{"nvsentinel.dgxc.nvidia.com/managed": "false"},
		Annotations: map[string]string{maintenance.WindowKey: `{"marks":[{"kind":"label","key":"nvsentinel.dgxc.nvidia.com/managed","value":"false"}]}`},
	}}, "marked")
	assert.Empty(t, findings, "a site may make that label its windows' mark")
}

func TestRunNeedsAWindowOnlyWhereSomethingReadsItsMarks(t *testing.T) {
	own := []maintenance.Mark{optOut}
	only := func(name string) maintenance.Remediators {
		return maintenance.Remediators{Programs: []maintenance.Program{remediatorProgram(name)}}
	}
	assert.False(t, maintenance.Remediators{}.Protect(own, nil).Needed())
	assert.False(t, only("kured").Protect(own, nil).Needed())
	assert.True(t, only("fault-quarantine").Protect(own, nil).Needed())
	assert.True(t, only("karpenter").Protect(own, nil).Needed())
	assert.True(t, maintenance.Remediators{Unread: map[maintenance.Product]string{maintenance.Medik8s: "forbidden"}}.Protect(own, nil).Needed(), "unknown is not absent")
	assert.True(t, maintenance.Remediators{}.Protect(maintenance.MarksOf(map[string]string{"example.com/repair": "off"}, nil), nil).Needed())
}

func TestWhatNoMarkStopsIsWarnedOf(t *testing.T) {
	found := maintenance.Remediators{
		Programs: []maintenance.Program{remediatorProgram("kured"), remediatorProgram("karpenter", "--feature-gates", "NodeRepair=true")},
		Sentinel: maintenance.Sentinel{RuleSets: []maintenance.RuleSet{{Name: "stock", NodeRules: []string{"'" + optOut.Key + "' in labels"}}, {Name: "custom"}}},
	}
	machine := kube.Node{Annotations: map[string]string{"cluster.x-k8s.io/machine": "m"}}
	warnings := found.Unprotected([]maintenance.Mark{optOut}, []kube.Node{machine})
	require.Len(t, warnings, 4)
	for i, culprit := range []string{`"custom"`, "kured", "NodeRepair", "MachineHealthCheck"} {
		assert.Contains(t, warnings[i].Message, culprit)
	}
	capital := maintenance.Mark{Kind: maintenance.Label, Key: optOut.Key, Value: "False"}
	assert.Contains(t, found.Unprotected([]maintenance.Mark{capital}, nil)[0].Message, `"stock"`, "only the exact value false counts")
}

func TestNVSentinelHasFiveStates(t *testing.T) {
	state := func(r maintenance.Remediators, nodes ...kube.Node) string { return r.Describe(nodes)[0] }
	assert.Equal(t, "NVSentinel: absent", state(maintenance.Remediators{}))
	assert.Equal(t, "NVSentinel: monitoring only", state(maintenance.Remediators{}, monitoredNode("old", 0)))
	assert.Equal(t, "NVSentinel: dry run", state(sentinelWith(maintenance.Breaker{}, "--dry-run=true")))
	assert.Equal(t, "NVSentinel: acting", state(sentinelWith(maintenance.Breaker{}, "--dry-run=false")))
	assert.Equal(t, "NVSentinel: unknown", state(maintenance.Remediators{Unread: map[maintenance.Product]string{maintenance.NVSentinel: "forbidden"}}))
}
