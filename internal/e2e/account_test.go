package e2e

import (
	"context"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rejoin/rejoin/internal/lab"
	"github.com/rejoin/rejoin/internal/lab/controlplane"
)

// By default, rejoin runs as the chart's ServiceAccount, with the chart's roles
// and nothing more. A request that the chart does not allow fails the suite.

// These stand in the rendered chart for each rack's own.
const anyProbeNamespace, anyDriverNamespace = "the-probe-namespace", "the-driver-namespace"

var installed struct {
	sync.Mutex
	manifest string
	tokens   map[*lab.Lab]string
}

// productAccess gives rejoin its identity at an address, whether direct or through a proxy.
func productAccess(t *testing.T, l *lab.Lab, at controlplane.Access) controlplane.Access {
	t.Helper()
	manifest := chartFor(t, leaseNamespace, leaseNamespace)
	installed.Lock()
	defer installed.Unlock()
	if installed.tokens[l] == "" {
		grant(t, l, manifest)
		installed.tokens[l] = tokenOf(t, l, "rejoin")
	}
	at.Token = installed.tokens[l]
	return at
}

// allowRack adds what the chart would with a rack's namespaces, and links.enabled.
func allowRack(t *testing.T, rack *lab.Rack) {
	t.Helper()
	grant(t, rack.Lab(), chartFor(t, rack.Namespace, rack.DriverNamespace))
}

func chartFor(t *testing.T, probeNamespace, driverNamespace string) string {
	t.Helper()
	installed.Lock()
	defer installed.Unlock()
	if installed.manifest == "" {
		installed.manifest, installed.tokens = renderChart(t, "--set", "links.enabled=true,probe.namespace="+anyProbeNamespace+",driver.namespace="+anyDriverNamespace), map[*lab.Lab]string{}
	}
	return strings.NewReplacer(anyProbeNamespace, probeNamespace, anyDriverNamespace, driverNamespace).Replace(installed.manifest)
}

// grant creates a manifest's namespaces, account and roles, and waits until they are in force.
func grant(t *testing.T, l *lab.Lab, manifest string) {
	t.Helper()
	core, rbac := l.As("helm").CoreV1(), l.As("helm").RbacV1()
	ensure(t, core.Namespaces().Create, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: workerNamespace}})
	ensure(t, core.Namespaces().Create, objectsOf[corev1.Namespace](t, manifest, "Namespace")...)
	account := objectsOf[corev1.ServiceAccount](t, manifest, "ServiceAccount")[0]
	ensure(t, core.ServiceAccounts(account.Namespace).Create, account)
	ensure(t, rbac.ClusterRoleBindings().Create, objectsOf[rbacv1.ClusterRoleBinding](t, manifest, "ClusterRoleBinding")...)
	for _, binding := range objectsOf[rbacv1.RoleBinding](t, manifest, "RoleBinding") {
		ensure(t, rbac.RoleBindings(binding.Namespace).Create, binding)
	}
	for _, role := range objectsOf[rbacv1.ClusterRole](t, manifest, "ClusterRole") {
		if ensure(t, rbac.ClusterRoles().Create, role); len(role.Rules) > 0 {
			awaitRule(t, l, account, "", role.Rules[len(role.Rules)-1])
		}
	}
	for _, role := range objectsOf[rbacv1.Role](t, manifest, "Role") {
		ensure(t, rbac.Roles(role.Namespace).Create, role)
		awaitRule(t, l, account, role.Namespace, role.Rules[len(role.Rules)-1])
	}
}

func ensure[T any](t *testing.T, create func(context.Context, *T, metav1.CreateOptions) (*T, error), objects ...*T) {
	t.Helper()
	for _, object := range objects {
		if _, err := create(t.Context(), object, metav1.CreateOptions{}); !apierrors.IsAlreadyExists(err) {
			require.NoError(t, err)
		}
	}
}

// awaitRule waits for the API server's authorizer, which reads roles from a cache.
func awaitRule(t *testing.T, l *lab.Lab, account *corev1.ServiceAccount, namespace string, rule rbacv1.PolicyRule) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	request := &authorizationv1.ResourceAttributes{Namespace: namespace, Verb: rule.Verbs[0], Group: rule.APIGroups[0], Resource: rule.Resources[0]}
	if len(rule.ResourceNames) > 0 {
		request.Name = rule.ResourceNames[0]
	}
	for {
		review, err := l.As("test").AuthorizationV1().SubjectAccessReviews().Create(ctx, &authorizationv1.SubjectAccessReview{
			Spec: authorizationv1.SubjectAccessReviewSpec{User: "system:serviceaccount:" + account.Namespace + ":" + account.Name, ResourceAttributes: request},
		}, metav1.CreateOptions{})
		require.NoError(t, err)
		if review.Status.Allowed {
			return
		}
		require.NoError(t, lab.Pause(ctx, pollInterval), "waiting for the rule %v", rule)
	}
}

func tokenOf(t *testing.T, l *lab.Lab, account string) string {
	t.Helper()
	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: new(int64(24 * 60 * 60))}}
	granted, err := l.As("test").CoreV1().ServiceAccounts(workerNamespace).CreateToken(t.Context(), account, request, metav1.CreateOptions{})
	require.NoError(t, err)
	return granted.Status.Token
}
