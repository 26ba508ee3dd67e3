package render_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/rejoin/rejoin/api"
)

// The fixtures are invented. They are shaped like reports, and measure nothing.

var start = time.Date(2026, 12, 25, 2, 0, 0, 0, time.UTC)

const requestedAfter = 41 // seconds from the start of a run to its reboot request

var timeouts = api.Timeouts{
	DomainForms:            api.Duration(10 * time.Minute),
	RebootConfirmed:        api.Duration(30 * time.Minute),
	NodeRegistered:         api.Duration(10 * time.Minute),
	CliqueLabelRepublished: api.Duration(15 * time.Minute),
	DaemonRescheduled:      api.Duration(25 * time.Minute),
	DomainReady:            api.Duration(30 * time.Minute),
	Settle:                 api.Duration(30 * time.Second),
}

var cluster = api.Cluster{Context: "hall-b", Server: "https://k8s.example:6443", UID: "5d0c1f0e-52f6-4a55-8f0a-0c3e6c1d7b21"}

var bmc = api.BMC{
	Method: "redfish", Address: "https://192.0.2.17", System: "System_0", Proof: "uuid",
	UUID: "c0a8f3d2-7b1e-4e0c-9a44-1f6d2b8e5a07", ResetType: "ForceRestart", ResetTypeChecked: true,
}

func after(seconds float64) api.Time {
	return api.At(start.Add(time.Duration(seconds * float64(time.Second))))
}

func trayNames(rack string) (names []string) {
	for i := range 18 {
		names = append(names, fmt.Sprintf("gb200-%s-%02d", rack, i+1))
	}
	return names
}

func begun(node string) api.Report {
	r := api.NewReport("certify-"+node+"-20261225T020000Z", node)
	r.Rack, r.StartedAt, r.Evidence.Cluster = "r1", after(0), cluster
	r.OwnershipMode, r.CliquePublisher = api.DriverManagedMode, api.DevicePlugin
	for _, name := range []string{
		"preflight", "drain_check", "window", "workload", "capture_boot_id", "reboot", "reboot_confirmed",
		"node_registered", "clique_label_republished", "daemon_rescheduled", "domain_ready", "settle", "clean_up",
	} {
		r.Steps = append(r.Steps, api.Step{Name: name, State: api.StepPending, TimeoutSeconds: timeouts.Of(api.Stage(name)).Seconds()})
	}
	return r
}

func step(r *api.Report, name string) *api.Step {
	return &r.Steps[slices.IndexFunc(r.Steps, func(s api.Step) bool { return s.Name == name })]
}

func recovered(node string, seconds [5]float64) api.Report {
	r := begun(node)
	r.Success, r.Verdict, r.Reason, r.RebootConfirmed, r.BootIDChanged = true, api.Pass, "", true, true
	r.Message = node + " rejoined its domain unaided"
	r.PostReboot = api.PostReboot{
		NodeRegistered: true, CliqueLabelRepublished: true, DaemonRescheduled: true, DomainReady: true, ElapsedSeconds: seconds[4],
	}
	r.RebootRequestedAt, r.FinishedAt = after(requestedAfter), after(requestedAfter+seconds[4]+32)
	for i := range r.Steps {
		r.Steps[i].State, r.Steps[i].StartedAt, r.Steps[i].EndedAt = api.StepDone, after(float64(i)), after(float64(i+1))
	}
	evidence := []string{
		"boot ID 6f1c0d2e became 09ab77c4", "Ready and schedulable under the new boot ID", "label 4f2a.1 was stamped under the new boot",
		"pod nvidia/probe-x7k2p is Ready in a new container", "domain rejoin/probe is Ready with all 18 members",
	}
	for i, name := range api.AllStages() {
		at := after(requestedAfter + seconds[i])
		*r.Stages.Of(name) = api.StageResult{
			Passed: true, ElapsedSeconds: seconds[i], At: at, TimeoutSeconds: timeouts.Of(name).Seconds(), Evidence: evidence[i],
		}
		step(&r, string(name)).StartedAt, step(&r, string(name)).EndedAt = after(requestedAfter+seconds[0]), at
	}
	step(&r, "reboot_confirmed").StartedAt = r.RebootRequestedAt
	settled := after(requestedAfter + seconds[4] + 30)
	step(&r, "settle").StartedAt, step(&r, "settle").EndedAt = r.Stages.DomainReady.At, settled
	step(&r, "clean_up").StartedAt, step(&r, "clean_up").EndedAt = settled, r.FinishedAt
	domain := api.Domain{Namespace: "rejoin", Name: "probe", UID: "b41e9c55", Status: "Ready", Members: 18, TargetAddress: "10.42.7.12"}
	r.Evidence = api.Evidence{
		Cluster: cluster, Clique: "4f2a.1", Members: trayNames("r1"), Workload: "DaemonSet rejoin/probe",
		BootIDBefore: "6f1c0d2e-3a9b-4c71-b0de-52a1e8f4c903", BootIDAfter: "09ab77c4-e1d5-4f28-86b3-7c0d9a2e41f6",
		DomainBefore: domain, DomainAfter: domain, BMC: bmc, Reset: api.Reset{Outcome: api.ResetAccepted}, Timeouts: timeouts,
		Versions: api.Versions{Rejoin: "v0.1.0", Kubernetes: "v1.34.1", GPUDriver: "580.82.07", Kernel: "6.8.0-nvidia-64k"},
	}
	return r
}

