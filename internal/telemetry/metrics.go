package telemetry

import (
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"go.temporal.io/sdk/client"
)

// family describes the series that share a metric's name.
type family struct {
	help    string
	labels  []string
	buckets []float64
}

// own lists rejoin's metrics. They carry these labels and none of the SDK's.
var own = map[string]family{
	"rejoin_stage_seconds": {
		help:    "Time from the reboot request until a stage passed.",
		labels:  []string{"stage"},
		buckets: []float64{1, 2, 5, 10, 20, 30, 60, 120, 180, 300, 450, 600, 900, 1200, 1800, 2700, 3600},
	},
	"rejoin_verdicts_total": {help: "Finished node runs.", labels: []string{"verdict", "reason"}},
	"rejoin_resets_total":   {help: "Reboot requests.", labels: []string{"outcome"}},
}

// sdkBuckets span a quick call and an activity that waits out a reboot.
var sdkBuckets = []float64{.005, .025, .1, .25, 1, 2.5, 10, 30, 60, 300, 900, 3600}

// Metrics collects what the Temporal SDK, the workflows and the Go runtime report.
type Metrics struct {
	registry *prometheus.Registry

	mu      sync.Mutex
	vectors map[string]prometheus.Collector
}

// NewMetrics returns an empty set of metrics, apart from those of the process.
func NewMetrics() *Metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return &Metrics{registry: registry, vectors: map[string]prometheus.Collector{}}
}

// Temporal returns the handler for [client.Options]. Names are kept as they
// are, and timers become histograms in seconds. The first use of a name fixes
// its kind and labels; a later sample that does not fit them is dropped.
func (m *Metrics) Temporal() client.MetricsHandler { return handler{metrics: m} }

// vector returns the vector of that name, and creates it on first use.
// It is nil if Prometheus refuses the name.
func (m *Metrics) vector(name string, create func() prometheus.Collector) prometheus.Collector {
	m.mu.Lock()
	defer m.mu.Unlock()
	v, known := m.vectors[name]
	if !known {
		if v = create(); m.registry.Register(v) != nil {
			v = nil
		}
		m.vectors[name] = v
	}
	return v
}

type handler struct {
	metrics *Metrics
	tags    map[string]string
}

func (h handler) WithTags(tags map[string]string) client.MetricsHandler {
	merged := make(map[string]string, len(h.tags)+len(tags))
	maps.Copy(merged, h.tags)
	maps.Copy(merged, tags)
	return handler{h.metrics, merged}
}

func (h handler) Counter(name string) client.MetricsCounter {
	c, ok := series[prometheus.Counter](h, name, func(f family) prometheus.Collector {
		return prometheus.NewCounterVec(prometheus.CounterOpts{Name: name, Help: f.help}, f.labels)
	})
	if !ok {
		return client.MetricsNopHandler.Counter(name)
	}
	return counter{c}
}

func (h handler) Gauge(name string) client.MetricsGauge {
	g, ok := series[prometheus.Gauge](h, name, func(f family) prometheus.Collector {
		return prometheus.NewGaugeVec(prometheus.GaugeOpts{Name: name, Help: f.help}, f.labels)
	})
	if !ok {
		return client.MetricsNopHandler.Gauge(name)
	}
	return gauge{g}
}

func (h handler) Timer(name string) client.MetricsTimer {
	if _, reserved := h.tags["le"]; reserved { // Prometheus would panic
		return client.MetricsNopHandler.Timer(name)
	}
	o, ok := series[prometheus.Observer](h, name, func(f family) prometheus.Collector {
		return prometheus.NewHistogramVec(prometheus.HistogramOpts{Name: name, Help: f.help, Buckets: f.buckets}, f.labels)
	})
	if !ok {
		return client.MetricsNopHandler.Timer(name)
	}
	return timer{o}
}

// series returns the series of kind S that h's tags select under name.
func series[S any](h handler, name string, create func(family) prometheus.Collector) (s S, ok bool) {
	f, isOwn := own[name]
	if !isOwn {
		f = family{help: "Reported by the Temporal SDK.", labels: slices.Sorted(maps.Keys(h.tags)), buckets: sdkBuckets}
	}
	vector, ok := h.metrics.vector(name, func() prometheus.Collector { return create(f) }).(interface {
		GetMetricWith(prometheus.Labels) (S, error)
	})
	if !ok {
		return s, false
	}
	labels := make(prometheus.Labels, len(f.labels))
	for _, label := range f.labels {
		labels[label] = h.tags[label]
	}
	s, err := vector.GetMetricWith(labels)
	return s, err == nil
}

type counter struct{ c prometheus.Counter }

func (c counter) Inc(n int64) { c.c.Add(float64(max(n, 0))) }

type gauge struct{ g prometheus.Gauge }

func (g gauge) Update(v float64) { g.g.Set(v) }

type timer struct{ o prometheus.Observer }

func (t timer) Record(d time.Duration) { t.o.Observe(d.Seconds()) }
