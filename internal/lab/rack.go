package lab

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/uuid"

	"github.com/rejoin/rejoin/internal/lab/redfish"
)

// Rack is one NVLink clique of trays.
type Rack struct {
	Name       string // r1, r2 and so on
	Clique     string // the value of its clique label
	Trays      []*Tray
	PlainNodes []*Tray

	Namespace       string // for the probe
	DriverNamespace string
	TenantNamespace string

	lab     *Lab
	spec    RackSpec
	install *install
	guest   bool   // the install is another rack's
	fabric  string // the cluster UUID in its clique label
	entries sync.Mutex

	ctx     context.Context // ends when the rack is retired
	cancel  context.CancelFunc
	scripts sync.WaitGroup

	mu         sync.Mutex
	neighbours []*Rack
	spareBMCs  []*redfish.BMC
	failures   []error
}

// AddRack adds a rack with a driver installation of its own, and waits until
// its trays are Ready, labelled and publishing devices.
func (l *Lab) AddRack(ctx context.Context, spec RackSpec) (*Rack, error) {
	if l.opts.Inert {
		return nil, errors.New("an inert lab runs no simulators: use AddInertNodes")
	}
	r := l.newRack(l.ctx, spec)
	in, err := l.newInstall(spec.Driver, r.Name, r.Name == "r1")
	if err != nil {
		return nil, err
	}
	r.install, r.Namespace = in, cmp.Or(spec.Namespace, "rejoin-"+r.Name)
	if err := l.deploy(ctx, in); err != nil {
		return nil, fmt.Errorf("install the driver: %w", err)
	}
	if err := r.build(ctx); err != nil {
		return r, err
	}
	name, _ := in.component("controller")
	return r, until(ctx, "the driver's controller", func() bool {
		controller, err := l.As(byLab).AppsV1().Deployments(in.Namespace).Get(ctx, name, metav1.GetOptions{})
		return err == nil && controller.Status.ReadyReplicas > 0
	})
}

// AddNeighbour adds a rack, and so a clique, that shares this rack's driver,
// probe namespace and inventory, and is retired with it. The spec's Driver and
// Namespace are ignored.
func (r *Rack) AddNeighbour(ctx context.Context, spec RackSpec) (*Rack, error) {
	return r.AddNeighbourOnFabric(ctx, spec, string(uuid.NewUUID()))
}

// AddNeighbours adds some that are alike, a few at a time.
func (r *Rack) AddNeighbours(ctx context.Context, count int, spec RackSpec) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(4)
	for range count {
		group.Go(func() error {
			_, err := r.AddNeighbour(ctx, spec)
			return err
		})
	}
	return group.Wait()
}

func (l *Lab) newRack(parent context.Context, spec RackSpec) *Rack {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.racks++
	r := &Rack{Name: fmt.Sprint("r", l.racks), lab: l, spec: spec, fabric: string(uuid.NewUUID())}
	r.Clique, r.TenantNamespace = r.fabric+".1", "tenant-"+r.Name
	r.ctx, r.cancel = context.WithCancel(parent)
	return r
}

func (r *Rack) build(ctx context.Context) error {
	l := r.lab
	r.DriverNamespace = r.install.Namespace
	l.mu.Lock()
	l.installs[r.Namespace], l.installs[r.TenantNamespace] = r.install, r.install
	l.mu.Unlock()
	for i := range cmp.Or(r.spec.Trays, 3) {
		t := &Tray{Name: trayName(r.Name, i), install: r.install, labels: trayLabels(r.Name, r.install)}
		if err := r.addTray(t, &r.Trays); err != nil {
			return err
		}
	}
	r.Target().Arm(r.spec.Fault)
	for i := range r.spec.PlainNodes {
		t := &Tray{Name: fmt.Sprintf("cpu-%s-%02d", r.Name, i+1), labels: map[string]string{LabelRack: r.Name}}
		if err := r.addTray(t, &r.PlainNodes); err != nil {
			return err
		}
	}
	for _, t := range r.nodes() {
		if err := until(ctx, t.Name+" to come up", func() bool { return t.up() || l.Err() != nil }); err != nil {
			return err
		}
	}
	if err := l.Err(); err != nil || r.spec.Tenant == nil {
		return err
	}
	return r.StartTenant(ctx, *r.spec.Tenant)
}