func passing(node string) api.Report {
	return recovered(node, [5]float64{181.2, 196.4, 243.9, 288.1, 301.7})
}

// unmet takes a stage of r back, as given up after so many seconds.
func unmet(r *api.Report, name api.Stage, seconds float64, evidence string) {
	*r.Stages.Of(name) = api.StageResult{ElapsedSeconds: seconds, TimeoutSeconds: timeouts.Of(name).Seconds(), Evidence: evidence}
	s := step(r, string(name))
	s.State, s.EndedAt = api.StepFailed, after(requestedAfter+seconds)
	if seconds == 0 {
		s.State = api.StepPending
	}
	r.Success, r.PostReboot.ElapsedSeconds = false, max(r.PostReboot.ElapsedSeconds, seconds)
	r.FinishedAt = after(requestedAfter + r.PostReboot.ElapsedSeconds + 2)
	step(r, "settle").State = api.StepPending
	step(r, "clean_up").StartedAt, step(r, "clean_up").EndedAt = after(requestedAfter+r.PostReboot.ElapsedSeconds), r.FinishedAt
}

func labelMissing(node string) api.Report {
	r := passing(node)
	unmet(&r, api.CliqueLabelRepublished, 1081.2, "the label's stamp is from before the reboot")
	r.Verdict, r.Reason, r.FailedStage = api.Fail, api.CliqueLabelNotRepublished, api.CliqueLabelRepublished
	r.PostReboot.CliqueLabelRepublished = false
	r.Message = node + " still carries its label from before the reboot; GPU feature discovery has not published since"
	r.Diagnoses = []api.Diagnosis{{
		Stage: api.CliqueLabelRepublished, Component: "GPU feature discovery",
		Message:   "pod gpu-operator/gpu-feature-discovery-9tq4d keeps crashing",
		LastState: "CrashLoopBackOff, 7 restarts, last exit code 1",
		Events:    []string{"Started: container gpu-feature-discovery", "BackOff: restarting failed container"},
		Command:   "kubectl -n gpu-operator logs gpu-feature-discovery-9tq4d --previous",
	}}
	r.Warnings = []api.Warning{{Code: api.WarnRestarts, Message: "the kubelet plugin restarted twice before it recovered"}}
	return r
}

func neverBack(node string) api.Report {
	r := passing(node)
	for _, name := range api.AllStages() {
		unmet(&r, name, 0, "")
	}
	unmet(&r, api.RebootConfirmed, 1800, "the node is NotReady under its old boot ID")
	r.Verdict, r.Reason, r.FailedStage = api.Fail, api.RebootNotConfirmed, api.RebootConfirmed
	r.RebootConfirmed, r.BootIDChanged, r.PostReboot = false, false, api.PostReboot{ElapsedSeconds: 1800}
	r.Message = node + " went down and did not come back within 30m"
	r.Evidence.BootIDAfter, r.Evidence.DomainAfter, r.Evidence.BMC.PowerStateAfter = "", api.Domain{}, "Off"
	return r
}

