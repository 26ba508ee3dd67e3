package site

import (
	"context"
	"time"

	"github.com/rejoin/rejoin/internal/campaign"
	"github.com/rejoin/rejoin/internal/finding"
	"github.com/rejoin/rejoin/internal/step"
)

// Rebooted goes by the reboot record, which knows even if the tray's workflow does not.
func (s *Site) Rebooted(ctx context.Context, d step.Departure) (seen campaign.Rebooted, err error) {
	err = s.InCluster(ctx, d.ClusterUID, func() error {
		reboot, found, err := s.Writer.Recorded(ctx, d.Node, d.Holder)
		if err != nil || !found {
			return err
		}
		node, _, err := s.Cluster.Node(ctx, d.Node)
		seen = campaign.Rebooted{Rebooted: true, Down: !reboot.Over(node)}
		return err
	})
	return seen, err
}

// AwaitReturn is [Site.Rebooted], through an outage of any length. A node has
// its time to be back only once it can be seen.
func (s *Site) AwaitReturn(ctx context.Context, r step.Return) (campaign.Rebooted, error) {
	for visible := time.Now(); ; {
		seen, err := s.Rebooted(ctx, r.Departure)
		switch stop := finding.Of(err); {
		case stop != nil && campaign.Transient(finding.Lead(stop).Reason) && time.Now().Before(r.Until):
			visible = time.Now()
		case err != nil || !seen.Down || time.Since(visible) > time.Duration(r.Within):
			return seen, err
		}
		if err := Sleep(ctx, time.Second); err != nil {
			return seen, err
		}
	}
}