func trayName(rack string, i int) string { return fmt.Sprintf("gb200-%s-%02d", rack, i+1) }

func trayLabels(rack string, in *install) map[string]string {
	return map[string]string{LabelRack: rack, LabelDriver: in.id, labelGPUs: "true"}
}

func (r *Rack) addTray(t *Tray, into *[]*Tray) (err error) {
	t.rack, t.UUID, t.Serial = r, string(uuid.NewUUID()), "SN-"+t.Name
	if t.BMC, err = r.startBMC(redfish.Machine{UUID: t.UUID, Serial: t.Serial, Rack: r.Name, Index: len(*into), Reset: t.resetByBMC}); err != nil {
		return err
	}
	t.listedBMC = t.BMC
	*into = append(*into, t)
	r.lab.startTray(r.ctx, t)
	return nil
}

func (r *Rack) startBMC(machine redfish.Machine) (*redfish.BMC, error) {
	machine.Password = r.lab.password
	bmc, err := redfish.Start(machine)
	if err != nil {
		return nil, fmt.Errorf("start a BMC: %w", err)
	}
	r.lab.onStop(bmc.Close)
	return bmc, nil
}

func (t *Tray) up() bool {
	steps := map[Step]bool{}
	for _, fact := range t.Truth() {
		steps[fact.Step] = true
	}
	if !steps[NodeSchedulable] || t.install == nil {
		return steps[NodeSchedulable]
	}
	discovered := t.install.Publisher == DriverPlugin || PodReady(t.Pod(DiscoveryPod))
	return steps[PluginUp] && steps[LabelPublished] && discovered
}

// Lab returns the lab that the rack is in.
func (r *Rack) Lab() *Lab { return r.lab }

// Target is the first tray, which scenarios expect to be the one rebooted.
func (r *Rack) Target() *Tray { return r.Trays[0] }

func (r *Rack) nodes() []*Tray { return slices.Concat(r.Trays, r.PlainNodes) }

// Racks returns this rack and then its neighbours, in the order of their names.
func (r *Rack) Racks() []*Rack {
	r.mu.Lock()
	racks := append([]*Rack{r}, r.neighbours...)
	r.mu.Unlock()
	slices.SortFunc(racks, func(a, b *Rack) int { return cmp.Or(len(a.Name)-len(b.Name), cmp.Compare(a.Name, b.Name)) })
	return racks
}

// Nodes returns every tray and plain node of this rack and its neighbours.
func (r *Rack) Nodes() (nodes []*Tray) {
	for _, rack := range r.Racks() {
		nodes = append(nodes, rack.nodes()...)
	}
	return nodes
}

// AddBMC starts the BMC of a machine that is no node, for [Tray.Miswire].
func (r *Rack) AddBMC(kind redfish.Kind) (*redfish.BMC, error) {
	bmc, err := r.startBMC(redfish.Machine{Kind: kind, UUID: string(uuid.NewUUID())})
	if err == nil {
		r.mu.Lock()
		r.spareBMCs = append(r.spareBMCs, bmc)
		r.mu.Unlock()
	}
	return bmc, err
}

// Resets counts the reset requests at each BMC of this rack and its neighbours
// that has had any, by node name; by URL for a machine that is no node.
func (r *Rack) Resets() map[string]int {
	resets := map[string]int{}
	count := func(name string, bmc *redfish.BMC) {
		if n := bmc.Counts().Resets; n > 0 {
			resets[name] = n
		}
	}
	for _, t := range r.Nodes() {
		count(t.Name, t.BMC)
	}
	for _, rack := range r.Racks() {
		rack.mu.Lock()
		for _, bmc := range rack.spareBMCs {
			count(bmc.URL, bmc)
		}
		rack.mu.Unlock()
	}
	return resets
}

