package site

import (
	"context"
	"errors"
	"time"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/bmc"
	"github.com/rejoin/rejoin/internal/cluster"
	"github.com/rejoin/rejoin/internal/finding"
)

// Patience is how long a step waits for an API server that has gone away.
const Patience = 30 * time.Second

// Explain turns any error into findings that name its own cause.
func (s *Site) Explain(err error) []api.Finding {
	if findings := finding.Of(err); findings != nil {
		return findings
	}
	if passing, ok := errors.AsType[finding.Passing](err); ok {
		return []api.Finding{api.Finding(passing)}
	}
	if refusal, ok := errors.AsType[*bmc.Error](err); ok {
		return finding.One(api.Reason(refusal.Kind), refusal.Fix, "%s", refusal.Message)
	}
	if f, ok := s.Cluster.Explain(err); ok {
		return []api.Finding{f}
	}
	return []api.Finding{finding.Unexpected(err)}
}

// Patiently repeats a step while it fails, and then stops the run. Temporal's
// retries are for a worker that died: they have no deadline, since it may stay
// dead for a day.
func (s *Site) Patiently(ctx context.Context, step func() error) error {
	var began time.Time
	for pause := 200 * time.Millisecond; ; pause = min(2*pause, 3*time.Second) {
		err := step()
		if began.IsZero() {
			began = time.Now() // at the first failure, however long the step took
		}
		switch {
		case err == nil || finding.Of(err) != nil:
			return err
		case ctx.Err() != nil:
			return ctx.Err()
		case cluster.Refused(err) || time.Since(began) > Patience:
			return finding.Stop(s.Explain(err)...)
		}
		if err := Sleep(ctx, pause); err != nil {
			return err
		}
	}
}

// InCluster is [Site.Patiently], in the cluster that a run is bound to and no other.
func (s *Site) InCluster(ctx context.Context, uid string, step func() error) error {
	return s.Patiently(ctx, func() error {
		if _, err := s.RequireCluster(ctx, uid); err != nil {
			return err
		}
		return step()
	})
}

// RequireCluster stops a run if the site's cluster is another than uid, unless that is empty.
func (s *Site) RequireCluster(ctx context.Context, uid string) (api.Cluster, error) {
	identity, err := s.Cluster.Identity(ctx)
	if err == nil && uid != "" && identity.UID != uid {
		err = finding.Stopf(api.WrongCluster, "use the kubeconfig and context that the run was started with",
			"the run belongs to the cluster %s, and %s is the cluster %s", uid, identity.Server, identity.UID)
	}
	return identity, err
}

// Sleep returns early, with its error, if ctx ends.
func Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}
