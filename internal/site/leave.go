package site

import (
	"context"
	"time"

	"github.com/rejoin/rejoin/internal/finding"
	"github.com/rejoin/rejoin/internal/gate"
	"github.com/rejoin/rejoin/internal/step"
)

// leaveTimeout bounds the wait for a probe to go.
const leaveTimeout = 3 * time.Minute

// Leave removes all that a run has made but its reboot record. What it cannot
// remove it reports, and `rejoin clean` finishes.
func (s *Site) Leave(ctx context.Context, d step.Departure) (remains step.Remains) {
	ctx, cancel := context.WithTimeout(ctx, leaveTimeout)
	defer cancel()
	var last error
	switch err := s.InCluster(ctx, d.ClusterUID, func() error {
		last = s.leave(ctx, d, &remains)
		return last
	}); {
	case err == nil:
	case finding.Of(err) == nil && last != nil:
		remains.Leftovers = []string{last.Error()} // the time ran out, and this says on what
	default:
		remains.Leftovers = []string{"the run's probe and lock may remain: " + err.Error()}
	}
	return remains
}

func (s *Site) leave(ctx context.Context, d step.Departure, remains *step.Remains) (err error) {
	if d.Node != "" {
		err = s.Writer.Amend(ctx, d.Node, d.Holder, func(r *gate.Reboot) {
			r.Closed, remains.Recorded = true, &step.Receipt{At: r.At, Reset: r.Reset}
		})
	}
	if err != nil || d.Borrowed {
		return err
	}
	return s.Writer.Vacate(ctx, d.Holder)
}
