package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/cluster"
	"github.com/rejoin/rejoin/internal/config"
)

// A namedCluster is the one that a command was told of. It has no UID if there
// is none, or for one of the two errors.
type namedCluster struct {
	api.Cluster
	choice                config.Choice
	unusable, unreachable error
}

func (a *app) clusterChoice() (config.Choice, bool) {
	if choice, chosen := a.config.Choice("context", "kubeconfig"); chosen || os.Getenv("KUBECONFIG") == "" {
		return choice, chosen
	}
	return config.Choice{Origin: "KUBECONFIG", Layer: config.InVariable}, true
}

func (a *app) namedCluster(ctx context.Context) namedCluster {
	if a.named != nil {
		return *a.named
	}
	choice, chosen := a.clusterChoice()
	a.named = &namedCluster{choice: choice}
	if n := a.named; chosen {
		var reader *cluster.Client
		if reader, n.unusable = cluster.Connect(a.config.Kubeconfig, a.config.Context); n.unusable == nil {
			n.Cluster, n.unreachable = reader.Identity(ctx)
		}
	}
	return *a.named
}

// inWorkersCluster is asked of a plan's cluster too: the run is bound to that,
// and another worker of the queue may have made it.
func (a *app) inWorkersCluster(ctx context.Context, theirs api.Cluster) error {
	if theirs.UID == "" {
		return nil // it can start nothing
	}
	named := a.namedCluster(ctx)
	switch with := "the worker's cluster, " + clusterName(theirs); {
	case named.unusable != nil && (a.config.Context == "" || a.config.Context == theirs.Context):
		return a.uncompared(named.choice, with, named.unusable)
	case named.unusable != nil || named.unreachable != nil:
		return cannotCompare(named.choice, with, cmp.Or(named.unusable, named.unreachable))
	}
	return named.require(theirs, "the worker", "leave that out, or use the --state-dir or --temporal-address of a worker in that cluster")
}

// lookAtNamedCluster is for a run that exists, which an outage must keep nobody from following or stopping.
func (a *app) lookAtNamedCluster(ctx context.Context) (namedCluster, error) {
	named := a.namedCluster(ctx)
	if named.unusable != nil {
		return named, a.uncompared(named.choice, "the run's cluster", named.unusable)
	}
	if named.unreachable != nil {
		a.warnUncompared(named.choice, "the run's cluster", named.unreachable)
	}
	return named, nil
}

func (a *app) inRunsCluster(ctx context.Context, id string, theirs api.Cluster) error {
	if theirs.UID == "" {
		return nil
	}
	named, err := a.lookAtNamedCluster(ctx)
	return cmp.Or(err, named.require(theirs, "the run "+id, "name the run's cluster; for a run in the other, give each cluster its own --state-dir or task queue"))
}

// flaggedCluster is inRunsCluster for a command that is given its run's ID. That says
// more than a file or a variable does, so only a flag counts.
func (a *app) flaggedCluster(ctx context.Context, id string, theirs api.Cluster) error {
	if choice, _ := a.clusterChoice(); choice.Layer != config.InFlag {
		return nil
	}
	return a.inRunsCluster(ctx, id, theirs)
}

func (n namedCluster) require(theirs api.Cluster, who, fix string) error {
	if !differ(n.UID, theirs.UID) {
		return nil
	}
	return fmt.Errorf("%s names the cluster %s, and %s is in the cluster %s, so nothing was changed\nhint: %s",
		n.choice.Origin, clusterName(n.Cluster), who, clusterName(theirs), fix)
}

// differ is false where either cluster is unknown.
func differ(uid, other string) bool { return uid != "" && other != "" && uid != other }

func clusterName(c api.Cluster) string {
	switch {
	case c.Context != "":
		return fmt.Sprintf("%s (context %s, at %s)", c.UID, c.Context, c.Server)
	case c.Server != "":
		return fmt.Sprintf("%s (at %s)", c.UID, c.Server)
	}
	return c.UID
}
