package activities

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"

	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/client"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/bmc"
	"github.com/rejoin/rejoin/internal/cluster"
	"github.com/rejoin/rejoin/internal/config"
	"github.com/rejoin/rejoin/internal/footprint"
	"github.com/rejoin/rejoin/internal/hostqual"
	"github.com/rejoin/rejoin/internal/inventory"
	"github.com/rejoin/rejoin/internal/judge"
	"github.com/rejoin/rejoin/internal/state"
)

// Site is all that a worker's own configuration gives it: a cluster, an
// inventory and the way to its BMCs. None of it ever comes from workflow input.
type Site struct {
	config  *config.Config
	cluster *cluster.Client
	writer  *footprint.Writer
	bmc     *bmc.Driver

	// These stay unset for a command that only plans.
	temporal   client.Client
	state      *state.Dir
	searchable bool

	mu        sync.Mutex
	nodes     *inventory.Inventory
	nodesFile os.FileInfo
}

// NewSite checks a configuration's files. It sends no request.
func NewSite(cfg *config.Config) (*Site, error) {
	kube, err := cluster.Connect(cfg.Kubeconfig, cfg.Context)
	if err != nil {
		return nil, err
	}
	driver, err := bmc.New(cfg)
	if err != nil {
		return nil, err
	}
	if err := checkMarks(cfg); err != nil {
		return nil, err
	}
	if cfg.HostContract.IsSet() {
		if err := hostqual.CheckInputs(hostqual.Inputs(cfg.HostContract)); err != nil {
			return nil, fmt.Errorf("host_contract: %w", err)
		}
	}
	return &Site{config: cfg, cluster: kube, writer: footprint.New(kube.Typed, kube.Dynamic), bmc: driver}, nil
}

// Join tells the site which Temporal its runs are on, and where to keep their
// reports. Searchable says whether the namespace has our search attributes.
func (s *Site) Join(temporal client.Client, reports *state.Dir, searchable bool) {
	s.temporal, s.state, s.searchable = temporal, reports, searchable
}

// Inventory reads the inventory again whenever the file has changed, so that a
// corrected row needs no restart.
func (s *Site) Inventory() (*inventory.Inventory, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	now, err := os.Stat(s.config.Inventory)
	if was := s.nodesFile; err == nil && was != nil && os.SameFile(was, now) && was.ModTime().Equal(now.ModTime()) && was.Size() == now.Size() {
		return s.nodes, nil
	}
	nodes, err := inventory.Load(s.config.Inventory)
	if err == nil {
		s.nodes, s.nodesFile = nodes, now
	}
	return nodes, err
}

// inventory is Inventory for a step of a run.
func (s *Site) inventory() (*inventory.Inventory, error) {
	nodes, err := s.Inventory()
	if err != nil {
		return nil, stopf(api.InvalidRequest, "correct the worker's inventory", "%v", err)
	}
	return nodes, nil
}

// RequireCluster stops with wrong_cluster if the site's cluster is another
// than uid. A cluster that cannot be reached may yet be the right one.
func (s *Site) RequireCluster(ctx context.Context, uid string) []api.Finding {
	_, err := s.requireCluster(ctx, uid)
	return Findings(err)
}

// Ready returns an error unless the cluster answers.
func (s *Site) Ready(ctx context.Context) error {
	_, err := s.cluster.Identity(ctx)
	return err
}

// Explain turns any error of the site's into findings.
func (s *Site) Explain(err error) []api.Finding {
	if findings := Findings(err); findings != nil {
		return findings
	}
	if refusal, ok := errors.AsType[*bmc.Error](err); ok {
		return []api.Finding{{Reason: api.Reason(refusal.Kind), Message: refusal.Message, Fix: refusal.Fix}}
	}
	return []api.Finding{s.cluster.Explain(err)}
}

// Leftovers lists what dead runs have left in the cluster.
func (s *Site) Leftovers(ctx context.Context) ([]footprint.Leftover, error) {
	return s.writer.Leftovers(ctx, s.dead(ctx))
}

// dead tells whether a holder's workflow is known to be closed. One that this
// Temporal has never heard of may be alive on another.
func (s *Site) dead(ctx context.Context) func(api.Holder) bool {
	return func(holder api.Holder) bool {
		if s.temporal == nil || holder.Workflow == "" {
			return false
		}
		current, err := s.temporal.DescribeWorkflowExecution(ctx, holder.Workflow, "")
		if err != nil {
			return false
		}
		if info := current.GetWorkflowExecutionInfo(); info.GetFirstRunId() == holder.Token {
			return info.GetStatus() != enumspb.WORKFLOW_EXECUTION_STATUS_RUNNING
		}
		// Its ID has been used again since, which it could be only once closed.
		_, err = s.temporal.DescribeWorkflowExecution(ctx, holder.Workflow, holder.Token)
		return err == nil
	}
}

func (s *Site) rules() judge.Rules {
	return judge.Rules{OwnNode: s.config.NodeName, HostDigest: s.config.HostContract.Digest}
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
		Settle:                 api.Duration(cfg.Settle),
		SlowAfter:              api.Duration(cfg.SlowAfter),
	}
}
