package activities

import (
	"context"
	"maps"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/judge"
)

// concurrentBMCs is how many BMCs are read at once.
const concurrentBMCs = 32

// PlanAll plans a run on each node of the inventory, from one reading of the
// cluster. If that cannot be had, every plan says so.
func (s *Site) PlanAll(ctx context.Context) []api.Plan {
	v, unread := s.lookAtAll(ctx, "")
	if v.inventory == nil {
		return []api.Plan{s.failedPlan("", unread)}
	}
	names := v.inventoryNodes()
	plans := make([]api.Plan, len(names))
	var group errgroup.Group
	group.SetLimit(concurrentBMCs)
	for i, name := range names {
		group.Go(func() error {
			brief, err := Brief{}, unread
			if err == nil {
				brief, err = s.briefFrom(ctx, v, Intent{Request: api.NodeRequest{Node: name}})
			}
			if plans[i] = brief.Plan; err != nil {
				plans[i] = s.failedPlan(name, err)
			}
			return nil
		})
	}
	_ = group.Wait() // each error is in its plan
	return plans
}

func (s *Site) lookAtAll(ctx context.Context, clusterUID string) (view, error) {
	v, err := s.look(ctx, clusterUID, "", func() (judge.Survey, error) { return s.cluster.SurveyAll(ctx) })
	err = s.vet(ctx, Intent{}.uses(), &v, err)
	return v, err
}

// inventoryNodes lists the inventory in its own order, by the cluster's names
// where it has them: an inventory may give a short name for a long one.
func (v view) inventoryNodes() (names []string) {
	known := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(v.Nodes)) {
		if entry, ok := v.inventory.Lookup(name); ok && (known[entry.Node] == "" || name == entry.Node) {
			known[entry.Node] = name
		}
	}
	for _, entry := range v.inventory.Entries() {
		if name, ok := known[entry.Node]; ok {
			names = append(names, name)
		} else {
			names = append(names, entry.Node)
		}
	}
	return names
}