// Go runs a script beside the simulators until it returns or the rack is retired.
func (r *Rack) Go(script func(context.Context) error) {
	r.scripts.Go(func() {
		if err := script(r.ctx); err != nil && r.ctx.Err() == nil {
			r.lab.log.Error("script failed", "rack", r.Name, "error", err)
			r.mu.Lock()
			defer r.mu.Unlock()
			r.failures = append(r.failures, err)
		}
	})
}

// AwaitScripts waits until every script has returned, and reports their failures.
func (r *Rack) AwaitScripts(ctx context.Context) error {
	done := make(chan struct{})
	go func() {
		r.scripts.Wait()
		close(done)
	}()
	select {
	case <-done:
		return r.Err()
	case <-ctx.Done():
		return fmt.Errorf("waiting for the scripts of %s: %w", r.Name, ctx.Err())
	}
}

// Err reports the scripts that have failed.
func (r *Rack) Err() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	return errors.Join(r.failures...)
}

// Retire removes the rack and its neighbours from the lab, so that they cost
// no more CPU. Namespaces stay: deleting one costs more than keeping it.
func (r *Rack) Retire(ctx context.Context) error {
	r.cancel()
	var errs []error
	for _, rack := range slices.Backward(r.Racks()) {
		rack.scripts.Wait()
		errs = append(errs, rack.remove(ctx))
	}
	return errors.Join(errs...)
}

func (r *Rack) remove(ctx context.Context) error {
	l, client := r.lab, r.lab.As(byLab)
	apps := schema.GroupVersion{Group: "apps", Version: "v1"}
	owners := map[string][]schema.GroupVersionResource{r.TenantNamespace: {
		apps.WithResource("daemonsets"), apps.WithResource("deployments"), apps.WithResource("statefulsets"),
		{Group: "batch", Version: "v1", Resource: "jobs"}, {Group: "policy", Version: "v1", Resource: "poddisruptionbudgets"}, TrainingJobs, Domains,
	}}
	if !r.guest {
		owners[r.Namespace] = []schema.GroupVersionResource{apps.WithResource("daemonsets"), Domains}
		owners[r.DriverNamespace] = []schema.GroupVersionResource{apps.WithResource("daemonsets"), apps.WithResource("deployments")}
	}
	if !r.guest && r.install.Toolkit && !r.install.Operator {
		owners[r.install.toolkitNamespace()] = []schema.GroupVersionResource{apps.WithResource("daemonsets")}
	}
	now := metav1.DeleteOptions{GracePeriodSeconds: new(int64(0)), PropagationPolicy: new(metav1.DeletePropagationBackground)}
	var errs []error
	for namespace, resources := range owners {
		for _, resource := range resources {
			errs = append(errs, client.Dynamic.Resource(resource).Namespace(namespace).DeleteCollection(ctx, now, metav1.ListOptions{}))
		}
	}
	for trays := r.nodes(); len(trays) > 0; trays = trays[1:] {
		t := trays[0]
		<-t.stopped
		if t.twin != nil {
			trays = append(trays, t.twin)
		}
		t.BMC.Close()
		errs = append(errs,
			unlessGone(client.CoreV1().Nodes().Delete(ctx, t.Name, now)),
			unlessGone(client.CoordinationV1().Leases(corev1.NamespaceNodeLease).Delete(ctx, t.Name, now)))
		for _, pod := range l.cache.podsOn(t.Name) {
			errs = append(errs, unlessGone(client.CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name, now)))
		}
		l.mu.Lock()
		delete(l.trays, t.Name)
		l.mu.Unlock()
	}
	return errors.Join(errs...)
}
