package activities

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/footprint"
	"github.com/rejoin/rejoin/internal/judge"
)

// CreateProbe makes the probe workload on the run's members.
func (a *Activities) CreateProbe(ctx context.Context, run Run) error {
	subject := run.Subject
	return a.site.inCluster(ctx, run.ClusterUID, func() error {
		survey, err := a.site.cluster.SurveyTray(ctx, subject.Node, subject.Clique, subject.Members)
		if err != nil {
			return err
		}
		return a.site.writer.CreateProbe(ctx, footprint.Probe{
			Domain: subject.Domain, Holder: run.Holder, Clique: subject.Clique, Members: subject.Members,
			Image: cmp.Or(a.site.config.Probe.Image, subject.Driver.Image), Tolerations: survey.ProbeTolerations(subject.Members),
		})
	})
}

// Forming is a run whose workload has until a deadline to be ready.
type Forming struct {
	Run      Run       `json:"run"`
	Deadline time.Time `json:"deadline"`
}

// AwaitWorkload returns once the workload is really ready: by the same rule
// that it will have to meet again after the reboot.
func (a *Activities) AwaitWorkload(ctx context.Context, in Forming) error {
	_, err := a.formed(ctx, in, false)
	return err
}

// CaptureBootID takes the baseline. From here on every change is accounted for.
func (a *Activities) CaptureBootID(ctx context.Context, in Forming) (judge.Ledger, error) {
	return a.formed(ctx, in, true)
}

func (a *Activities) formed(ctx context.Context, in Forming, capture bool) (judge.Ledger, error) {
	t, release := a.trackers.use(ctx, in.Run, nil)
	defer release()
	seen, err := t.await(ctx, in.Deadline, func(s sight) bool {
		return s.whole.Holds || time.Now().After(in.Deadline)
	})
	if err != nil {
		return judge.Ledger{}, err
	}
	if !seen.whole.Holds {
		return judge.Ledger{}, Stop(notWhole("no ready domain formed within "+in.Run.Subject.Timeouts.DomainForms.String(), seen.whole))
	}
	if capture {
		t.begin(seen.ledger)
	}
	return seen.ledger, nil
}

func notWhole(what string, f judge.Finding) api.Finding {
	finding := api.Finding{
		Reason:  api.DomainNotFormed,
		Message: strings.Join(append([]string{what + ": " + f.Evidence}, f.Events...), "; "),
		Fix:     cmp.Or(f.Command, "kubectl get computedomains -A"),
	}
	if f.Reason == api.NodeNotReady {
		finding.Reason = f.Reason
	}
	return finding
}
