package activities

import (
	"bytes"
	"context"
	"time"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/footprint"
	"github.com/rejoin/rejoin/internal/judge"
	"github.com/rejoin/rejoin/internal/render"
)

// cleanUpTimeout bounds the wait for a probe to go.
const cleanUpTimeout = 3 * time.Minute

// Departure is a run that has its verdict, or will get none.
type Departure struct {
	Holder     api.Holder `json:"holder"`
	ClusterUID string     `json:"cluster_uid"`
	// Node is empty for a rack, which reboots nothing itself.
	Node string `json:"node,omitempty"`
	// Borrowed is true for a tray, whose rack removes what it lent.
	Borrowed bool `json:"borrowed,omitempty"`
}

// Aftermath is the state that a run leaves the cluster in.
type Aftermath struct {
	Leftovers []string `json:"leftovers,omitempty"`
	// Recorded is the run's reboot, if the record has one. The workflow may not
	// know of it, after a Reset or a cancellation.
	Recorded *Receipt `json:"recorded,omitempty"`
}

// CleanUp removes all that the run has made but its reboot record. What it
// cannot remove it reports, and `rejoin clean` finishes.
func (a *Activities) CleanUp(ctx context.Context, d Departure) (after Aftermath, _ error) {
	a.trackers.end(ctx)
	bounded, cancel := context.WithTimeout(ctx, cleanUpTimeout)
	defer cancel()
	var last error
	err := a.site.inCluster(bounded, d.ClusterUID, func() error {
		last = a.site.leave(bounded, d, &after)
		return last
	})
	if findings := Findings(err); findings != nil {
		after.Leftovers = []string{"the run's probe and lock may remain: " + judge.Lead(findings).Message}
	} else if err != nil && last != nil {
		after.Leftovers = []string{last.Error()}
	} else if err != nil {
		after.Leftovers = []string{"the run's probe and lock may remain: " + err.Error()}
	}
	return after, ctx.Err()
}

func (s *Site) leave(ctx context.Context, d Departure, after *Aftermath) error {
	if d.Node != "" {
		err := s.writer.Amend(ctx, d.Node, d.Holder, func(r *footprint.Reboot) {
			r.Closed, after.Recorded = true, &Receipt{At: r.At, Reset: r.Reset}
		})
		if err != nil {
			return err
		}
	}
	if d.Borrowed {
		return nil
	}
	return s.writer.Vacate(ctx, d.Holder)
}

// SaveReport keeps a report in the worker's state folder, where it outlives
// Temporal's retention.
func (a *Activities) SaveReport(_ context.Context, report api.Report) error {
	var text bytes.Buffer
	if err := (render.Printer{W: &text, Format: render.JSON}).Report(report); err != nil {
		return err
	}
	return a.site.state.SaveReport(report.RunID, text.Bytes())
}
