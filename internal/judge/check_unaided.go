package judge

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/kube"
	"github.com/rejoin/rejoin/internal/seq"
)

// unaided fails a recovery that a person or a remediator had a hand in, even
// if the end state is right. A write names its author, and a deletion does
// not, so each has rules of its own, in the files beside this one.
func unaided() check {
	return check{
		name: "unaided", since: 1, reason: api.InterventionSeen, voids: true,
		follow: func(l *Ledger, s scene, _ Observation) {
			l.followWrites(s)
			l.followDeletions(s)
		},
		absorb: (*Ledger).absorbChanges,
		notes: func(l Ledger) string {
			return fmt.Sprint(len(l.Writes), len(l.Unexplained), len(l.Taints), seq.Map(l.Deletions, Deletion.key), l.Dropped > 0)
		},
		decide: func(l Ledger, _ api.Reset) result {
			switch steps := l.interventions(); {
			case len(steps) > 0:
				return broken("the node was not left to recover unaided: %s", strings.Join(seq.Map(steps, describeIntervention), "; "))
			case l.Dropped > 0:
				return unproven("more pods were deleted than a run can keep account of, and %d of those deletions may have been a person's", l.Dropped)
			case !l.Decided():
				return unproven(notReached)
			}
			return proved("no manual step was seen in the %s from the baseline to the verdict", l.SeenAt.Sub(l.Baseline.At).Round(time.Second))
		},
	}
}

// changeLog is the part of a ledger that says who changed what.
type changeLog struct {
	Traces      []Fingerprint      `json:"traces,omitempty"`
	Signatures  []Fingerprint      `json:"signatures,omitempty"`
	Taints      []kube.Taint       `json:"taints,omitempty"` // new ones, other than Kubernetes' own
	Pods        []TrackedPod       `json:"pods,omitempty"`
	Deletions   []Deletion         `json:"deletions,omitempty"`
	Dropped     int                `json:"dropped,omitempty"`   // suspect deletions that there was no room for
	RebuiltAt   time.Time          `json:"rebuilt_at,omitzero"` // when the original domain began to go
	Writes      []api.Intervention `json:"writes,omitempty"`
	Unexplained []string           `json:"unexplained,omitempty"`

	Selected []string `json:"selected,omitempty"` // the node's labels that pods are placed by
	Paused   []string `json:"paused,omitempty"`   // those that the MIG manager has yet to put back
	// NodeUID is that of the Node that was last seen to register anew, at RegisteredAt.
	NodeUID      string    `json:"node_uid,omitempty"`
	RegisteredAt time.Time `json:"registered_at,omitzero"`

	// elsewhere would make a history many times larger. A worker that lacks it
	// has had a gap, in which a deletion proves nothing anyway.
	elsewhere []TrackedPod
}

func (l *Ledger) absorbChanges(other Ledger) {
	l.Unexplained, l.Dropped = seq.AppendNew(l.Unexplained, other.Unexplained...), max(l.Dropped, other.Dropped)
	if l.RebuiltAt.IsZero() {
		l.RebuiltAt = other.RebuiltAt
	}
	for _, write := range other.Writes {
		l.noteWrite(write)
	}
	for _, deletion := range other.Deletions {
		if !l.noteDeletion(deletion) {
			l.Dropped = max(l.Dropped, 1)
		}
	}
}

// interventions lists the manual steps, oldest first.
func (l Ledger) interventions() []api.Intervention {
	deleted, _ := l.deletions()
	all := append(append([]api.Intervention{}, l.Writes...), deleted...)
	slices.SortStableFunc(all, func(a, b api.Intervention) int { return a.At.Compare(b.At.Time) })
	return all
}

func describeIntervention(i api.Intervention) string {
	return fmt.Sprintf("%s: %s, by %s", i.Object, i.What, i.Manager)
}

// unexplained lists what may have been a controller's doing.
func (l Ledger) unexplained() []string {
	_, doubtful := l.deletions()
	return slices.Concat(l.Unexplained, doubtful)
}
