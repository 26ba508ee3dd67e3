package campaign

import (
	"slices"
	"time"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/finding"
	"github.com/rejoin/rejoin/internal/seq"
)

// Rack is one rack's part in a campaign. It takes its cliques in turns: set
// up, test trays for as long as nothing changes, tear down.
type Rack struct {
	*api.Assignment
	MaxFailures int
	Until       time.Time

	Clique string // of this turn
	// Message says what it is waiting for, or why it stopped.
	Message string
}

// Finished reports whether no tray is left to test.
func (r *Rack) Finished() bool { return r.next(isPlanned) < 0 }

// next looks on from where the last turn left off. It is -1 if no tray matches.
func (r *Rack) next(matches func(api.Tray) bool) int {
	for step := range r.Trays {
		if i := (r.Next + step) % len(r.Trays); matches(r.Trays[i]) {
			return i
		}
	}
	return -1
}

// BeginTurn gives the turn to the clique of the next tray.
func (r *Rack) BeginTurn() {
	r.Next = r.next(isPlanned)
	r.Clique = r.Trays[r.Next].Clique
}

func (r *Rack) eachDue(visit func(*api.Tray)) {
	for i := range r.Trays {
		if t := &r.Trays[i]; t.State == api.TrayPlanned && t.Clique == r.Clique {
			visit(t)
		}
	}
}

// Due lists the nodes that this turn's clique has yet to test.
func (r *Rack) Due() (nodes []string) {
	r.eachDue(func(t *api.Tray) { nodes = append(nodes, t.Node) })
	return nodes
}

// Shunned lists the nodes to keep out of this turn's probe.
func (r *Rack) Shunned() []string {
	nodes := slices.Concat(r.Spared, r.Orders.Shunned)
	for _, t := range r.Trays {
		if t.Clique == r.Clique && !isPlanned(t) && suspect(t) {
			nodes = append(nodes, t.Node)
		}
	}
	return nodes
}

// Obey takes orders, unless it has newer ones.
func (r *Rack) Obey(orders api.Orders) {
	if orders.Serial > r.Orders.Serial {
		r.Orders = orders
	}
}

// Stop gives up the trays that are left, if any are.
func (r *Rack) Stop(why api.Finding) {
	if !r.Finished() {
		r.Message = why.Message
		LeaveOut(r.Trays, why)
	}
}

// Await notes what the clique's trays are waiting for. The zero Finding is nothing.
func (r *Rack) Await(obstacle api.Finding) {
	if r.Message = ""; obstacle.Reason != "" {
		r.Message = "waiting: " + obstacle.Message
	}
	r.eachDue(func(t *api.Tray) { t.Finding = obstacle })
}

// Attempt is how a tray's workflow came to its result.
type Attempt struct {
	OnNewProbe bool // it was the first of its turn
	Adopted    bool // it was started before a Reset
	Cancelled  bool // the rack has been cancelled
	PoweredOff bool // by its BMC's word, whatever its Node says
}

// Next is what a rack does after a tray.
type Next struct {
	// Again is true if the tray has been put back, and has no result after all.
	Again bool
	// EndTurn is true if the probe is no good for another tray.
	EndTurn bool
	// Obstacle is what the rack has to overcome before its next turn, if anything.
	Obstacle []api.Finding
}

// After decides what follows a tray's result. A tray that was not rebooted,
// through no fault of its own, is put back.
func (r *Rack) After(t *api.Tray, attempt Attempt) Next {
	if t.Verdict != api.Pass && !t.Rebooted {
		if again, obstacle := blameless(t.Finding, attempt); again {
			putBack(t)
			return Next{Again: true, EndTurn: true, Obstacle: obstacle}
		}
	}
	damage := r.Damage(*t)
	if attempt.PoweredOff {
		damage = []api.Finding{MemberDown(t.Node)}
	}
	return Next{EndTurn: damage != nil || suspect(*t), Obstacle: damage}
}

func blameless(why api.Finding, attempt Attempt) (again bool, obstacle []api.Finding) {
	switch why.Reason {
	case api.Cancelled:
		return attempt.Cancelled || attempt.Adopted, nil
	case api.NodeNotReady, api.NodeCordoned, api.NodeNotFound, api.TooFewMembers, api.DomainNotFormed:
		// The cause may be another member, which the next turn leaves out.
		return !attempt.OnNewProbe, nil
	}
	return Transient(why.Reason) || why.Reason == api.Expired, []api.Finding{why}
}

// Transient reports whether an obstacle can be waited out.
func Transient(reason api.Reason) bool {
	return slices.Contains([]api.Reason{api.DomainBusy, api.CliqueLocked, api.InMaintenance, api.DriverUnhealthy, api.ClusterUnreachable, api.TemporalUnreachable, api.InventoryUnreadable}, reason)
}

