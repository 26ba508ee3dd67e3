package site

import (
	"cmp"
	"context"

	corev1 "k8s.io/api/core/v1"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/cluster"
	"github.com/rejoin/rejoin/internal/config"
	"github.com/rejoin/rejoin/internal/finding"
	"github.com/rejoin/rejoin/internal/footprint"
	"github.com/rejoin/rejoin/internal/gate"
	"github.com/rejoin/rejoin/internal/kube"
	"github.com/rejoin/rejoin/internal/phrase"
)

// ProbeOf is a run's probe, as a configuration has it.
func ProbeOf(cfg *config.Config, spec gate.Spec, members []kube.Node) footprint.Probe {
	return footprint.Probe{
		Domain: spec.Subject.Domain, Holder: spec.Holder, Clique: spec.Subject.Clique, Members: members,
		Image: cmp.Or(cfg.Probe.Image, spec.Subject.Driver.Image), PullSecrets: cfg.Probe.ImagePullSecrets, User: cfg.Probe.RunAsUser,
	}
}

// TryProbe puts a probe to the cluster as a dry run, as far as this client may.
func (s *Site) TryProbe(ctx context.Context, p footprint.Probe) (footprint.Admission, error) {
	createPods := cluster.Permission{Verb: "create", GroupResource: corev1.Resource("pods"), Namespace: p.Domain.Namespace}
	return s.Writer.TryProbe(ctx, p, s.Cluster.Has(ctx, createPods))
}

// Refusal is what stops a run whose probe is not admitted.
func Refusal(a footprint.Admission) []api.Finding {
	if a.Refusal == "" {
		return nil
	}
	return finding.One(api.ProbeRefused, "have the namespace admit it, or set namespace to another; probe.image and probe.run_as_user change the pod, and racks that run at once share a quota",
		"the cluster refuses the probe in the namespace %s: %s", a.Probe.Domain.Namespace, phrase.ClipTo(a.Refusal, 1000))
}

// LockClique takes a lock, or stops the run if another has it. Each try asks for the lock anew.
func (s *Site) LockClique(ctx context.Context, clusterUID string, lock func() gate.Lock) error {
	return s.InCluster(ctx, clusterUID, func() error {
		want := lock()
		held, err := s.Writer.Acquire(ctx, want, s.Dead(ctx))
		if err == nil && held.Holder != want.Holder {
			return finding.Stop(held.Excludes())
		}
		return err
	})
}

// CheckDrained keeps a probe off members that have taken on work since the plan.
func (s *Site) CheckDrained(ctx context.Context, spec gate.Spec) error {
	return s.InCluster(ctx, spec.ClusterUID, func() error {
		survey, err := s.Cluster.SurveyMembers(ctx, spec.Subject, spec.Exemption)
		c := gate.Case{Spec: spec, Reading: s.Reading(ctx, survey, spec.Holder)}
		return cmp.Or(err, finding.Stop(c.Objections(gate.CliqueWaits|gate.NodeWaits)...))
	})
}

// CreateProbe tries the probe again first: its plan may have had no namespace to try it in.
func (s *Site) CreateProbe(ctx context.Context, spec gate.Spec) error {
	subject := spec.Subject
	return s.InCluster(ctx, spec.ClusterUID, func() error {
		survey, err := s.Cluster.SurveyTray(ctx, subject.Node, subject.Clique, subject.Members)
		if err != nil {
			return err
		}
		if err := s.Writer.EnsureNamespace(ctx, subject.Domain.Namespace); err != nil {
			return err
		}
		admission, err := s.TryProbe(ctx, ProbeOf(s.Config, spec, survey.Pick(subject.Members)))
		if err := cmp.Or(err, finding.Stop(Refusal(admission)...)); err != nil {
			return err
		}
		return s.Writer.CreateProbe(ctx, admission.Probe)
	})
}