// helped passed all five stages, and fails all the same.
func helped(node string) api.Report {
	r := passing(node)
	r.Success, r.Verdict, r.Reason, r.PostReboot.InterventionRequired = false, api.Fail, api.InterventionSeen, true
	r.Message = node + " recovered only after it was uncordoned by hand"
	r.Interventions = []api.Intervention{{What: "uncordoned", Object: "node/" + node, Manager: "kubectl", At: after(230)}}
	return r
}

func cancelled(node string) api.Report {
	r := passing(node)
	unmet(&r, api.DomainReady, 310, "the domain lists the node as NotReady")
	r.Verdict, r.Reason, r.Message, r.PostReboot.DomainReady = api.Error, api.Cancelled, "the run was cancelled", false
	r.Leftovers = []string{"DaemonSet rejoin/probe"}
	return r
}

func stopped(node string, findings ...api.Finding) api.Report {
	r := begun(node)
	r.Reason, r.Verdict, r.Message = findings[0].Reason, findings[0].Reason.Verdict(), findings[0].Message
	r.Findings, r.FinishedAt = findings, after(2)
	step(&r, "preflight").State, step(&r, "clean_up").State = api.StepFailed, api.StepDone
	return r
}

var (
	busy    = api.Finding{Reason: api.DomainBusy, Message: "pod train/llm-0 holds 4 GPUs on a member", Fix: "let the job finish, then run this again"}
	hostRun = api.Finding{Reason: api.HostManaged, Message: "the host runs the IMEX daemon"}
)

func cordoned(node string) api.Finding {
	return api.Finding{Reason: api.NodeCordoned, Message: node + " is cordoned", Fix: "kubectl uncordon " + node}
}

func badUsage() api.Report {
	r := api.NewReport("", "")
	r.Reason, r.Message = api.InvalidRequest, "unknown flag: --nod"
	return r
}

func rebooted(node string) api.Report {
	r := api.NewReport("reboot-"+node+"-20261225T020000Z", node)
	r.Schema, r.Success, r.Verdict, r.Reason = api.RebootSchema, true, api.Pass, ""
	r.Message, r.RebootRequestedAt = "the BMC accepted the reset", after(1)
	r.Evidence.BMC, r.Evidence.Reset.Outcome = bmc, api.ResetAccepted
	return r
}

// midway is a run, 400 seconds in, that waits for its label and its domain.
func midway(node string) api.Report {
	r := labelMissing(node)
	r.Verdict, r.Reason, r.FailedStage, r.Message, r.FinishedAt = api.Error, api.StillRunning, "", "the run has not finished", api.Time{}
	r.PostReboot.DomainReady = false
	for _, name := range []api.Stage{api.CliqueLabelRepublished, api.DomainReady} {
		*r.Stages.Of(name) = api.StageResult{TimeoutSeconds: timeouts.Of(name).Seconds()}
		step(&r, string(name)).State, step(&r, string(name)).EndedAt = api.StepRunning, api.Time{}
	}
	step(&r, "domain_ready").Detail = "17 of 18 members are Ready"
	step(&r, "settle").State, step(&r, "clean_up").State = api.StepPending, api.StepPending
	return r
}

// checked is r with its list of checks. Every other fixture is as the first
// release saved it, with none.
func checked(r api.Report) api.Report {
	r.TestVersion, r.Checks = 1, nil
	for _, name := range api.AllStages() {
		c, s := api.CheckResult{Name: string(name), Status: api.CheckFail}, r.Stages.Of(name)
		if s.Passed {
			c.Status = api.CheckPass
		} else if s.ElapsedSeconds == 0 {
			c.Status, s.Evidence = api.CheckUnproven, "not reached"
		}
		c.Evidence = s.Evidence
		r.Checks = append(r.Checks, c)
	}
	r.Checks = append(r.Checks, api.CheckResult{Name: "host_qualified", Status: api.CheckOff, Evidence: "no host_contract is configured"})
	for _, c := range []api.CheckResult{
		{Name: "settled", Status: api.CheckPass, Evidence: "all held together for 30s"},
		{Name: "single_reboot", Status: api.CheckPass, Evidence: "no member booted unasked"},
		{Name: "unaided", Status: api.CheckPass, Evidence: "no manual step was seen in 9m12s of watching"},
	} {
		switch {
		case !r.RebootConfirmed, c.Name == "settled" && !r.Success:
			c.Status, c.Evidence = api.CheckUnproven, "not reached"
		case c.Name == "unaided" && len(r.Interventions) > 0:
			c.Status, c.Evidence = api.CheckFail, "the node was uncordoned by hand"
		}
		r.Checks = append(r.Checks, c)
	}
	return r
}

