package lab

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// What NVSentinel reads and writes.
const (
	LabelManaged         = "k8saas.nvidia.com/ManagedByNVSentinel"
	AnnotationQuarantine = "quarantineHealthEvent"

	sentinelNamespace = "nvsentinel"
	breakerName       = "circuit-breaker"
	byQuarantine      = "fault-quarantine"
	byConnectors      = "platform-connectors"
)

// SentinelSpec describes NVSentinel. The zero value is its default chart, with
// fault-quarantine switched on.
type SentinelSpec struct {
	// Percentage of the GPU nodes that may be quarantined before the breaker trips; default 50.
	Percentage int
	// IgnoresLabel replaces the rule set by one without the opt-out clause.
	IgnoresLabel bool
	// StartUp is how long the faults of a node that starts last; default 2s.
	StartUp time.Duration
	// Faultless has a node start with none, so that its conditions never change.
	Faultless bool
}

// Sentinel is NVSentinel: health monitors on every GPU node, and
// fault-quarantine with its circuit breaker. A lab has one at a time.
type Sentinel struct {
	lab     *Lab
	spec    SentinelSpec
	stop    context.CancelFunc
	stopped chan struct{}

	// Only its own goroutine touches these.
	monitors map[types.UID]*monitor
	queue    []healthEvent

	mu          sync.Mutex
	holds       map[SentinelStep]int
	lasting     map[string]string // an error code by node
	quarantined map[string]bool   // ever
	handled     int
	tripped     bool
}

// SentinelStep is something that [Sentinel.Hold] can delay.
type SentinelStep int

// The steps from a node's start to its quarantine and release.
const (
	MonitorsStart SentinelStep = iota
	FaultsClear
	EventsHandled
)

// InstallSentinel returns once the monitors have found the nodes that are there healthy.
func (l *Lab) InstallSentinel(ctx context.Context, spec SentinelSpec) (*Sentinel, error) {
	spec.Percentage, spec.StartUp = cmp.Or(spec.Percentage, 50), cmp.Or(spec.StartUp, 2*time.Second)
	s := &Sentinel{
		lab: l, spec: spec, stopped: make(chan struct{}), monitors: map[types.UID]*monitor{},
		holds: map[SentinelStep]int{}, lasting: map[string]string{}, quarantined: map[string]bool{},
	}
	l.sentinel.Store(s)
	if err := s.deploy(ctx); err != nil {
		return nil, fmt.Errorf("install NVSentinel: %w", err)
	}
	for _, node := range s.gpuNodes() {
		s.monitors[node.UID] = &monitor{bootID: node.Status.NodeInfo.BootID, settled: true}
	}
	if err := errors.Join(s.awaitMonitors(ctx), s.monitor(ctx)); err != nil {
		return nil, err
	}
	ctx, s.stop = context.WithCancel(l.ctx)
	l.workers.Go(func() { s.run(ctx) })
	return s, nil
}

func (s *Sentinel) deploy(ctx context.Context) error {
	if err := s.lab.createNamespace(ctx, sentinelNamespace); err != nil {
		return err
	}
	helm := s.lab.As("helm")
	for name, data := range map[string]map[string]string{
		byQuarantine: {"config.toml": s.configuration()},
		breakerName:  {"status": "CLOSED", "cursor": "RESUME"},
	} {
		object := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: name}, Data: data}
		if _, err := helm.CoreV1().ConfigMaps(sentinelNamespace).Create(ctx, object, metav1.CreateOptions{}); err != nil {
			return err
		}
	}
	if _, err := helm.AppsV1().DaemonSets(sentinelNamespace).Create(ctx, monitorSet(), metav1.CreateOptions{}); err != nil {
		return err
	}
	deployment := standIn(byQuarantine, corev1.Container{Args: []string{"--dry-run=false", "--circuit-breaker-enabled=true"}})
	return errOf(helm.AppsV1().Deployments(sentinelNamespace).Create(ctx, deployment, metav1.CreateOptions{}))
}

func (s *Sentinel) configuration() string {
	text := fmt.Sprintf(`label-prefix = "k8saas.nvidia.com/"

[circuitBreaker]
percentage = %d
duration = "5m"

[[rule-sets]]
enabled = true
version = "1"
name = "GPU fatal error ruleset"

[rule-sets.cordon]
shouldCordon = true

[[rule-sets.match.all]]
kind = "HealthEvent"
expression = "event.componentClass == 'GPU' && event.isFatal == true"
`, s.spec.Percentage)
	if s.spec.IgnoresLabel {
		return text
	}
	return text + fmt.Sprintf(`
[[rule-sets.match.all]]
kind = "Node"
expression = "!('%[1]s' in node.metadata.labels && node.metadata.labels['%[1]s'] == 'false')"
`, LabelManaged)
}

func (s *Sentinel) run(ctx context.Context) {
	defer close(s.stopped)
	for Pause(ctx, 50*time.Millisecond) == nil {
		if err := errors.Join(s.monitor(ctx), s.handleEvents(ctx)); err != nil && ctx.Err() == nil {
			s.lab.log.Warn("will retry", "component", "NVSentinel", "error", err)
		}
	}
}

// Uninstall removes NVSentinel, and leaves the nodes as it has made them.
func (s *Sentinel) Uninstall(ctx context.Context) error {
	s.stop()
	<-s.stopped
	helm := s.lab.As("helm")
	return errors.Join(
		helm.AppsV1().DaemonSets(sentinelNamespace).Delete(ctx, monitorName, metav1.DeleteOptions{}),
		helm.AppsV1().Deployments(sentinelNamespace).Delete(ctx, byQuarantine, metav1.DeleteOptions{}),
		helm.CoreV1().ConfigMaps(sentinelNamespace).Delete(ctx, byQuarantine, metav1.DeleteOptions{}),
		helm.CoreV1().ConfigMaps(sentinelNamespace).Delete(ctx, breakerName, metav1.DeleteOptions{}),
	)
}

// Hold keeps a step from happening, on any node, until release is called.
func (s *Sentinel) Hold(step SentinelStep) (release func()) {
	s.locked(func() { s.holds[step]++ })
	return sync.OnceFunc(func() { s.locked(func() { s.holds[step]-- }) })
}

func (s *Sentinel) held(step SentinelStep) (held bool) {
	s.locked(func() { held = s.holds[step] > 0 })
	return held
}

func (s *Sentinel) locked(f func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	f()
}

// Raise gives a node a fatal NVLink fault with that error code, for good.
func (s *Sentinel) Raise(node, code string) { s.locked(func() { s.lasting[node] = code }) }

// Tripped reports whether the breaker has tripped.
func (s *Sentinel) Tripped() (tripped bool) {
	s.locked(func() { tripped = s.tripped })
	return tripped
}

// Quarantines counts the nodes that have ever been quarantined.
func (s *Sentinel) Quarantines() (n int) {
	s.locked(func() { n = len(s.quarantined) })
	return n
}

// Faults counts the fatal events that have been handled, skipped ones too.
func (s *Sentinel) Faults() (n int) {
	s.locked(func() { n = s.handled })
	return n
}

func (s *Sentinel) gpuNodes() (nodes []*corev1.Node) {
	for _, item := range s.lab.cache.nodes.GetStore().List() {
		if node := item.(*corev1.Node); node.Labels[labelGPUs] == "true" {
			nodes = append(nodes, node)
		}
	}
	return nodes
}
