package fleet

import (
	"fmt"
	"time"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/kube"
	"github.com/rejoin/rejoin/internal/phrase"
	"github.com/rejoin/rejoin/internal/seq"
)

// State is what can be said of a node now.
type State string

// The states.
const (
	Certified State = "certified"
	Stale     State = "stale"
	Failed    State = "failed"
	Untested  State = "untested"
)

// States lists them all.
func States() []State { return []State{Certified, Stale, Failed, Untested} }

// Machine is a node as it is now. The zero Machine is one that the cluster lacks.
type Machine struct {
	Exists, Ready bool
	// SystemUUID is empty for a placeholder. Serial is the inventory's.
	SystemUUID, Serial, BootID string
	Software
	At time.Time // of the reading
}

// MachineOf reads a node from a survey that has its plugin's pod.
func MachineOf(s kube.Survey, at time.Time, name, serial string) Machine {
	node, exists := s.Nodes[name]
	_, plugin, _ := kube.KubeletPlugin.On(s.Pods[name])
	m := Machine{exists, node.Ready, node.SystemUUID, serial, node.BootID, Software{node.Kernel, node.GPUDriver(), plugin.Image}, at}
	if kube.Placeholder(m.SystemUUID) {
		m.SystemUUID = ""
	}
	return m
}

// Standing is a node's state, with what it rests on.
type Standing struct {
	State State
	Why   []string // empty for one that is certified
	// By is the attempt that decides, unless the node is untested.
	By Attempt
	// Down is true if it is not Ready, or may be in the middle of its last test's reboot.
	Down bool
}

// Demands are what a site asks of a pass. The zero value asks nothing.
type Demands struct {
	Oldest time.Time // a pass from before is stale
	Links  bool      // so is one that has not proved the links
}

// Standing lets the newest pass or fail on the present machine decide. A fail
// stands until a later pass. A pass holds for the software that it was made on,
// and while it meets the demands.
func (h History) Standing(m Machine, d Demands) Standing {
	by, found := seq.First(h.on(m), Attempt.decides)
	s := Standing{By: by, Down: h.down(m)}
	switch {
	case !found:
		s.State, s.Why = Untested, []string{h.whyUntested(m)}
	case by.Verdict == api.Fail:
		s.State, s.Why = Failed, []string{string(by.Reason) + ": " + by.Message}
	default:
		if s.State, s.Why = Certified, h.doubts(by, m, d); len(s.Why) > 0 {
			s.State = Stale
		}
	}
	return s
}

// on leaves out the attempts on other machines.
func (h History) on(m Machine) []Attempt {
	return seq.Filter(h.Attempts, func(a Attempt) bool { return !a.elsewhere(m.SystemUUID, m.Serial) })
}

func (h History) whyUntested(m Machine) string {
	switch own := h.on(m); {
	case len(own) > 0:
		return fmt.Sprintf("no test has come to a verdict; the last ended with %s", own[0].Reason)
	case len(h.Attempts) > 0:
		return "it is another machine than the one that was tested"
	case !m.Exists:
		return "the cluster has no such node"
	}
	return "it has never been tested"
}

// doubts lists what keeps a pass from speaking for the node as it is.
func (h History) doubts(pass Attempt, m Machine, d Demands) []string {
	if !m.Exists {
		return []string{"the cluster no longer has the node"}
	}
	all := pass.Software.Changes(m.Software)
	if !pass.identifies(m) {
		all = append(all, "nothing shows that it is the machine that passed")
	}
	if d.Links && !pass.LinksProved {
		all = append(all, "its pass did not prove the IMEX links, and links is required")
	}
	if pass.At.Before(d.Oldest) {
		all = append(all, "its pass of "+phrase.Time(pass.At.Time)+" is older than certified_for")
	}
	if reboot, found := h.Unanswered(); found && reboot.At.After(pass.RebootedAt.Time) {
		all = append(all, "the run "+reboot.RunID+" has rebooted it since, and has recorded no result")
	}
	return all
}
