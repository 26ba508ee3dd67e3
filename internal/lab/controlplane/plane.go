// Package controlplane runs a real Kubernetes control plane on loopback:
// embedded etcd, kube-apiserver with RBAC, kube-controller-manager and
// kube-scheduler. None of them outlives the process that started them.
package controlplane

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"time"

	"go.etcd.io/etcd/server/v3/embed"
	"k8s.io/client-go/rest"

	"github.com/rejoin/rejoin/internal/lab/child"
)

// startTimeout is far above the usual few seconds, for the sake of loaded machines.
const startTimeout = 3 * time.Minute

var controllers = []string{
	"clusterrole-aggregation-controller", "daemonset-controller", "deployment-controller",
	"disruption-controller", "garbage-collector-controller", "job-controller",
	"namespace-controller", "node-lifecycle-controller", "pod-garbage-collector-controller",
	"replicaset-controller", "resourceclaim-controller", "serviceaccount-controller",
	"statefulset-controller", "taint-eviction-controller",
}

// Options configure a control plane.
type Options struct {
	Dir      string        // holds keys, logs and etcd's data
	Grace    time.Duration // how long a node may be silent before it is marked Unknown
	APIOnly  bool          // no controllers will run, so admission must not wait for them
	Progress io.Writer     // told when binaries have to be installed
}

// Plane is a running control plane.
type Plane struct {
	opts        Options
	bin         string
	port        int
	credentials credentials
	etcd        *embed.Etcd

	mu      sync.Mutex
	running map[string]*child.Process
}

// Start runs etcd and the API server. Install CRDs, then call [Plane.StartControllers].
func Start(ctx context.Context, opts Options) (_ *Plane, err error) {
	p := &Plane{opts: opts, running: map[string]*child.Process{}}
	defer func() {
		if err != nil {
			p.Stop()
		}
	}()
	if p.bin, err = Binaries(ctx, opts.Progress); err != nil {
		return nil, err
	}
	if p.credentials, err = newCredentials(); err != nil {
		return nil, err
	}
	if p.etcd, err = startEtcd(ctx, p.path("etcd")); err != nil {
		return nil, err
	}
	if p.port, err = freePort(); err != nil {
		return nil, err
	}
	if err := errors.Join(p.writeCredentials(), p.Admin().WriteKubeconfig(p.path("kubeconfig"))); err != nil {
		return nil, err
	}
	return p, p.StartAPIServer(ctx)
}

// Admin is direct access as a cluster administrator.
func (p *Plane) Admin() Access {
	return Access{Server: "https://127.0.0.1:" + strconv.Itoa(p.port), CA: p.credentials.cert, Token: p.credentials.token}
}

// RESTConfig is [Plane.Admin] for client-go, with no rate limit.
func (p *Plane) RESTConfig() *rest.Config {
	admin := p.Admin()
	return &rest.Config{
		Host: admin.Server, BearerToken: admin.Token, QPS: -1,
		TLSClientConfig: rest.TLSClientConfig{CAData: admin.CA},
		WarningHandler:  rest.NoWarnings{},
	}
}

// Certificate is one for a server on loopback.
func (p *Plane) Certificate() (tls.Certificate, error) {
	return tls.X509KeyPair(p.credentials.cert, p.credentials.key)
}

// BinDir is the folder of the Kubernetes binaries. It has kubectl if the lab installed them.
func (p *Plane) BinDir() string { return p.bin }

// StartAPIServer starts the API server, always on the same port, and waits until it is ready.
func (p *Plane) StartAPIServer(ctx context.Context) error {
	args := []string{
		"--etcd-servers=http://" + p.etcd.Clients[0].Addr().String(),
		"--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", "--secure-port=" + strconv.Itoa(p.port),
		"--endpoint-reconciler-type=none", "--service-cluster-ip-range=10.96.0.0/24",
		"--tls-cert-file=" + p.path("tls.crt"), "--tls-private-key-file=" + p.path("tls.key"),
		"--token-auth-file=" + p.path("tokens.csv"), "--authorization-mode=RBAC",
		"--service-account-issuer=https://kubernetes.default.svc",
		"--service-account-key-file=" + p.path("tls.key"), "--service-account-signing-key-file=" + p.path("tls.key"),
		"--runtime-config=resource.k8s.io/v1beta1=true,resource.k8s.io/v1beta2=true",
		"--kubelet-preferred-address-types=InternalIP", // which is loopback; a node's name would go to DNS
		"--allow-privileged", "--profiling=false",
	}
	if p.opts.APIOnly {
		args = append(args, "--disable-admission-plugins=ServiceAccount,TaintNodesByCondition")
	}
	process, err := p.spawn(apiServer, args...)
	if err != nil {
		return err
	}
	return p.awaitReady(ctx, process)
}

