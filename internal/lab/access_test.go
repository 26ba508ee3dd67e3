package lab_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	authenticationv1 "k8s.io/api/authentication/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/rejoin/rejoin/internal/lab"
	"github.com/rejoin/rejoin/internal/lab/controlplane"
)

func connect(access controlplane.Access) *kubernetes.Clientset {
	return kubernetes.NewForConfigOrDie(&rest.Config{
		Host: access.Server, BearerToken: access.Token, QPS: -1,
		TLSClientConfig: rest.TLSClientConfig{CAData: access.CA}, WarningHandler: rest.NoWarnings{},
	})
}

func newProxy(t *testing.T, hidden controlplane.Hidden) *controlplane.Proxy {
	proxy, err := sharedLab(t).NewProxy(hidden)
	require.NoError(t, err)
	t.Cleanup(proxy.Close)
	return proxy
}

func TestServiceAccountsAreSubjectToRBAC(t *testing.T) {
	t.Parallel()
	ctx, rack := newRack(t, lab.RackSpec{Trays: 1})
	token, err := rack.Lab().As("test").CoreV1().ServiceAccounts(rack.DriverNamespace).CreateToken(ctx, "default", &authenticationv1.TokenRequest{}, metav1.CreateOptions{})
	require.NoError(t, err)
	access := newProxy(t, controlplane.Hidden{}).Admin()
	access.Token = token.Status.Token
	_, err = connect(access).CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	assert.True(t, apierrors.IsForbidden(err), "got %v", err)
}

func TestProxyShowsAnOlderCluster(t *testing.T) {
	t.Parallel()
	client := connect(newProxy(t, controlplane.Hidden{ResourceAPI: "v1beta1", Resources: []string{lab.Cliques.Resource}}).Admin())
	for _, legacy := range []bool{false, true} {
		d := discovery.NewDiscoveryClient(client.RESTClient())
		d.UseLegacyDiscovery = legacy
		_, lists, err := d.ServerGroupsAndResources()
		require.NoError(t, err)
		var served []string
		for _, list := range lists {
			for _, resource := range list.APIResources {
				if slices.Contains([]string{"resourceclaims", lab.Cliques.Resource, lab.Domains.Resource}, resource.Name) {
					served = append(served, list.GroupVersion+" "+resource.Name)
				}
			}
		}
		assert.ElementsMatch(t, []string{"resource.k8s.io/v1beta1 resourceclaims", "resource.nvidia.com/v1beta1 computedomains"}, served)
	}
	_, err := client.ResourceV1().DeviceClasses().List(t.Context(), metav1.ListOptions{})
	assert.True(t, apierrors.IsNotFound(err), "got %v", err)
	classes, err := client.ResourceV1beta1().DeviceClasses().List(t.Context(), metav1.ListOptions{})
	require.NoError(t, err)
	assert.NotEmpty(t, classes.Items)
}

func TestProxyFailsAndCounts(t *testing.T) {
	t.Parallel()
	proxy := newProxy(t, controlplane.Hidden{})
	secrets := connect(proxy.Admin()).CoreV1().Secrets("default")
	list, err := secrets.List(t.Context(), metav1.ListOptions{})
	require.NoError(t, err)
	resume := func() <-chan watch.Event {
		w, err := secrets.Watch(t.Context(), metav1.ListOptions{ResourceVersion: list.ResourceVersion})
		require.NoError(t, err)
		return w.ResultChan()
	}

	events := resume()
	assert.Equal(t, 1, proxy.ExpireWatches())
	assert.Zero(t, <-events, "the watch just ends")
	assert.True(t, apierrors.IsResourceExpired(apierrors.FromObject((<-resume()).Object)))

	var asked []string
	for _, r := range proxy.Requests() {
		asked = append(asked, r.Verb+" "+r.Namespace+"/"+r.Resource)
	}
	assert.Equal(t, []string{"list default/secrets", "watch default/secrets", "watch default/secrets"}, asked)

	proxy.Cut()
	assert.Error(t, connect(proxy.Admin()).RESTClient().Get().AbsPath("/version").MaxRetries(0).Do(t.Context()).Error())
	proxy.Restore()
	_, err = secrets.List(t.Context(), metav1.ListOptions{})
	assert.NoError(t, err)
}

func ownLab(t *testing.T, opts lab.Options) *lab.Lab {
	if testing.Short() {
		t.Skip("needs a control plane")
	}
	opts.Dir = t.TempDir()
	l, err := lab.Start(t.Context(), opts)
	require.NoError(t, err)
	t.Cleanup(l.Stop)
	return l
}

func TestRackOutlivesTheAPIServer(t *testing.T) {
	l := ownLab(t, lab.Options{NoCliqueCRD: true, NoNodeFeatureCRD: true})
	ctx, rack := newRackIn(t, l, lab.RackSpec{
		Trays: 2, Driver: lab.Driver{Generation: lab.V25_8, KeepsCDI: true, FeatureFile: true}, Tenant: &lab.Tenant{}, Timing: lab.Timing{Quick: true},
	})
	_, err := l.As("test").Dynamic.Resource(lab.Cliques).List(ctx, metav1.ListOptions{})
	assert.True(t, apierrors.IsNotFound(err), "got %v", err)

	l.StopAPIServer()
	reset(ctx, t, rack)
	assert.Error(t, l.As("test").Discovery().RESTClient().Get().AbsPath("/version").MaxRetries(0).Do(ctx).Error())
	require.NoError(t, l.StartAPIServer(ctx))
	require.NoError(t, rack.Target().Await(ctx, wholeRecovery...))
}

func TestInertNodes(t *testing.T) {
	l := ownLab(t, lab.Options{Inert: true})
	config, err := l.AddInertNodes(t.Context(), lab.InertNodes{Count: 20})
	require.NoError(t, err)
	require.Len(t, config.Inventory, 20)
	last := config.Inventory[19]
	assert.Equal(t, "gb200-r2-02", last.Node)
	assert.NotEmpty(t, last.BMC)

	core := l.As("test").CoreV1()
	node, err := core.Nodes().Get(t.Context(), last.Node, metav1.GetOptions{})
	require.NoError(t, err)
	assert.True(t, nodeReady(node))
	assert.Empty(t, node.Spec.Taints)
	assert.NotEmpty(t, node.Labels[lab.LabelClique])
	pods, err := core.Pods("").List(t.Context(), metav1.ListOptions{FieldSelector: "spec.nodeName=" + last.Node})
	require.NoError(t, err)
	require.Len(t, pods.Items, 2)
	assert.True(t, lab.PodReady(&pods.Items[0]))
}
