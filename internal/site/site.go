// Package site is all that a worker's own configuration gives it: a cluster,
// an inventory, the way to its BMCs and, once joined, its Temporal. None of
// that ever comes from workflow input.
package site

import (
	"context"
	"fmt"
	"time"

	"go.temporal.io/sdk/client"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/bmc"
	"github.com/rejoin/rejoin/internal/cluster"
	"github.com/rejoin/rejoin/internal/config"
	"github.com/rejoin/rejoin/internal/finding"
	"github.com/rejoin/rejoin/internal/footprint"
	"github.com/rejoin/rejoin/internal/gate"
	"github.com/rejoin/rejoin/internal/hostqual"
	"github.com/rejoin/rejoin/internal/inventory"
	"github.com/rejoin/rejoin/internal/kube"
	"github.com/rejoin/rejoin/internal/maintenance"
	"github.com/rejoin/rejoin/internal/seq"
	"github.com/rejoin/rejoin/internal/state"
	"github.com/rejoin/rejoin/internal/textfile"
)

// Site is one configuration, opened.
type Site struct {
	Config  *config.Config
	Cluster *cluster.Client
	Writer  *footprint.Writer
	BMC     *bmc.Driver

	// These stay unset for a command that only plans. HasAttributes asks
	// whether the namespace has our search attributes.
	Temporal      client.Client
	State         *state.Dir
	HasAttributes func(context.Context) bool
	// ListsNodes asks whether it also has the one that takes many nodes.
	ListsNodes func(context.Context) bool

	heartbeats heartbeats
	nodes      textfile.Cache[*inventory.Inventory]
}

// Open checks a configuration's files. It sends no request.
func Open(cfg *config.Config) (*Site, error) {
	reader, err := cluster.Connect(cfg.Kubeconfig, cfg.Context)
	if err != nil {
		return nil, err
	}
	driver, err := bmc.New(cfg)
	if err != nil {
		return nil, err
	}
	if mark, found := seq.First(Marks(cfg), maintenance.Mark.Reserved); found {
		return nil, fmt.Errorf("maintenance.%ss cannot set %s: a run's verdict or clean-up depends on it", mark.Kind, mark.Key)
	}
	if cfg.HostContract.IsSet() {
		if err := hostqual.CheckInputs(hostqual.Inputs(cfg.HostContract)); err != nil {
			return nil, fmt.Errorf("host_contract: %w", err)
		}
	}
	return &Site{Config: cfg, Cluster: reader, Writer: footprint.New(reader.Typed, reader.Dynamic), BMC: driver}, nil
}

// Searchable reports whether a run that is planned now may set search attributes.
func (s *Site) Searchable(ctx context.Context) bool {
	return s.HasAttributes != nil && s.HasAttributes(ctx)
}

// Inventory reads the inventory again whenever the file has changed, so that a
// corrected row needs no restart. Its error stops a run.
func (s *Site) Inventory() (*inventory.Inventory, error) {
	nodes, err := s.nodes.Load(s.Config.Inventory, inventory.Load)
	if err != nil {
		return nil, finding.Stopf(api.InvalidRequest, "correct the worker's inventory", "%v", err)
	}
	return nodes, nil
}

// InventoryFor lets a rack, unlike any other holder, wait until the inventory can be read again.
func (s *Site) InventoryFor(holder api.Holder) (*inventory.Inventory, error) {
	nodes, err := s.Inventory()
	if err != nil && holder.Rack != "" {
		return nil, finding.Stopf(api.InventoryUnreadable, "correct the worker's inventory", "%v", err)
	}
	return nodes, err
}

// Identify has a BMC prove that it controls a node, or says why it cannot.
func (s *Site) Identify(ctx context.Context, m bmc.Machine) (*bmc.System, api.BMC, []api.Finding) {
	system, err := s.BMC.Identify(ctx, m)
	if err != nil {
		return nil, api.BMC{}, s.Explain(err)
	}
	return system, api.BMC{
		Method: system.Method, Address: system.Address, System: system.ID, UUID: system.UUID, Serial: system.Serial, Proof: system.Proof,
		ResetType: system.ResetType, ResetTypeChecked: system.ResetTypeChecked, Insecure: system.Insecure,
	}, nil
}

// Task asks a node's BMC how a reset goes on. It needs nothing of the cluster.
func (s *Site) Task(ctx context.Context, node, path string) (bmc.Task, error) {
	nodes, err := s.Inventory()
	if err != nil {
		return bmc.Task{}, err
	}
	entry, listed := nodes.Lookup(node)
	if !listed {
		return bmc.Task{}, fmt.Errorf("%s has left the inventory", node)
	}
	return s.BMC.Task(ctx, bmc.Machine{Entry: entry, Node: node, Trusted: true}, path)
}

// Reading begins what the guards are asked about: a survey, and what the site adds to it.
func (s *Site) Reading(ctx context.Context, survey kube.Survey, own api.Holder) gate.Reading {
	r := gate.Reading{Survey: survey, At: time.Now(), OwnNode: s.Config.NodeName, GPUResources: s.Config.GPUResources, Covered: map[string][]api.Holder{}}
	alive := map[api.Holder]bool{}
	for name, n := range survey.Nodes {
		for _, holder := range footprint.Holders(n) {
			if _, asked := alive[holder]; !asked {
				alive[holder] = holder.Token == own.Token || !s.Dead(ctx)(holder)
			}
			if alive[holder] {
				r.Covered[name] = append(r.Covered[name], holder)
			}
		}
	}
	return r
}

// Marks are those that a configuration gives every window.
func Marks(cfg *config.Config) []maintenance.Mark {
	return maintenance.MarksOf(cfg.Maintenance.Labels, cfg.Maintenance.Annotations)
}

// Timeouts are a configuration's, as a request states them.
func Timeouts(cfg *config.Config) api.Timeouts {
	t := cfg.Timeouts
	return api.Timeouts{
		DomainForms:            api.Duration(t.DomainForms),
		RebootConfirmed:        api.Duration(t.RebootConfirmed),
		NodeRegistered:         api.Duration(t.NodeRegistered),
		CliqueLabelRepublished: api.Duration(t.CliqueLabelRepublished),
		DaemonRescheduled:      api.Duration(t.DaemonRescheduled),
		DomainReady:            api.Duration(t.DomainReady),
		PeersConnected:         api.Duration(t.PeersConnected),
		Settle:                 api.Duration(cfg.Settle),
		SlowAfter:              api.Duration(cfg.SlowAfter),
	}
}
