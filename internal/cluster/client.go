// Package cluster reads the Kubernetes API, and turns what it finds into the
// plain values of package kube.
//
// A survey is one reading, for deciding whether to reboot. An [Observer] holds
// watches through the reboot and stamps each change as it arrives. A read that
// fails is an error and no empty answer, unless it is one that a role may lack.
package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/version"
)

// readTimeout bounds a read of one small object.
const readTimeout = 10 * time.Second

// Client reads one cluster.
type Client struct {
	Typed   kubernetes.Interface
	Dynamic dynamic.Interface

	config          *rest.Config
	context, server string
	shared          broadcasts

	mu      sync.Mutex
	apis    APIs
	apisAt  time.Time
	granted map[Permission]time.Time
}

// Connect finds a cluster by kubectl's rules, and then as a pod would. It
// sends no request.
func Connect(kubeconfig, contextName string) (*Client, error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath, rules.WarnIfAllMissing, rules.MigrationRules = kubeconfig, false, nil
	loader := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{CurrentContext: contextName})
	config, err := loader.ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, errors.New("no kubeconfig was found\nhint: pass --kubeconfig FILE, or set KUBECONFIG")
	}
	if err != nil {
		return nil, fmt.Errorf("the kubeconfig cannot be used: %w\nhint: check --kubeconfig and --context", err)
	}
	if raw, err := loader.RawConfig(); err == nil && contextName == "" {
		contextName = raw.CurrentContext
	}
	client, err := newClient(config, contextName)
	if err != nil {
		return nil, fmt.Errorf("the kubeconfig cannot be used: %w\nhint: check that kubectl works with it", err)
	}
	return client, nil
}

func newClient(config *rest.Config, contextName string) (*Client, error) {
	config.UserAgent = "rejoin/" + version.String()
	config.QPS = -1 // the server's own flow control is the better judge
	config.WarningHandler = rest.NoWarnings{}
	httpClient, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, err
	}
	untyped, err := dynamic.NewForConfigAndClient(config, httpClient)
	if err != nil {
		return nil, err
	}
	config.ContentType = runtime.ContentTypeProtobuf
	typed, err := kubernetes.NewForConfigAndClient(config, httpClient)
	if err != nil {
		return nil, err
	}
	server := config.Host
	if u, err := url.Parse(server); err == nil {
		server = u.Redacted()
	}
	return &Client{Typed: typed, Dynamic: untyped, config: config, context: contextName, server: server}, nil
}

// Identity says which cluster this is.
func (c *Client) Identity(ctx context.Context) (api.Cluster, error) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	identity := api.Cluster{Context: c.context, Server: c.server}
	namespace, err := c.Typed.CoreV1().Namespaces().Get(ctx, metav1.NamespaceSystem, metav1.GetOptions{})
	if err != nil {
		return identity, err
	}
	identity.UID = string(namespace.UID)
	return identity, nil
}

// APIs says which of the optional APIs a cluster serves.
type APIs struct {
	Kubernetes string // the server's version
	// Resource is the newest version of resource.k8s.io, or empty if there is none.
	Resource                   string
	Domains, Cliques, Features bool
}

// The custom resources that we read.
var (
	DomainResource  = schema.GroupVersionResource{Group: "resource.nvidia.com", Version: "v1beta1", Resource: "computedomains"}
	cliqueResource  = DomainResource.GroupVersion().WithResource("computedomaincliques")
	featureResource = schema.GroupVersionResource{Group: "nfd.k8s-sigs.io", Version: "v1alpha1", Resource: "nodefeatures"}
)

func (a APIs) dra(resource string) schema.GroupVersionResource {
	return schema.GroupVersionResource{Group: "resource.k8s.io", Version: a.Resource, Resource: resource}
}

// Discover asks what the cluster serves. Only a complete answer is kept, and
// only briefly, so that a driver installed a moment ago is found.
func (c *Client) Discover(ctx context.Context) (APIs, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.apis.Domains && c.apis.Resource != "" && time.Since(c.apisAt) < 10*time.Minute {
		return c.apis, nil
	}
	apis, err := c.discover(ctx)
	if err == nil {
		c.apis, c.apisAt = apis, time.Now()
	}
	return apis, err
}

func (c *Client) discover(ctx context.Context) (apis APIs, err error) {
	server, err := getJSON[struct{ GitVersion string }](ctx, c, "/version")
	apis.Kubernetes = server.GitVersion
	serves := func(want schema.GroupVersionResource) bool {
		if err != nil {
			return false
		}
		var resources []metav1.APIResource
		resources, err = c.Resources(ctx, want.GroupVersion())
		return slices.ContainsFunc(resources, func(r metav1.APIResource) bool { return r.Name == want.Resource })
	}
	for _, candidate := range []string{"v1", "v1beta2", "v1beta1"} {
		if serves(APIs{Resource: candidate}.dra("resourceclaims")) {
			apis.Resource = candidate
			break
		}
	}
	apis.Domains, apis.Cliques, apis.Features = serves(DomainResource), serves(cliqueResource), serves(featureResource)
	return apis, err
}

// Resources lists what the cluster serves in one version of one group.
func (c *Client) Resources(ctx context.Context, gv schema.GroupVersion) ([]metav1.APIResource, error) {
	path := "/apis/" + gv.String()
	if gv.Group == "" {
		path = "/api/" + gv.Version
	}
	list, err := getJSON[metav1.APIResourceList](ctx, c, path)
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	return list.APIResources, err
}

func getJSON[T any](ctx context.Context, c *Client, path string) (out T, err error) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	body, err := c.Typed.Discovery().RESTClient().Get().AbsPath(path).SetHeader("Accept", runtime.ContentTypeJSON).DoRaw(ctx)
	if err != nil {
		return out, err
	}
	err = json.Unmarshal(body, &out)
	return out, err
}
