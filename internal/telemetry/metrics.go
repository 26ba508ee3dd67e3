package telemetry

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	otelprom "go.opentelemetry.io/otel/exporters/prometheus"
	"go.opentelemetry.io/otel/sdk/metric"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/contrib/opentelemetry"
)

// family describes the series that share a metric's name.
type family struct {
	help    string
	labels  []attribute.Key // nil for all that a sample carries
	buckets []float64
}

// own lists rejoin's metrics. They carry these labels and none of the SDK's.
var own = map[string]family{
	"rejoin_stage_seconds": {
		help:    "Time from the reboot request until a stage passed.",
		labels:  []attribute.Key{"stage"},
		buckets: []float64{1, 2, 5, 10, 20, 30, 60, 120, 180, 300, 450, 600, 900, 1200, 1800, 2700, 3600},
	},
	"rejoin_verdicts_total": {help: "Finished node runs.", labels: []attribute.Key{"verdict", "reason"}},
	"rejoin_resets_total":   {help: "Reboot requests.", labels: []attribute.Key{"outcome"}},
}

// sdkFamily describes every other metric. Its buckets span a quick call and an
// activity that waits out a reboot.
var sdkFamily = family{
	help:    "Reported by the Temporal SDK.",
	buckets: []float64{.005, .025, .1, .25, 1, 2.5, 10, 30, 60, 300, 900, 3600},
}

// view gives each metric the help, labels and buckets of its family.
func view(instrument metric.Instrument) (metric.Stream, bool) {
	f, isOwn := own[instrument.Name]
	stream := metric.Stream{Name: instrument.Name}
	if isOwn {
		stream.AttributeFilter = attribute.NewAllowKeysFilter(f.labels...)
	} else {
		f = sdkFamily
	}
	stream.Description = f.help
	if instrument.Kind == metric.InstrumentKindHistogram {
		stream.Aggregation = metric.AggregationExplicitBucketHistogram{Boundaries: f.buckets}
	}
	return stream, true
}

// Metrics collects what the Temporal SDK, the workflows and the Go runtime report.
type Metrics struct {
	registry *prometheus.Registry
	handler  client.MetricsHandler
}

// NewMetrics returns an empty set of metrics, apart from those of the process.
func NewMetrics() *Metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	exporter, err := otelprom.New(otelprom.WithRegisterer(registry),
		otelprom.WithoutCounterSuffixes(), otelprom.WithoutScopeInfo(), otelprom.WithoutTargetInfo())
	if err != nil {
		panic(err) // it only registers itself, and the registry is new
	}
	provider := metric.NewMeterProvider(metric.WithReader(exporter), metric.WithView(view))
	return &Metrics{registry, opentelemetry.NewMetricsHandler(opentelemetry.MetricsHandlerOptions{
		Meter:                provider.Meter("rejoin"),
		UseMonotonicCounters: true,
		OnError:              otel.Handle, // logs, where the default panics
	})}
}

// Add serves a collector's metrics too.
func (m *Metrics) Add(c prometheus.Collector) { m.registry.MustRegister(c) }

// Temporal returns the handler for [client.Options]. Names are kept as they
// are, and timers become histograms in seconds.
func (m *Metrics) Temporal() client.MetricsHandler { return m.handler }
