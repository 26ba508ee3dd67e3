package cluster

import (
	"cmp"
	"context"
	"fmt"

	"github.com/pelletier/go-toml/v2"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rejoin/rejoin/internal/kube"
	"github.com/rejoin/rejoin/internal/maintenance"
)

// Remediators looks for all that may act on a node that looks broken. What it
// cannot read, it reports as unknown. If that hides the breaker or a repair,
// and another try may show it, there is an error as well.
func (c *Client) Remediators(ctx context.Context) (r maintenance.Remediators, passing error) {
	r = maintenance.Remediators{Unread: map[maintenance.Product]string{}}
	unread := func(err error, products ...maintenance.Product) {
		for i := 0; err != nil && i < len(products); i++ {
			r.Unread[products[i]] = err.Error()
		}
	}
	apps := c.Typed.AppsV1()
	deployments, err := sourceOf(apps.Deployments(metav1.NamespaceAll), func(o *appsv1.Deployment) maintenance.Program {
		return program(kube.KindDeployment, o, o.Spec.Template.Spec)
	}).all(ctx)
	unread(err, maintenance.NVSentinel, maintenance.Autoscaler, maintenance.Karpenter)
	passing = unlessForbidden(err)
	sets, err := sourceOf(apps.DaemonSets(metav1.NamespaceAll), func(o *appsv1.DaemonSet) maintenance.Program {
		return program(kube.KindDaemonSet, o, o.Spec.Template.Spec)
	}).all(ctx)
	unread(err, maintenance.Kured)
	for _, p := range append(deployments, sets...) {
		if p.Product() != "" {
			r.Programs = append(r.Programs, p)
		}
	}
	checks, err := c.served(ctx, "remediation.medik8s.io", "nodehealthchecks")
	unread(err, maintenance.Medik8s)
	r.HealthChecks = len(checks)

	if p, found := r.Find(maintenance.NVSentinel); found {
		r.Sentinel.Breaker, passing = c.Breaker(ctx, r.BreakerSite())
		if r.Sentinel.RuleSets, err = c.ruleSets(ctx, p.Namespace); err != nil {
			r.Sentinel.RulesUnread = err.Error()
		}
	}
	r.Repairs, err = c.Repairs(ctx)
	unread(err, "NVSentinel's janitor")
	return r, cmp.Or(passing, unlessForbidden(err))
}

func unlessForbidden(err error) error {
	if apierrors.IsForbidden(err) {
		return nil
	}
	return err
}

func program(kind string, object metav1.Object, pod corev1.PodSpec) maintenance.Program {
	return maintenance.Program{
		Controller: kube.Controller{Meta: meta(kind, object), Containers: convertContainers(pod.Containers, nil)},
		App:        object.GetLabels()["app.kubernetes.io/name"],
	}
}

// Breaker reads NVSentinel's circuit breaker afresh, under either of its names.
// If it is unread and another try may show it, there is an error as well.
func (c *Client) Breaker(ctx context.Context, at maintenance.BreakerSite) (_ maintenance.Breaker, passing error) {
	if at.Namespace == "" {
		return maintenance.Breaker{}, nil
	}
	for _, name := range []string{"circuit-breaker", "fault-quarantine-circuit-breaker"} {
		switch data, err := c.configMap(ctx, at.Namespace, name); {
		case err == nil:
			return maintenance.Breaker{Status: data["status"]}, nil
		case !apierrors.IsNotFound(err):
			return maintenance.Breaker{Unread: err.Error()}, unlessForbidden(err)
		}
	}
	return maintenance.Breaker{}, nil
}

func (c *Client) configMap(ctx context.Context, namespace, name string) (map[string]string, error) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	object, err := c.Typed.CoreV1().ConfigMaps(namespace).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	return object.Data, nil
}

func (c *Client) ruleSets(ctx context.Context, namespace string) (all []maintenance.RuleSet, err error) {
	data, err := c.configMap(ctx, namespace, "fault-quarantine")
	if err != nil {
		return nil, err
	}
	var config struct {
		RuleSets []struct {
			Name    string
			Enabled *bool
			Match   struct {
				All []struct{ Kind, Expression string }
			}
		} `toml:"rule-sets"`
	}
	if err := toml.Unmarshal([]byte(data["config.toml"]), &config); err != nil {
		return nil, fmt.Errorf("config.toml in the ConfigMap %s/fault-quarantine: %w", namespace, err)
	}
	if len(config.RuleSets) == 0 {
		return nil, fmt.Errorf("the ConfigMap %s/fault-quarantine shows no rule set", namespace)
	}
	for _, set := range config.RuleSets {
		if set.Enabled != nil && !*set.Enabled {
			continue
		}
		read := maintenance.RuleSet{Name: set.Name}
		for _, rule := range set.Match.All {
			if rule.Kind == "Node" {
				read.NodeRules = append(read.NodeRules, rule.Expression)
			}
		}
		all = append(all, read)
	}
	return all, nil
}
