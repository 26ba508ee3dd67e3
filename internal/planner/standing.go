package planner

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/campaign"
	"github.com/rejoin/rejoin/internal/finding"
	"github.com/rejoin/rejoin/internal/fleet"
	"github.com/rejoin/rejoin/internal/inventory"
	"github.com/rejoin/rejoin/internal/seq"
	"github.com/rejoin/rejoin/internal/site"
)

// lookAtMachines is a view with only what a node's state depends on. With no
// inventory, each clique is a rack.
func lookAtMachines(ctx context.Context, s *site.Site, clusterUID string) (v view, err error) {
	v.config, v.demands, v.At, v.inventory = s.Config, s.Demands(), time.Now(), new(inventory.Inventory)
	_, chosen := s.Config.Choice("inventory")
	if _, absent := os.Stat(s.Config.Inventory); chosen || !errors.Is(absent, fs.ErrNotExist) {
		if v.inventory, err = s.Inventory(); err != nil {
			return v, err
		}
	}
	if v.identity, err = s.RequireCluster(ctx, clusterUID); err != nil {
		return v, err
	}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() (err error) {
		v.Survey, err = s.Cluster.SurveyMachines(ctx)
		return err
	})
	group.Go(func() (err error) {
		v.histories, err = s.Histories(ctx, v.identity.UID)
		return err
	})
	err = group.Wait()
	return v, err
}

// States says what is certified, of the nodes that a request selects.
func States(ctx context.Context, s *site.Site, request api.FleetRequest) (fleet.Report, error) {
	v, err := lookAtMachines(ctx, s, "")
	if err != nil {
		return fleet.Report{}, err
	}
	return v.states(request)
}

func (v view) states(request api.FleetRequest) (fleet.Report, error) {
	f := floorOf(v.inventory, v.Nodes, v.histories)
	if f.listed == 0 {
		// With no inventory, deleting its Node must not take a failed tray off the page.
		f.names = append(f.names, seq.Filter(slices.Sorted(maps.Keys(v.histories)), func(name string) bool {
			_, exists := v.Nodes[name]
			return !exists && v.standing(name).State == fleet.Failed
		})...)
		for _, name := range f.names {
			f.rackOf[name] = f.clique(name)
		}
	}
	names, bystanders, err := f.choose(request)
	if _, unknown := f.resolve(request.Nodes); len(unknown) > 0 && len(v.histories[unknown[0]].Attempts) == 0 {
		err = finding.Stopf(api.InvalidRequest, "use the name that `kubectl get nodes` shows", "neither the cluster nor the inventory has %s", unknown[0])
	}
	if len(request.Nodes) == 0 {
		names = seq.Filter(names, func(name string) bool { return !f.outside(name) })
	}
	report := fleet.NewReport(f.racks(slices.Concat(names, bystanders), v.config.TraysPerRack), v.known, v.At, v.demands)
	report.Cluster = v.identity
	return report, err
}

// Assess is [campaign.Assess], on the cluster as it is now. A pass that was
// good enough for the plan does not run out in the course of the campaign.
func Assess(ctx context.Context, s *site.Site, result api.CampaignResult, retried *api.Campaign) ([]api.Tray, error) {
	v, err := lookAtMachines(ctx, s, result.Cluster.UID)
	if err != nil {
		return nil, err
	}
	v.demands.Oldest = time.Time{}
	return campaign.Assess(result.Racks, v.standing, retried), nil
}
