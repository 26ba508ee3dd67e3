package judge

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/rejoin/rejoin/api"
)

// Finding says whether a stage holds, and on what evidence. The zero Finding
// does not hold.
type Finding struct {
	Holds    bool       `json:"holds,omitempty"`
	Reason   api.Reason `json:"reason,omitempty"`
	Evidence string     `json:"evidence,omitempty"`

	// For one that does not hold: what it points at, and where to look next.
	Component string   `json:"component,omitempty"`
	Cause     string   `json:"cause,omitempty"` // the kubelet's one word for a waiting container
	LastState string   `json:"last_state,omitempty"`
	Events    []string `json:"events,omitempty"`
	Command   string   `json:"command,omitempty"`

	dates dates
}

// dates is what the objects themselves say of when a stage began to hold.
type dates struct {
	onNode  time.Time // the last thing that the node stamped, on its own clock
	written time.Time // a write that came no earlier than the last one needed
}

func met(format string, args ...any) Finding {
	return Finding{Holds: true, Evidence: fmt.Sprintf(format, args...)}
}

func unmet(reason api.Reason, format string, args ...any) Finding {
	return Finding{Reason: reason, Evidence: fmt.Sprintf(format, args...)}
}

func (f Finding) dated(onNode, written time.Time) Finding {
	f.dates = dates{onNode, written}
	return f
}

// blames points the finding at a component, and at the object that shows it.
func (f Finding) blames(component string, object Ref, state string) Finding {
	f.Component, f.LastState = component, clip(state)
	f.Command = "kubectl describe " + strings.ToLower(object.Kind) + " " + object.Name
	if object.Namespace != "" {
		f.Command += " -n " + object.Namespace
	}
	return f
}

func (f Finding) blamesPod(component string, pod Pod, events []Event) Finding {
	f = f.blames(component, pod.Ref, pod.state())
	f.Events, f.Cause = recent(events, pod.Ref), clip(pod.waiting())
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
func recent(events []Event, about Ref) (lines []string) {
	events = filter(events, func(e Event) bool { return e.About == about })
	slices.SortStableFunc(events, func(a, b Event) int { return a.At.Compare(b.At) })
	for _, e := range events {
		lines = appendNew(lines, clip(e.Reason+": "+e.Message))
	}
	return lines[max(0, len(lines)-3):]
}

// clip bounds text from the cluster, which ends up in workflow histories.
func clip(text string) string {
	const limit = 400
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit], "") + "…"
}

// short abbreviates a boot ID, UID or container ID.
func short(id string) string {
	if _, bare, ok := strings.Cut(id, "://"); ok {
		id = bare
	}
	if len(id) <= 12 {
		return id
	}
	return id[:8] + "…"
}

// list names a few things and counts the rest.
func list(names []string) string {
	const shown = 8
	if len(names) <= shown {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:shown], ", "), len(names)-shown)
}

func texts[T fmt.Stringer](items []T) (out []string) {
	for _, item := range items {
		out = append(out, item.String())
	}
	return out
}
