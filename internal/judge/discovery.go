package judge

import (
	"strconv"
	"time"

	"github.com/rejoin/rejoin/internal/kube"
)

// Uptime is feature discovery's container, and since when it has been seen running.
type Uptime struct {
	Container Fingerprint `json:"container"`
	Since     time.Time   `json:"since"`
	// Stamp reads older than the container, and is this boot's all the same: the
	// node's clock was set back between the two, as NTP may do soon after a boot.
	Stamp string `json:"stamp,omitempty"`

	undated bool // there is such a stamp, and no Lease has dated it to this boot
}

func (l *Ledger) followDiscovery(o Observation) {
	_, c, _ := kube.FeatureDiscovery.On(o.Pods)
	if id := fingerprint(c.ID); c.Running && id != l.Discovery.Container {
		l.Discovery = Uptime{Container: id, Since: l.when(o, dates{onNode: c.StartedAt}).Latest}
	}
	s := l.sceneOf(o)
	stamp, stamped, isNew := s.stamp()
	l.Discovery.undated = l.Confirmed() && isNew && s.runsAnew(c) && stamped.Before(c.StartedAt.Truncate(time.Second)) && stamp != l.Discovery.Stamp
	if lease := o.Heartbeats[s.Node]; l.Discovery.undated && lease.WrittenAt.After(s.bootedAt.Earliest) {
		at, setBack := stamped.Add(-lease.Offset()), c.StartedAt.Add(-lease.Offset()).After(l.Discovery.Since.Add(2*stampError))
		if setBack && at.After(latest(l.RequestedAt, s.bootedAt.Earliest.Add(-2*stampError))) && !o.inFuture(at) {
			l.Discovery.Stamp, l.Discovery.undated = stamp, false
		}
	}
}

// stamp is feature discovery's label, and the time that it gives on the node's clock.
func (s scene) stamp() (label string, at time.Time, isNew bool) {
	label = s.node.Labels[kube.StampLabel]
	seconds, err := strconv.ParseInt(label, 10, 64)
	return label, time.Unix(seconds, 0), err == nil && s.isNew(label)
}

// clockWanted asks for the node's Lease, now and then, while a stamp is undated.
func (l Ledger) clockWanted(now time.Time) ([]string, time.Time) {
	if !l.Discovery.undated || l.Decided() {
		return nil, time.Time{}
	}
	return []string{l.Baseline.Node}, now.Truncate(5 * time.Second)
}
