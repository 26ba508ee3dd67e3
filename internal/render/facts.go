package render

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rejoin/rejoin/api"
)

// fact is a labelled value. An empty label continues the fact before it.
type fact struct{ Label, Value string }

// known drops the facts that have no value.
func known(facts ...fact) []fact {
	return slices.DeleteFunc(facts, func(f fact) bool { return f.Value == "" })
}

// listed is one fact with a value a line.
func listed(label string, values []string) []fact {
	facts := each(values, func(v string) fact { return fact{Value: v} })
	if len(facts) > 0 {
		facts[0].Label = label
	}
	return facts
}

func factTable(facts []fact) screen {
	return table(each(facts, func(f fact) []line { return []line{dim.of(f.Label), plain.of(f.Value)} }))
}

func diagnosisFacts(d api.Diagnosis) []fact {
	return known(slices.Concat(
		[]fact{{"component", d.Component}, {"last state", d.LastState}},
		listed("events", d.Events),
		[]fact{{"look with", d.Command}},
	)...)
}

func clusterName(c api.Cluster) string {
	if c.Context != "" && c.Server != "" {
		return c.Context + " (" + c.Server + ")"
	}
	return c.Context + c.Server
}

// rebootMethod says how a node is rebooted.
func rebootMethod(b api.BMC) string {
	if b.Method == "command" {
		return "the configured reboot_command"
	}
	method := join(", ", b.Address, labelled("system ", b.System), b.ResetType)
	if b.Insecure {
		return join(", ", method, "certificate not verified")
	}
	return method
}

// identity says what proves that the BMC belongs to the node.
func identity(b api.BMC) string {
	switch {
	case b.Proof == "uuid":
		return join(" ", "the BMC and the node report the same UUID", b.UUID)
	case b.Proof == "serial":
		return join(" ", "the BMC reports the inventory's serial number", b.Serial)
	case b.Method == "command":
		return "not proved: the command alone decides which machine reboots"
	case b != api.BMC{}:
		return "not proved"
	default:
		return ""
	}
}

func memberList(members []string) string {
	if len(members) == 0 {
		return ""
	}
	return fmt.Sprintf("%d: %s", len(members), nodeList(members))
}

func publisher(p api.Publisher) string {
	if p == api.UnknownPublisher {
		return ""
	}
	return string(p)
}

func timeoutList(t api.Timeouts) string {
	var parts []string
	for _, name := range api.AllStages() {
		parts = append(parts, labelled(string(name)+" ", limit(t.Of(name).Seconds())))
	}
	return join(", ", parts...)
}

func describeIntervention(i api.Intervention) string {
	who := labelled("by ", i.Manager)
	if i.Manager == "unknown" {
		who = "actor unknown"
	}
	if strings.Contains(i.What, i.Object) {
		return join(", ", i.What, who)
	}
	return join(", ", join(": ", i.Object, i.What), who)
}

// aftermath is the state that a run or a campaign leaves the cluster in.
type aftermath struct {
	Trouble []string // what needs a person
	Fix     string
	Calm    string // said only when it is known that there is no trouble
}

func aftermathOf(down, leftovers []string, calm string) aftermath {
	a := aftermath{Trouble: slices.Concat(down, leftovers)}
	if len(leftovers) > 0 {
		a.Fix = "`rejoin clean` removes what the run could not"
	}
	if len(a.Trouble) == 0 {
		a.Calm = calm
	}
	return a
}

func cleanUpFailed(warnings []api.Warning) bool {
	return slices.ContainsFunc(warnings, func(w api.Warning) bool { return w.Code == api.WarnCleanUpFailed })
}

func reportAftermath(r api.Report) aftermath {
	var down []string
	if hasStages(r) && !r.Running() && !r.Stages.NodeRegistered.Passed {
		down = append(down, r.NodeID+" was not seen Ready and schedulable under a new boot ID")
	}
	switch {
	case r.Running() || stepState(r, "clean_up") != api.StepDone || cleanUpFailed(r.Warnings):
		return aftermathOf(down, r.Leftovers, "")
	case r.RebootRequestedAt.IsZero():
		return aftermathOf(down, r.Leftovers, "No probe, lock or mark.")
	default:
		return aftermathOf(down, r.Leftovers, "No probe, lock or mark; only the record of this reboot.")
	}
}

func campaignAftermath(c api.Campaign) aftermath {
	var down []string
	if len(c.NodesDown) > 0 {
		down = append(down, plural(len(c.NodesDown), "node")+" down: "+strings.Join(c.NodesDown, ", "))
	}
	if c.Running || len(c.Racks) == 0 || cleanUpFailed(c.Warnings) {
		return aftermathOf(down, c.Leftovers, "")
	}
	return aftermathOf(down, c.Leftovers, "No rebooted node is down, and no probe, lock or mark remains.")
}
