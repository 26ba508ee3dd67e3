package view

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/fleet"
	"github.com/rejoin/rejoin/internal/phrase"
	"github.com/rejoin/rejoin/internal/seq"
)

// Fact is a labelled value. An empty label continues the fact before it.
type Fact struct{ Label, Value string }

// known drops the facts that have no value.
func known(facts ...Fact) []Fact {
	return slices.DeleteFunc(facts, func(f Fact) bool { return f.Value == "" })
}

// listed is one fact with a value a line.
func listed(label string, values []string) (facts []Fact) {
	for _, value := range values {
		facts, label = append(facts, Fact{label, value}), ""
	}
	return known(facts...)
}

func commandOn(lead, id string) string { return when(id != "", phrase.Command(lead, id)) }

// WithFlags adds flags to those facts that are commands of rejoin.
func WithFlags(facts []Fact, flags []string) []Fact {
	return seq.Map(facts, func(f Fact) Fact {
		if slices.Contains([]string{"follow", "stop", "retry"}, f.Label) {
			f.Value = phrase.WithFlags(f.Value, flags...)
		}
		return f
	})
}

func runFacts(r api.Report, fate string) []Fact {
	if r.RunID == "" {
		return nil
	}
	reboot := Join(", ", Instant(r.RebootRequestedAt),
		Prefixed("outcome ", string(r.Evidence.Reset.Outcome)), Prefixed("power now ", r.Evidence.BMC.PowerStateAfter))
	driver := Join(", ", Prefixed("daemon ", string(r.OwnershipMode)), Prefixed("clique label published by ", publisher(r.CliquePublisher)))
	return known(
		Fact{"ID", r.RunID}, Fact{"cluster", Cluster(r.Evidence.Cluster)}, Fact{"started by", r.StartedBy}, Fact{"note", r.Note},
		Fact{"reboot", when(!r.RebootRequestedAt.IsZero(), "requested "+reboot)}, Fact{"node", fate}, Fact{"driver", driver},
		Fact{"boot", Boot(r.Evidence.Boot)}, Fact{"tray", tray(r.Evidence.Hardware)},
		Fact{"follow", when(r.Running(), commandOn("status", r.RunID))}, Fact{"stop", when(r.Running(), commandOn("cancel", r.RunID))},
	)
}

func campaignFacts(c api.Campaign) []Fact {
	took := Took(c.StartedAt, c.FinishedAt)
	return known(
		Fact{"ID", c.RunID}, Fact{"retry of", c.RetryOf}, Fact{"cluster", Cluster(c.Cluster)},
		Fact{"started", Instant(c.StartedAt) + when(took > 0, ", took "+Rough(took))}, Fact{"started by", c.StartedBy}, Fact{"note", c.Note},
		Fact{"follow", when(c.Running, commandOn("status", c.RunID))}, Fact{"stop", when(c.Running, commandOn("cancel", c.RunID))},
		Fact{"retry", when(!c.Running && c.Verdict != api.Pass && len(c.Racks) > 0, commandOn("qualify --retry-failed", c.RunID))},
	)
}

// Audit is what an auditor needs to check the verdict.
func (r Run) Audit() []Fact {
	e := r.Evidence
	return slices.Concat(known(
		Fact{"run", r.RunID},
		Fact{"started by", Join(": ", r.StartedBy, r.Note)},
		Fact{"test version", when(r.TestVersion > 0, strconv.Itoa(r.TestVersion))},
		Fact{"cluster UID", e.Cluster.UID},
		Fact{"reboot by", rebootMethod(e.BMC)},
		Fact{"identity", identity(e.BMC)},
		Fact{"reboot requested", Join(", ", Instant(r.RebootRequestedAt), string(e.Reset.Outcome), e.Reset.Detail)},
		Fact{"power afterwards", e.BMC.PowerStateAfter},
		Fact{"boot", Boot(e.Boot)},
		Fact{"boot ID before", e.BootIDBefore},
		Fact{"boot ID after", e.BootIDAfter},
		Fact{"clique", e.Clique},
		Fact{"members", counted(e.Members)},
		Fact{"workload", Join(", ", e.Workload, when(e.WorkloadDeclaredIdle, "declared idle by the operator"))},
		Fact{"domain before", domain(e.DomainBefore)},
		Fact{"domain after", domain(e.DomainAfter)},
		Fact{"IMEX daemon", string(r.OwnershipMode)},
		Fact{"label publisher", publisher(r.CliquePublisher)},
		Fact{"driver image", e.Versions.DriverImage},
		Fact{"versions", Join(", ", Prefixed("GPU driver ", e.Versions.GPUDriver), Prefixed("kernel ", e.Versions.Kernel),
			Prefixed("Kubernetes ", e.Versions.Kubernetes), e.Versions.ResourceAPI, Prefixed("rejoin ", e.Versions.Rejoin))},
		Fact{"after the reboot", when(e.VersionsAfter != api.Versions{}, Software(fleet.SoftwareOf(r.Report)))},
		Fact{"settle", Limit(time.Duration(e.Timeouts.Settle).Seconds())},
		Fact{"host contract", e.HostContract},
	), gpus("GPUs before", e.GPUsBefore), gpus("GPUs after", e.GPUsAfter), Hardware(e.Hardware))
}

// Diagnosis is what d has to say beside its message.
func Diagnosis(d api.Diagnosis) []Fact {
	return slices.Concat(known(Fact{"component", d.Component}, Fact{"last state", d.LastState}),
		listed("events", d.Events), listed("its log", d.Log), known(Fact{"look with", d.Command}))
}

// Intervention says what was done to what, and by whom.
func Intervention(i api.Intervention) string {
	who := Prefixed("by ", i.Manager)
	if i.Manager == "unknown" {
		who = "actor unknown"
	}
	return Join(", ", Join(": ", when(!strings.Contains(i.What, i.Object), i.Object), i.What), who)
}

// Cluster names a cluster by its context and its server.
func Cluster(c api.Cluster) string {
	if c.Context != "" && c.Server != "" {
		return c.Context + " (" + c.Server + ")"
	}
	return c.Context + c.Server
}

func rebootMethod(b api.BMC) string {
	if b.Method == "command" {
		return "the configured reboot_command"
	}
	return Join(", ", b.Address, Prefixed("system ", b.System), b.ResetType, when(b.Insecure, "certificate not verified"))
}

// identity says what proves that the BMC belongs to the node.
func identity(b api.BMC) string {
	switch {
	case b.Proof == "uuid":
		return Join(" ", "the BMC and the node report the same UUID", b.UUID)
	case b.Proof == "serial":
		return Join(" ", "the BMC reports the inventory's serial number", b.Serial)
	case b.Method == "command":
		return "not proved: the command alone decides which machine reboots"
	default:
		return when(b != api.BMC{}, "not proved")
	}
}

func domain(d api.Domain) string {
	return when(d != api.Domain{}, Join(", ", Join("/", d.Namespace, d.Name), d.Status, Plural(d.Members, "member"),
		Prefixed("this node at ", d.TargetAddress), Prefixed("UID ", d.UID)))
}

func publisher(p api.Publisher) string { return when(p != api.UnknownPublisher, string(p)) }

func counted(names []string) string { return Prefixed(strconv.Itoa(len(names))+": ", Nodes(names)) }

func timeouts(t api.Timeouts) string {
	return Join(", ", seq.Map(append(api.AllStages(), api.PeersConnected), func(s api.Stage) string { return Prefixed(string(s)+" ", Limit(t.Of(s).Seconds())) })...)
}