// StartControllers starts the controller manager and the scheduler.
func (p *Plane) StartControllers() error {
	if p.opts.APIOnly {
		return nil
	}
	common := []string{
		"--kubeconfig=" + p.path("kubeconfig"), "--leader-elect=false", "--secure-port=0",
		"--kube-api-qps=1000", "--kube-api-burst=2000",
	}
	if _, err := p.spawn(scheduler, common...); err != nil {
		return err
	}
	_, err := p.spawn(controllerManager, append(common,
		"--controllers="+strings.Join(controllers, ","),
		"--node-monitor-grace-period="+p.opts.Grace.String(),
		"--node-monitor-period="+min(p.opts.Grace/20, 5*time.Second).String(),
		// Dead nodes of one scenario must not delay the taints of another.
		"--node-eviction-rate=1000", "--secondary-node-eviction-rate=1000",
		"--large-cluster-size-threshold=0", "--unhealthy-zone-threshold=1",
	)...)
	return err
}

// StopAPIServer kills the API server, and with it the controller manager and
// the scheduler, which in a real cluster exit when they lose their leases.
func (p *Plane) StopAPIServer() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for name, process := range p.running {
		process.Kill()
		delete(p.running, name)
	}
}

// Stop ends the control plane.
func (p *Plane) Stop() {
	p.StopAPIServer()
	if p.etcd != nil {
		p.etcd.Close()
	}
}

// Err reports a component that has exited by itself.
func (p *Plane) Err() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	for name, process := range p.running {
		select {
		case <-process.Done():
			return p.exited(name)
		default:
		}
	}
	return nil
}

func (p *Plane) path(name string) string { return filepath.Join(p.opts.Dir, name) }

func (p *Plane) spawn(name string, args ...string) (*child.Process, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.running[name] != nil {
		return nil, fmt.Errorf("%s is already running", name)
	}
	log, err := os.OpenFile(p.path(name+".log"), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	cmd := exec.Command(filepath.Join(p.bin, name), args...)
	cmd.Stdout, cmd.Stderr = log, log
	cmd.Env = []string{"GOGC=200"} // Nothing of the user's environment, such as a proxy, applies here.
	child.Detach(cmd)
	process, err := child.Start(cmd)
	if err != nil {
		return nil, fmt.Errorf("start %s: %w", name, err)
	}
	p.running[name] = process
	return process, nil
}

func (p *Plane) exited(name string) error {
	log, _ := os.ReadFile(p.path(name + ".log"))
	return fmt.Errorf("%s exited (the lab needs Kubernetes 1.34 or later):\n%s", name, lastLines(log))
}

func (p *Plane) awaitReady(ctx context.Context, server *child.Process) error {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	client, err := rest.HTTPClientFor(p.RESTConfig())
	if err != nil {
		return err
	}
	for !p.ready(ctx, client) {
		select {
		case <-server.Done():
			return p.exited(apiServer)
		case <-ctx.Done():
			return fmt.Errorf("%s did not become ready: %w", apiServer, ctx.Err())
		case <-time.After(100 * time.Millisecond):
		}
	}
	return nil
}

func (p *Plane) ready(ctx context.Context, client *http.Client) bool {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, p.Admin().Server+"/readyz", nil)
	if err != nil {
		return false
	}
	resp, err := client.Do(req)
	if err != nil {
		return false
	}
	defer resp.Body.Close()
	return resp.StatusCode == http.StatusOK
}

// freePort picks below the kernel's ephemeral range, so that no outgoing
// connection takes the port while the API server is stopped.
func freePort() (port int, err error) {
	for range 100 {
		port = 20000 + rand.IntN(12000)
		var listener net.Listener
		if listener, err = net.Listen("tcp", "127.0.0.1:"+strconv.Itoa(port)); err == nil {
			return port, listener.Close()
		}
	}
	return 0, fmt.Errorf("find a free port: %w", err)
}
