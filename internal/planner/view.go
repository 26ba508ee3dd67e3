// Package planner says what a run, a campaign or a window would do, and all that
// would stop it. It changes nothing.
//
// Each plan reads the site once, into a view, and is made from that alone. The
// objections are package gate's, and what becomes of a tray is package campaign's.
package planner

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/bmc"
	"github.com/rejoin/rejoin/internal/cluster"
	"github.com/rejoin/rejoin/internal/config"
	"github.com/rejoin/rejoin/internal/finding"
	"github.com/rejoin/rejoin/internal/fleet"
	"github.com/rejoin/rejoin/internal/footprint"
	"github.com/rejoin/rejoin/internal/gate"
	"github.com/rejoin/rejoin/internal/inventory"
	"github.com/rejoin/rejoin/internal/kube"
	"github.com/rejoin/rejoin/internal/seq"
	"github.com/rejoin/rejoin/internal/site"
	"github.com/rejoin/rejoin/internal/step"
)

// A view is one reading of all that plans are made from.
type view struct {
	gate.Reading // of what is the same for every node
	config       *config.Config
	identity     api.Cluster
	apis         cluster.APIs
	inventory    *inventory.Inventory
	locks        map[string]gate.Lock     // by clique; none of a holder that is dead
	reboots      map[string][]gate.Reboot // by clique
	uuids        map[string]int           // how many nodes report each
	owners       []kube.Ref               // of an adopted workload's pod, upwards

	histories map[string]fleet.History // of the nodes that a plan says are certified, or not
	demands   fleet.Demands

	// These are asked only where a plan needs them.
	mayNotMark func() []api.Finding
	mayExec    func(namespace string) bool
	identify   func(bmc.Machine) (api.BMC, []api.Finding)
	admit      func(footprint.Probe) footprint.Admission
}

// A scope is what a view has to take in.
type scope struct {
	survey     func() (kube.Survey, error)
	clusterUID string
	clique     string // empty for all
	holder     api.Holder
	// uses is all that will be done in the cluster. It is zero where a campaign has asked already.
	uses cluster.Use
	// unguarded is true where a rack has found no remediator.
	unguarded bool
}

// look names every right that is missing, even if the view could not be had for want of one.
func look(ctx context.Context, s *site.Site, in scope) (view, error) {
	v, err := read(ctx, s, in)
	if in.uses == 0 || err != nil && !apierrors.IsForbidden(err) {
		return v, err
	}
	if v.Forbidden = missingRights(ctx, s, in.uses); err != nil {
		return v, cmp.Or(finding.Stop(v.Forbidden...), err)
	}
	return v, nil
}

func lookAtAll(ctx context.Context, s *site.Site, clusterUID string, holder api.Holder) (view, error) {
	return look(ctx, s, scope{
		survey:     func() (kube.Survey, error) { return s.Cluster.SurveyAll(ctx) },
		clusterUID: clusterUID, holder: holder, uses: usesOf(step.Intent{}),
	})
}

func read(ctx context.Context, s *site.Site, in scope) (v view, err error) {
	v.config, v.demands, v.uuids = s.Config, s.Demands(), map[string]int{}
	v.mayNotMark = sync.OnceValue(func() []api.Finding { return mayNotMark(ctx, s) })
	var granted sync.Map
	v.mayExec = func(namespace string) bool {
		ask, _ := granted.LoadOrStore(namespace, sync.OnceValue(func() bool { return s.Cluster.MayExec(ctx, namespace) }))
		return ask.(func() bool)()
	}
	v.admit = admissions(ctx, s)
	v.identify = func(m bmc.Machine) (api.BMC, []api.Finding) {
		_, proof, refusal := s.Identify(ctx, m)
		return proof, refusal
	}
	if v.inventory, err = s.InventoryFor(in.holder); err != nil {
		return v, err
	}
	if v.identity, err = s.RequireCluster(ctx, in.clusterUID); err != nil {
		return v, err
	}
	if v.apis, err = s.Cluster.Discover(ctx); err != nil {
		return v, err
	}
	survey, err := in.survey()
	if err != nil {
		return v, err
	}
	v.Reading = s.Reading(ctx, survey, in.holder)
	for _, n := range v.Nodes {
		v.uuids[kube.NormalUUID(n.SystemUUID)]++
	}
	if !in.unguarded {
		if v.Remediators, err = s.Cluster.Remediators(ctx); err != nil {
			return v, err
		}
	}
	err = v.readRivals(ctx, s, in)
	return v, err
}

func (v *view) readRivals(ctx context.Context, s *site.Site, in scope) error {
	locks, err := s.Writer.Locks(ctx)
	if err != nil {
		return err
	}
	reboots, err := s.Writer.Reboots(ctx, in.clique)
	v.locks, v.reboots = map[string]gate.Lock{}, map[string][]gate.Reboot{}
	for _, lock := range locks {
		matters := (in.clique == "" || lock.Clique == in.clique) && lock.Holder != in.holder && !lock.Expired(v.At)
		if matters && !s.Dead(ctx)(lock.Holder) {
			v.locks[lock.Clique] = lock
		}
	}
	for _, reboot := range reboots {
		v.reboots[reboot.Clique] = append(v.reboots[reboot.Clique], reboot)
	}
	return err
}

func (v view) known(node string) (fleet.History, fleet.Machine) {
	entry, _ := v.inventory.Lookup(node)
	return v.histories[node], fleet.MachineOf(v.Survey, v.At, node, entry.Serial)
}

func (v view) standing(node string) fleet.Standing {
	history, machine := v.known(node)
	return history.Standing(machine, v.demands)
}

// certifiedBy is empty unless the node is certified and up.
func (v view) certifiedBy(node string) string {
	if s := v.standing(node); s.State == fleet.Certified && !s.Down {
		return s.By.RunID
	}
	return ""
}

// caseOf puts a run before the guards.
func (v view) caseOf(spec gate.Spec) *gate.Case {
	c := &gate.Case{Spec: spec, Reading: v.Reading}
	entry, listed := v.inventory.Lookup(spec.Subject.Node)
	c.Listed, c.OutsideNVLink = listed, entry.OutsideNVLink
	c.Lock, c.Reboots = v.locks[spec.Subject.Clique], v.reboots[spec.Subject.Clique]
	if len(spec.Protection.Marks) > 0 {
		c.Forbidden = slices.Concat(c.Forbidden, v.mayNotMark())
	}
	return c
}

// listedNames lists the inventory in its own order, by the cluster's names
// where it has them: an inventory may give a short name for a long one.
func listedNames(listed *inventory.Inventory, nodes map[string]kube.Node) []string {
	known := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(nodes)) {
		if entry, ok := listed.Lookup(name); ok && (known[entry.Node] == "" || name == entry.Node) {
			known[entry.Node] = name
		}
	}
	return seq.Map(listed.Entries(), func(entry inventory.Entry) string { return cmp.Or(known[entry.Node], entry.Node) })
}

// eachAtOnce visits the items side by side, for BMCs are slow.
func eachAtOnce[T any](items []T, visit func(int, T)) {
	var group errgroup.Group
	group.SetLimit(32)
	for i, item := range items {
		group.Go(func() error {
			visit(i, item)
			return nil
		})
	}
	_ = group.Wait() // none fails
}
