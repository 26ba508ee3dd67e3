package judge

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/finding"
	"github.com/rejoin/rejoin/internal/kube"
	"github.com/rejoin/rejoin/internal/phrase"
	"github.com/rejoin/rejoin/internal/seq"
)

// Finding says whether a stage holds, and on what evidence. The zero Finding
// does not hold.
type Finding struct {
	Holds    bool       `json:"holds,omitempty"`
	Reason   api.Reason `json:"reason,omitempty"`
	Evidence string     `json:"evidence,omitempty"`
	// Waived is true of one that holds only since the site cannot grant its proof.
	Waived bool `json:"waived,omitempty"`

	// For one that does not hold: what it points at, and where to look next.
	Component string   `json:"component,omitempty"`
	Cause     string   `json:"cause,omitempty"` // the kubelet's one word for a waiting container
	LastState string   `json:"last_state,omitempty"`
	Events    []string `json:"events,omitempty"`
	Command   string   `json:"command,omitempty"`

	dates dates
	// final is true of one that does not hold, and that no wait can mend.
	final bool
}

// dates is what the objects themselves say of when a stage began to hold.
type dates struct {
	onNode  time.Time // the last thing that the node stamped, on its own clock
	written time.Time // a write that came no earlier than the last one needed
}

func met(format string, args ...any) Finding {
	return Finding{Holds: true, Evidence: fmt.Sprintf(format, args...)}
}

func waived(why string) Finding { return Finding{Holds: true, Waived: true, Evidence: why} }

func unmet(reason api.Reason, format string, args ...any) Finding {
	return Finding{Reason: reason, Evidence: fmt.Sprintf(format, args...)}
}

func (f Finding) dated(onNode, written time.Time) Finding {
	f.dates = dates{onNode, written}
	return f
}

// blames points the finding at a component, and at the object that shows it.
func (f Finding) blames(component string, object kube.Ref, state string) Finding {
	f.Component, f.LastState, f.Command = component, phrase.Clip(state), object.Describe()
	return f
}

func (f Finding) blamesPod(component string, pod kube.Pod, events []kube.Event) Finding {
	f = f.blames(component, pod.Ref, pod.State())
	f.Events, f.Cause = recent(events, pod.Ref), phrase.Clip(pod.Waiting())
	return f
}

// message is the finding in one sentence, for where its last state is not shown.
func (f Finding) message() string {
	if f.Cause == "" {
		return f.Evidence
	}
	return f.Evidence + " (" + f.Cause + ")"
}

func (f Finding) blamesAbsent(component, node string) Finding {
	f.Component, f.LastState = component, "no pod on the node"
	f.Command = "kubectl get pods -A -o wide --field-selector spec.nodeName=" + node
	return f
}

// recent returns the last few distinct events about an object.
func recent(events []kube.Event, about kube.Ref) []string {
	return quoted(seq.Filter(events, func(e kube.Event) bool { return e.About == about }))
}

// quoted sorts events, and words the last few that differ.
func quoted(events []kube.Event) (lines []string) {
	slices.SortStableFunc(events, func(a, b kube.Event) int { return a.At.Compare(b.At) })
	for _, e := range events {
		lines = seq.AppendNew(lines, phrase.Clip(e.Reason+": "+e.Message))
	}
	return lines[max(0, len(lines)-3):]
}

// Final reports whether no wait can mend it.
func (f Finding) Final() bool { return f.final }

// Blocks words a domain that is not ready before the reboot, as what stops the run.
func (f Finding) Blocks(what string) api.Finding {
	if f.Reason == api.LinksUnproven {
		return linksUnproven(f.Evidence)
	}
	reason := api.DomainNotFormed
	if f.Reason == api.NodeNotReady {
		reason = f.Reason
	}
	return finding.New(reason, cmp.Or(f.Command, "kubectl get computedomains -A"), "%s", strings.Join(append([]string{what + ": " + f.Evidence}, f.Events...), "; "))
}
