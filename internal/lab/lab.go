// Package lab is a GB200 cluster without the hardware. The control plane is
// real. Kubelets, the DRA driver, feature discovery and the BMCs are simulated,
// each as a reconciler under its real field manager, and they leave the same
// stale state behind as the real ones do.
//
// [Start] a lab, then [Lab.AddRack]. Racks share the control plane and nothing
// else, so tests run side by side. A [Fault] says what goes wrong when a [Tray]
// reboots, and [Tray.Truth] says when each step of its recovery really happened.
//
// The lab imports nothing of the product.
//
// # A reboot
//
// When power is lost, everything still reads Ready. After the grace period the
// control plane marks the Node Unknown and taints it, and nothing else changes.
// The boot brings a new boot ID and no ResourceSlices. Then, by their share of
// the recovery time:
//
//   - 10%: the Node is Ready.
//   - 30%: the plugin has a new container and slice. The stale entry already
//     releases the workload's claim.
//   - 50%: feature discovery has a new container and timestamp.
//   - 60% to 75%: the daemon has a new container and address. Its entry is
//     NotReady, then Ready.
//   - 100%: the workload's container is Ready.
//
// # What a test can do
//
//   - Break a tray: [Tray.Arm] from the next reset, [Tray.Inject] at once,
//     [Tray.Die] and [Tray.PowerOff] silently, [Tray.SetLink] for one link.
//     [Tray.Repair] mends it.
//   - Act as a person or a controller: [Tray.Label], [Tray.DeletePod] and their
//     like, or [Lab.As] for a client. [Tray.RunPod] runs somebody's work.
//   - Make a BMC slow or odd, or act the instant it has a request: package redfish.
//   - Cut the API, expire watches or detain requests, for one client: [Lab.NewProxy].
//   - In a lab of its own: [Lab.InstallSentinel], [Lab.InstallJanitor],
//     [Lab.InstallRemediators] and [Lab.StopAPIServer].
package lab

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gofrs/flock"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"

	"github.com/rejoin/rejoin/internal/lab/controlplane"
)

// DefaultGrace is how long a node may be silent before the control plane marks
// it Unknown. Kubelets renew five times in that period, so a loaded machine
// must stall for eight seconds before a live node is taken for dead.
const DefaultGrace = 10 * time.Second

// systemNode is outside every rack.
const systemNode = "system-01"

// Options configure a lab.
type Options struct {
	// Dir is where the lab makes its folder "lab", with keys, logs and etcd's data.
	Dir string
	// Grace defaults to [DefaultGrace].
	Grace time.Duration
	// LeaseInterval is how often each kubelet renews its Lease: by default a fifth of Grace.
	LeaseInterval time.Duration
	// NoCliqueCRD and NoNodeFeatureCRD leave those CRDs out. Racks must then
	// use a driver before 25.12, and feature files.
	NoCliqueCRD, NoNodeFeatureCRD bool
	// Inert runs the API server alone, for [Lab.AddInertNodes].
	Inert bool
	// Progress is told when Kubernetes has to be installed.
	Progress io.Writer
}

// Lab is a running cluster.
type Lab struct {
	opts        Options
	plane       *controlplane.Plane
	cache       *caches
	controller  domainController
	log         *slog.Logger
	password    string
	lastIP      atomic.Uint32
	kubeletPort int32
	sentinel    atomic.Pointer[Sentinel] // the last to be installed

	ctx     context.Context // ends when the lab stops
	cancel  context.CancelFunc
	workers sync.WaitGroup

	mu       sync.Mutex
	clients  map[string]Client
	trays    map[string]*Tray
	installs map[string]*install // by each namespace whose domains they serve
	racks    int
	closers  []func()
}

var silenceClientGo = sync.OnceFunc(func() { klog.SetSlogLogger(slog.New(slog.DiscardHandler)) })

// Start starts a lab with no racks. ctx bounds only the start.
func Start(ctx context.Context, opts Options) (_ *Lab, err error) {
	silenceClientGo()
	opts.Grace = cmp.Or(opts.Grace, DefaultGrace)
	opts.LeaseInterval = cmp.Or(opts.LeaseInterval, opts.Grace/5)
	opts.Progress = cmp.Or(opts.Progress, io.Discard)
	l := &Lab{
		opts: opts, password: rand.Text(),
		clients: map[string]Client{}, trays: map[string]*Tray{}, installs: map[string]*install{},
	}
	l.ctx, l.cancel = context.WithCancel(context.WithoutCancel(ctx))
	defer func() {
		if err != nil {
			l.Stop()
		}
	}()
	dir, err := l.claimDir()
	if err != nil {
		return nil, err
	}
	l.plane, err = controlplane.Start(ctx, controlplane.Options{Dir: dir, Grace: opts.Grace, APIOnly: opts.Inert, Progress: opts.Progress})
	if err != nil {
		return nil, err
	}
	l.onStop(l.plane.Stop)
	if err := errors.Join(l.serveKubelets(), l.installAPIs(ctx)); err != nil {
		return nil, err
	}
	if opts.Inert {
		return l, nil
	}
	return l, l.startSimulators(ctx)
}

