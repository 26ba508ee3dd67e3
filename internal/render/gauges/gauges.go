// Package gauges lays out what is certified for Prometheus.
package gauges

import (
	"io"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/common/expfmt"

	"github.com/rejoin/rejoin/internal/fleet"
	"github.com/rejoin/rejoin/internal/render/view"
	"github.com/rejoin/rejoin/internal/seq"
)

func gauge(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc(name, help, append([]string{"node", "rack"}, labels...), nil)
}

var (
	readable = prometheus.NewDesc("rejoin_fleet_readable", "1 if the nodes' states could be read. Otherwise their gauges are absent.", nil, nil)
	state    = gauge("rejoin_node_state", "1 for the state that the node is in, and 0 for the others.", "state")
	flag     = gauge("rejoin_node_flag", "1 for each flag that the node has.", "flag")
	lastAt   = gauge("rejoin_node_last_attempt_timestamp_seconds", "When its newest attempt ended.")
	recovery = gauge("rejoin_node_recovery_seconds", "How long its last pass took, from the reboot request.")
)

// Collector has the gauges of whatever report it is given at each scrape.
func Collector(read func() (fleet.Report, error)) prometheus.Collector { return collector(read) }

type collector func() (fleet.Report, error)

// Describe names nothing, so that registering reads no cluster.
func (collector) Describe(chan<- *prometheus.Desc) {}

func (read collector) Collect(out chan<- prometheus.Metric) {
	set := func(desc *prometheus.Desc, value float64, labels ...string) {
		out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, seq.Map(labels, view.Clean)...)
	}
	report, err := read()
	if set(readable, one(err == nil)); err != nil {
		return
	}
	for _, rack := range view.OfFleet(report).Racks {
		for _, n := range rack.Nodes {
			for _, s := range fleet.States() {
				set(state, one(s == n.Node.State), n.Node.Node, n.Rack, string(s))
			}
			for _, f := range n.Flags {
				set(flag, 1, n.Node.Node, n.Rack, f.Name)
			}
			if len(n.Attempts) > 0 {
				set(lastAt, float64(n.Attempts[0].At.Unix()), n.Node.Node, n.Rack)
			}
			if pass := n.LastPass(); pass.Verdict != "" {
				set(recovery, pass.ElapsedSeconds, n.Node.Node, n.Rack)
			}
		}
	}
}

func one(holds bool) float64 {
	if holds {
		return 1
	}
	return 0
}

// Fleet writes the gauges in the text format, as for a node exporter's folder.
func Fleet(w io.Writer, report fleet.Report) error {
	registry := prometheus.NewRegistry()
	registry.MustRegister(Collector(func() (fleet.Report, error) { return report, nil }))
	families, err := registry.Gather()
	for i := 0; err == nil && i < len(families); i++ {
		_, err = expfmt.MetricFamilyToText(w, families[i])
	}
	return err
}