// passedCampaign claims a pass for one rack of these trays.
func passedCampaign(trays ...api.Report) api.Campaign {
	rack, n := api.Rack{Name: "r1", Verdict: api.Pass}, map[api.Verdict]int{}
	for _, r := range trays {
		rack.Trays = append(rack.Trays, r.NodeID)
		n[r.Verdict]++
	}
	sum := api.Summary{Pass: n[api.Pass], Fail: n[api.Fail], Skipped: n[api.Skipped]}
	rack.Summary = sum
	return api.Campaign{
		Schema: api.CampaignSchema, Platform: "kubernetes", Success: true, Verdict: api.Pass, Summary: sum, Nodes: trays, Racks: []api.Rack{rack},
	}
}

func reports() map[string]api.Report {
	const node = "gb200-r1-07"
	return map[string]api.Report{
		"pass": passing(node), "label-missing": labelMissing(node), "never-back": neverBack(node), "intervention": helped(node),
		"cancelled": cancelled(node), "blocked": stopped(node, busy, cordoned(node)), "blocked-once": stopped(node, busy),
		"skipped": stopped(node, hostRun), "bad-usage": badUsage(), "reboot": rebooted(node), "running": midway(node),
	}
}

// fleet is a campaign in which the first four racks have every kind of trouble.
func fleet(racks int) api.Campaign {
	c := api.Campaign{
		Schema: api.CampaignSchema, RunID: "qualify-all-20261225T020000Z", Platform: "kubernetes", Verdict: api.Fail,
		Message: "4 trays failed, and rack r3 was stopped", Cluster: cluster, StartedAt: after(0), FinishedAt: after(8130),
		RetryOf: "qualify-all-20261223T180000Z", EarlierAttempts: []api.Report{labelMissing("gb200-r1-02")},
		NodesDown: []string{"gb200-r3-12"},
		Outliers:  []api.Outlier{{Node: "gb200-r1-09", Rack: "r1", Stage: api.DomainReady, ElapsedSeconds: 742.5, RackMedianSeconds: 305.1}},
	}
	special := map[string]api.Report{"gb200-r1-09": recovered("gb200-r1-09", [5]float64{190, 204, 251, 731, 742.5})}
	for _, group := range [][]api.Report{
		{labelMissing("gb200-r2-04"), labelMissing("gb200-r2-11")}, {neverBack("gb200-r3-12")}, {helped("gb200-r2-16")}, {stopped("gb200-r4-03", busy)},
	} {
		g := api.FailureGroup{Verdict: group[0].Verdict, Reason: group[0].Reason, Message: group[0].Message}
		for _, r := range group {
			special[r.NodeID], g.Nodes = r, append(g.Nodes, r.NodeID)
			for _, d := range r.Diagnoses {
				g.Component = d.Component
			}
		}
		c.Failures = append(c.Failures, g)
	}
	random := rand.New(rand.NewPCG(1, 2))
	for i := range racks {
		addRack(&c, fmt.Sprintf("r%d", i+1), special, random)
	}
	c.Racks[1].Verdict, c.Racks[2].Verdict, c.Racks[3].Verdict = api.Fail, api.Fail, api.Incomplete
	c.Racks[2].Message = "stopped: gb200-r3-12 did not come back"
	c.Summary = api.Summary{Pass: len(c.Nodes) - 5, Fail: 4, Blocked: 1, Excluded: len(c.Excluded), NotRun: len(c.NotRun)}
	for _, name := range api.AllStages() {
		var times []float64
		for _, r := range c.Nodes {
			if s := r.Stages.Of(name); s.Passed {
				times = append(times, s.ElapsedSeconds)
			}
		}
		slices.Sort(times)
		n := len(times)
		c.StageTimes = append(c.StageTimes, api.StageTimes{Stage: name, Count: n, P50: times[n/2], P95: times[n*95/100], Max: times[n-1]})
	}
	return c
}