// claimDir empties the lab's own folder, unless another lab is using it.
func (l *Lab) claimDir() (string, error) {
	dir := filepath.Join(l.opts.Dir, "lab")
	if err := os.MkdirAll(l.opts.Dir, 0o755); err != nil {
		return "", err
	}
	lock := flock.New(dir + ".lock")
	_, dirErr := os.Stat(dir)
	if _, lockErr := os.Stat(lock.Path()); dirErr == nil && lockErr != nil {
		return "", fmt.Errorf("%s exists and was not made by a lab: choose another folder", dir)
	}
	if locked, err := lock.TryLock(); err != nil {
		return "", err
	} else if !locked {
		return "", fmt.Errorf("a lab is already running in %s: stop it, or choose another folder", l.opts.Dir)
	}
	l.onStop(func() { _ = lock.Close() })
	if err := errors.Join(os.RemoveAll(dir), os.Mkdir(dir, 0o700)); err != nil {
		return "", err
	}
	log, err := os.Create(filepath.Join(dir, "simulators.log"))
	if err != nil {
		return "", err
	}
	l.onStop(func() { _ = log.Close() })
	l.log = slog.New(slog.NewTextHandler(log, nil))
	return dir, nil
}

func (l *Lab) startSimulators(ctx context.Context) error {
	if err := l.plane.StartControllers(); err != nil {
		return err
	}
	l.cache = newCaches(l)
	l.controller = newDomainController(l)
	if err := errors.Join(l.wakeTrays(), l.controller.subscribe()); err != nil {
		return err
	}
	if err := l.cache.start(ctx, l); err != nil {
		return err
	}
	l.controller.start()
	// Controllers run here, so that no tray's reboot takes them down.
	l.startTray(l.ctx, &Tray{Name: systemNode, labels: map[string]string{labelControlPlane: "", labelSystem: "true"}})
	return nil
}

// Stop ends everything that the lab started. It may be called again.
func (l *Lab) Stop() {
	l.cancel()
	l.workers.Wait()
	l.mu.Lock()
	closers := l.closers
	l.closers = nil
	l.mu.Unlock()
	for _, closer := range slices.Backward(closers) {
		closer()
	}
}

func (l *Lab) onStop(closer func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.closers = append(l.closers, closer)
}

// Admin is direct access to the API server as a cluster administrator.
func (l *Lab) Admin() controlplane.Access { return l.plane.Admin() }

// RESTConfig is [Lab.Admin] for client-go.
func (l *Lab) RESTConfig() *rest.Config { return l.plane.RESTConfig() }

// BinDir is the folder of the Kubernetes binaries. It has kubectl if the lab installed them.
func (l *Lab) BinDir() string { return l.plane.BinDir() }

// Err reports a control-plane component that has exited by itself.
func (l *Lab) Err() error { return l.plane.Err() }

// NewProxy starts a way into the cluster that can be cut without disturbing other clients.
func (l *Lab) NewProxy(hidden controlplane.Hidden) (*controlplane.Proxy, error) {
	proxy, err := l.plane.NewProxy(hidden)
	if err == nil {
		l.onStop(proxy.Close)
	}
	return proxy, err
}

// StopAPIServer takes the control plane away from every client, simulators included.
func (l *Lab) StopAPIServer() { l.plane.StopAPIServer() }

// StartAPIServer brings the control plane back, on the same port and with the same data.
func (l *Lab) StartAPIServer(ctx context.Context) error {
	if err := l.plane.StartAPIServer(ctx); err != nil {
		return err
	}
	return l.plane.StartControllers()
}

func (l *Lab) newIP() string {
	n := l.lastIP.Add(1)
	return fmt.Sprintf("10.%d.%d.%d", 128+n/250/256, n/250%256, 1+n%250)
}

// until waits for a condition that is cheap to test, such as one on a cache.
func until(ctx context.Context, what string, holds func() bool) error {
	for !holds() {
		if err := Pause(ctx, 25*time.Millisecond); err != nil {
			return fmt.Errorf("waiting for %s: %w", what, err)
		}
	}
	return nil
}

// Pause sleeps for d, or until ctx ends. Scripts use it to leave a state standing.
func Pause(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}
