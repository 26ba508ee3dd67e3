package cluster

import (
	"context"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Use is a set of the things that rejoin does in a cluster.
type Use uint

// The uses, each of which has its own permissions.
const (
	Rebooting  Use = 1 << iota // plan, lock and record a reboot
	Watching                   // follow a recovery
	Probing                    // make and remove the probe
	Adopting                   // follow the owners of an existing domain's pods
	Detecting                  // see what remediators are doing
	Marking                    // set the marks of a maintenance window
	Asking                     // run commands in the daemons, to prove their links
	Collecting                 // read the driver's logs, after a failure
	Trying                     // ask whether the probe's pods would be admitted
)

// Permission is one verb on one resource. With no Namespace it is cluster-wide,
// and with no Name it covers every object.
type Permission struct {
	Verb string
	schema.GroupResource
	Namespace, Name string
}

// Homes are the namespaces that rejoin writes to, and the one of the driver's pods.
type Homes struct{ Locks, Probe, Driver string }

// A need is a row of the table. Its last three fields are lists of words.
type need struct {
	use                     Use
	namespace               string
	verbs, resources, names string
}

// needs is what rejoin's roles grant, and a test holds the Helm chart's equal to
// it. With no grant, rejoin also tries to create its namespaces and to get custom owners.
func (h Homes) needs() []need {
	const everywhere = metav1.NamespaceAll
	return []need{
		{Rebooting, everywhere, "get", "namespaces", metav1.NamespaceSystem},
		{Rebooting, everywhere, "get list", "nodes", ""},
		{Rebooting, everywhere, "list", "pods daemonsets.apps deployments.apps poddisruptionbudgets.policy", ""},
		{Rebooting, everywhere, "list", "resourceclaims.resource.k8s.io computedomains.resource.nvidia.com", ""},
		{Rebooting, corev1.NamespaceNodeLease, "get", "leases.coordination.k8s.io", ""},
		{Rebooting, h.Locks, "get", "namespaces", h.Locks},
		{Rebooting, h.Locks, "get list create update delete", "leases.coordination.k8s.io", ""},

		{Watching, everywhere, "watch", "nodes pods daemonsets.apps deployments.apps", ""},
		{Watching, everywhere, "watch", "resourceclaims.resource.k8s.io computedomains.resource.nvidia.com", ""},
		{Watching, everywhere, "list watch", "events resourceclaimtemplates.resource.k8s.io resourceslices.resource.k8s.io", ""},
		{Watching, everywhere, "list watch", "computedomaincliques.resource.nvidia.com nodefeatures.nfd.k8s-sigs.io", ""},

		{Probing, h.Probe, "get", "namespaces", h.Probe},
		{Probing, h.Probe, "create delete", "daemonsets.apps", ""},
		{Probing, h.Probe, "get create delete", "computedomains.resource.nvidia.com", ""},
		{Probing, h.Probe, "delete", "pods", ""},

		{Trying, h.Probe, "create", "pods", ""}, // for a dry run; whoever may create a DaemonSet gains nothing by it
		{Trying, h.Probe, "list", "resourcequotas", ""},

		{Adopting, everywhere, "list watch", "replicasets.apps statefulsets.apps jobs.batch", ""},

		{Detecting, everywhere, "get", "configmaps", "fault-quarantine circuit-breaker fault-quarantine-circuit-breaker"},
		{Detecting, everywhere, "list", "rebootnodes.janitor.dgxc.nvidia.com terminatenodes.janitor.dgxc.nvidia.com gpuresets.janitor.dgxc.nvidia.com", ""},
		{Detecting, everywhere, "list", "externalremediationrequests.nvsentinel.dgxc.nvidia.com maintenancerequests.nvsentinel.dgxc.nvidia.com", ""},
		{Detecting, everywhere, "list", "nodehealthchecks.remediation.medik8s.io", ""},

		{Marking, everywhere, "patch", "nodes", ""},

		{Asking, h.Driver, "create get", "pods/exec", ""},
		{Collecting, h.Driver, "get", "pods/log", ""},
	}
}

// Permissions lists what some uses need, each permission once.
func (h Homes) Permissions(uses Use) (all []Permission) {
	for _, n := range h.needs() {
		for _, p := range n.permissions() {
			if n.use&uses != 0 && !slices.Contains(all, p) {
				all = append(all, p)
			}
		}
	}
	return all
}

func (n need) permissions() (all []Permission) {
	for _, resource := range strings.Fields(n.resources) {
		for _, name := range strings.Split(n.names, " ") {
			for _, verb := range strings.Fields(n.verbs) {
				all = append(all, Permission{verb, schema.ParseGroupResource(resource), n.namespace, name})
			}
		}
	}
	return all
}

// grantLife is how long a permission counts as held once the cluster has said
// so: long enough for a plan and the run, or the racks, that follow it.
const grantLife = time.Minute

// Denied asks the cluster which of some permissions this client lacks. It
// leaves out those on an optional API that the cluster does not serve.
func (c *Client) Denied(ctx context.Context, wanted []Permission) ([]Permission, error) {
	apis, err := c.Discover(ctx)
	if err != nil {
		return nil, err
	}
	everything := Permission{Verb: "*", GroupResource: schema.GroupResource{Group: "*", Resource: "*"}}
	if admin, err := c.may(ctx, everything); admin || err != nil {
		return nil, err
	}
	denied := make([]Permission, len(wanted))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(8)
	for i, p := range wanted {
		if p.GroupResource == cliqueResource.GroupResource() && !apis.Cliques || p.GroupResource == featureResource.GroupResource() && !apis.Features {
			continue
		}
		group.Go(func() error {
			allowed, err := c.may(ctx, p)
			if !allowed {
				denied[i] = p
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return slices.DeleteFunc(denied, func(p Permission) bool { return p == Permission{} }), nil
}

// Has reports whether the cluster says that this client has a permission that it can do without.
func (c *Client) Has(ctx context.Context, p Permission) bool {
	allowed, _ := c.may(ctx, p)
	return allowed
}

func (c *Client) may(ctx context.Context, p Permission) (bool, error) {
	c.mu.Lock()
	grantedAt := c.granted[p]
	c.mu.Unlock()
	if time.Since(grantedAt) < grantLife {
		return true, nil
	}
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	resource, subresource, _ := strings.Cut(p.Resource, "/")
	review, err := c.Typed.AuthorizationV1().SelfSubjectAccessReviews().Create(ctx, &authorizationv1.SelfSubjectAccessReview{
		Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: &authorizationv1.ResourceAttributes{
			Verb: p.Verb, Group: p.Group, Resource: resource, Subresource: subresource, Namespace: p.Namespace, Name: p.Name,
		}},
	}, metav1.CreateOptions{})
	if err != nil || !review.Status.Allowed {
		return false, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.granted == nil {
		c.granted = map[Permission]time.Time{}
	}
	c.granted[p] = time.Now()
	return true, nil
}

// CannotMake reports whether a namespace is known to be absent, and this client may not create it.
func (c *Client) CannotMake(ctx context.Context, namespace string) bool {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	if _, err := c.Typed.CoreV1().Namespaces().Get(ctx, namespace, metav1.GetOptions{}); !apierrors.IsNotFound(err) {
		return false
	}
	allowed, err := c.may(ctx, Permission{Verb: "create", GroupResource: corev1.Resource("namespaces")})
	return !allowed && err == nil
}

// User is the name that the cluster knows this client by, if it will say.
func (c *Client) User(ctx context.Context) string {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	review, err := c.Typed.AuthenticationV1().SelfSubjectReviews().Create(ctx, &authenticationv1.SelfSubjectReview{}, metav1.CreateOptions{})
	if err != nil {
		return ""
	}
	return review.Status.UserInfo.Username
}