func addRack(c *api.Campaign, rack string, special map[string]api.Report, random *rand.Rand) {
	c.Racks = append(c.Racks, api.Rack{Name: rack, Verdict: api.Pass, Trays: trayNames(rack)})
	for i, node := range trayNames(rack) {
		var seconds [5]float64
		sum := 0
		for j, typical := range []int{1800, 150, 450, 400, 140} {
			sum += typical*4/5 + random.IntN(typical*2/5)
			seconds[j] = float64(sum) / 10
		}
		r, isSpecial := special[node]
		switch {
		case node == "gb200-r4-18":
			c.Excluded = append(c.Excluded, api.LeftOut{Node: node, Rack: rack, Reason: api.NodeCordoned, Message: node + " is cordoned"})
		case rack == "r3" && i >= 12:
			c.NotRun = append(c.NotRun, api.LeftOut{Node: node, Rack: rack, Reason: "rack_stopped", Message: "gb200-r3-12 did not come back"})
		case isSpecial:
			c.Nodes = append(c.Nodes, r)
		default:
			c.Nodes = append(c.Nodes, recovered(node, seconds))
		}
	}
}

// underway is a campaign in which each rack has passed two trays, is at its
// third, and has fifteen to come.
func underway(racks int) api.Campaign {
	c := api.Campaign{
		Schema: api.CampaignSchema, RunID: "qualify-all-20261225T020000Z", Platform: "kubernetes",
		Verdict: api.Incomplete, Running: true, StartedAt: after(-750),
	}
	for i := range racks {
		rack := fmt.Sprintf("r%d", i+1)
		names := trayNames(rack)
		c.Racks = append(c.Racks, api.Rack{Name: rack, Verdict: api.Incomplete, Trays: names})
		c.Nodes = append(c.Nodes, passing(names[0]), passing(names[1]), midway(names[2]))
		for _, node := range names[3:] {
			c.NotRun = append(c.NotRun, api.LeftOut{Node: node, Rack: rack, Reason: api.StillRunning})
		}
	}
	return c
}

func plan(node string, findings ...api.Finding) api.Plan {
	p := api.Plan{
		Node: node, Verdict: api.Pass, Findings: findings, Cluster: cluster, Rack: "r1", Clique: "4f2a.1", Members: trayNames("r1"),
		OwnershipMode: api.DriverManagedMode, CliquePublisher: api.DevicePlugin, BMC: bmc, Timeouts: timeouts,
		Workload: "a probe that claims the domain's channel and no GPU",
		Pods:     []string{"kube-system/kube-proxy-4xw8n", "monitoring/node-exporter-p2m9c"},
		Marks:    []string{"label k8saas.nvidia.com/ManagedByNVSentinel=false"},
		Warnings: []api.Warning{{Code: api.WarnIndirectEvidence, Message: "feature discovery on " + node + " writes no timestamp"}},
	}
	if len(findings) > 0 {
		p.Verdict = findings[0].Reason.Verdict()
	}
	return p
}

// fleetCheck covers 720 nodes: two racks with a wrong password, one whose BMCs
// are all swapped, and two cordoned trays.
func fleetCheck() (c api.Check) {
	for i := range 40 {
		rack := fmt.Sprintf("r%d", i+1)
		for j, node := range trayNames(rack) {
			address := fmt.Sprintf("https://bmc-%d-%d.example", i, j)
			var findings []api.Finding
			switch {
			case i < 2:
				findings = []api.Finding{{Reason: api.BMCAuth, Message: address + " refused the password", Fix: "correct bmc.password_file"}}
			case i == 2:
				findings = []api.Finding{{
					Reason: api.IdentityMismatch, Message: fmt.Sprintf("the BMC of %s reports UUID %08x", node, j), Fix: "correct the inventory",
				}}
			case i == 3 && j < 2:
				findings = []api.Finding{cordoned(node)}
			}
			p := plan(node, findings...)
			p.Rack, p.BMC.Address = rack, address
			c.Nodes = append(c.Nodes, p)
		}
	}
	return c
}