// Damage says why no further tray may follow this one, if none may.
func (r *Rack) Damage(t api.Tray) []api.Finding {
	switch reason, setbacks := t.Finding.Reason, len(seq.Filter(r.Trays, setback)); {
	case t.Down:
		return finding.One(api.RackStopped, "", "%s has not come back, so no other tray of its rack is rebooted", t.Node)
	case reason == api.BMCAuth:
		return finding.One(api.BMCAuth, "", "the BMC of %s refused the password, so it is tried on no other of its rack", t.Node)
	case !t.Rebooted && (reason == api.BreakerTripped || reason == api.DomainNotFormed):
		return []api.Finding{t.Finding}
	case !setback(t):
	case setbacks >= r.MaxFailures:
		return []api.Finding{tooManyFailed(r.MaxFailures)}
	case r.MaxRackFailures > 0 && setbacks >= r.MaxRackFailures:
		return finding.One(api.RackStopped, "", "the rack stopped at its limit on failed trays, which is %d", r.MaxRackFailures)
	}
	return nil
}

// Sick is a member that keeps its clique's probe from forming.
type Sick struct {
	Node    string      `json:"node"`
	Finding api.Finding `json:"finding"`
	// Kept and KeptOn are as in a report's evidence.
	Kept   string `json:"kept,omitempty"`
	KeptOn string `json:"kept_on,omitempty"`
}

// SetAside keeps sick members out of every later probe, and puts back the tray
// whose turn they spoilt. It returns the trays that now have their result.
func (r *Rack) SetAside(spoilt *api.Tray, sick []Sick) (settled []api.Tray) {
	putBack(spoilt)
	for _, member := range sick {
		r.Spared = append(r.Spared, member.Node)
		switch t := Find(r.Trays, member.Node); {
		case t == nil:
		case isPlanned(*t):
			Refuse(t, []api.Finding{member.Finding})
			t.Kept, t.SavedOn = member.Kept, member.KeptOn
			settled = append(settled, *t)
		case t.Verdict == api.Pass:
			t.Lapsed = member.Finding
		}
	}
	return settled
}

func putBack(t *api.Tray) {
	t.State, t.Verdict, t.Finding, t.RunID, t.SavedOn = api.TrayPlanned, "", api.Finding{}, "", ""
}

// MemberDown is the obstacle of a clique that has lost a member since its last turn.
func MemberDown(node string) api.Finding {
	return finding.New(api.RackStopped, "bring it back, then use --retry-failed", "%s has gone down, so no other member of its clique is rebooted", node)
}

// Overcome deals with what ended a turn. The rack then has to wait, or has
// given up the clique, or has stopped. Of a stop, the campaign needs news.
func (r *Rack) Overcome(obstacle api.Finding) (wait bool, news *api.Tray) {
	switch next := r.next(isPlanned); {
	case Transient(obstacle.Reason):
		r.Await(obstacle)
		return true, nil
	case obstacle.Reason == api.DomainNotFormed:
		r.Message = obstacle.Message
		r.eachDue(func(t *api.Tray) { t.State, t.Finding = api.TrayNotRun, obstacle })
	case next >= 0:
		r.Stop(obstacle)
		return false, &r.Trays[next] // a tripped breaker stops more than this rack
	}
	return false, nil
}

// glance is how long a rack waits for one clique while it has others to try.
const glance = 10 * time.Second

// Yield lets another clique have the next turn, if there is one, and returns
// until when to wait for this one.
func (r *Rack) Yield(now time.Time) time.Time {
	other := r.next(func(t api.Tray) bool { return isPlanned(t) && t.Clique != r.Clique })
	if other < 0 {
		return r.Until
	}
	r.Next = other
	return slices.MinFunc([]time.Time{r.Until, now.Add(glance)}, time.Time.Compare)
}

// Settling reports whether some of these nodes have been rebooted and all are
// back, so that their window should outlast their start-up faults.
func (r *Rack) Settling(nodes []string) bool {
	trays := seq.Filter(r.Trays, func(t api.Tray) bool { return slices.Contains(nodes, t.Node) })
	return slices.ContainsFunc(trays, func(t api.Tray) bool { return t.Rebooted }) && !slices.ContainsFunc(trays, func(t api.Tray) bool { return t.Down })
}

// Grave reports whether news of a tray could change the campaign's orders.
func Grave(t api.Tray) bool {
	return suspect(t) || t.Finding.Reason == api.BMCAuth || t.Finding.Reason == api.BreakerTripped
}
