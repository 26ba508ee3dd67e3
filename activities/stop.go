package activities

import (
	"context"
	"errors"
	"fmt"
	"time"

	"go.temporal.io/sdk/temporal"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/cluster"
	"github.com/rejoin/rejoin/internal/judge"
)

const stopped = "Stopped"

// Stop is the error with which a step ends its run. It is never retried.
func Stop(findings ...api.Finding) error {
	return temporal.NewApplicationErrorWithOptions(judge.Lead(findings).Message, stopped, temporal.ApplicationErrorOptions{
		NonRetryable: true,
		Details:      []any{findings},
		Category:     temporal.ApplicationErrorCategoryBenign, // the report tells of it, not the log
	})
}

// Findings returns what an error made by [Stop] carries, or else nil.
func Findings(err error) (findings []api.Finding) {
	if app, ok := errors.AsType[*temporal.ApplicationError](err); ok && app.Type() == stopped && app.Details(&findings) == nil {
		return findings
	}
	return nil
}

func stopf(reason api.Reason, fix, format string, args ...any) error {
	return Stop(api.Finding{Reason: reason, Message: fmt.Sprintf(format, args...), Fix: fix})
}

// stopIf returns nil if there is no finding.
func stopIf(findings []api.Finding) error {
	if len(findings) == 0 {
		return nil
	}
	return Stop(findings...)
}

// patience is how long a step waits for an API server that has gone away.
const patience = 30 * time.Second

// patiently repeats a step while the cluster fails it, and then stops the run.
// Temporal's retries are for a worker that died: they have no deadline, since
// it may stay dead for a day.
func (s *Site) patiently(ctx context.Context, step func() error) error {
	var began time.Time
	for pause := 200 * time.Millisecond; ; pause = min(2*pause, 3*time.Second) {
		err := step()
		if began.IsZero() {
			began = time.Now() // at the first failure, however long the step took
		}
		switch {
		case err == nil || Findings(err) != nil:
			return err
		case ctx.Err() != nil:
			return ctx.Err()
		case cluster.Refused(err) || time.Since(began) > patience:
			return Stop(s.cluster.Explain(err))
		}
		if err := sleep(ctx, pause); err != nil {
			return err
		}
	}
}

// inCluster is patiently, in the cluster that a run is bound to and no other.
func (s *Site) inCluster(ctx context.Context, uid string, step func() error) error {
	return s.patiently(ctx, func() error {
		if _, err := s.requireCluster(ctx, uid); err != nil {
			return err
		}
		return step()
	})
}

func (s *Site) requireCluster(ctx context.Context, uid string) (api.Cluster, error) {
	identity, err := s.cluster.Identity(ctx)
	if err == nil && uid != "" && identity.UID != uid {
		err = stopf(api.WrongCluster, "use the kubeconfig and context that the run was started with",
			"the run belongs to the cluster %s, and %s is the cluster %s", uid, identity.Server, identity.UID)
	}
	return identity, err
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}
