package telemetry

import (
	"context"
	"errors"
	"io"
	stdlog "log"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/log"
	"go.uber.org/zap"
	"google.golang.org/grpc/grpclog"
	"k8s.io/klog/v2"
)

func logged(t *testing.T, level string, write func(*zap.Logger)) string {
	t.Helper()
	var out strings.Builder
	l, err := NewLogger(&out, level)
	require.NoError(t, err)
	write(l)
	return out.String()
}

func TestAnEntryIsOnePrintableLine(t *testing.T) {
	const nasty = "é\x1b[2J\r\n\u009b\u202e\x7f\xff"
	out := logged(t, "", func(l *zap.Logger) { l.Error(nasty, zap.String("node", nasty)) })
	assert.Contains(t, out, `ERROR é\x1b[2J\r\n\u009b\u202e\x7f`)
	assert.Equal(t, 1, strings.Count(out, "\n"))
	assert.False(t, strings.ContainsAny(out, "\x1b\r\u009b\u202e\x7f"), "%q", out)
}

func TestUnknownLevel(t *testing.T) {
	for _, level := range []string{"loud", "fatal"} {
		_, err := NewLogger(io.Discard, level)
		assert.ErrorContains(t, err, "use debug, info, warn or error")
	}
}

func TestLibrariesLogHereAndQuietly(t *testing.T) {
	libraries := func(*zap.Logger) {
		klog.Info("klog chatter")
		klog.ErrorS(errors.New("gone"), "klog trouble")
		klog.ErrorS(context.Canceled, "a request that was called off")
		grpclog.Error("grpc trouble")
		stdlog.Print("stdlib chatter")
	}
	out := logged(t, "info", libraries)
	assert.Contains(t, out, "WARN kubernetes klog trouble")
	assert.Equal(t, 1, strings.Count(out, "\n"), out)

	out = logged(t, "debug", libraries)
	for _, want := range []string{"klog chatter", "called off", "grpc trouble", "stdlib chatter"} {
		assert.Contains(t, out, want)
	}
}

func TestTemporalLoggerKeepsFieldsAndDropsStacks(t *testing.T) {
	out := logged(t, "info", func(l *zap.Logger) {
		sdk := log.With(TemporalLogger(l), "WorkflowID", "w")
		sdk.Debug("hidden")
		sdk.Error("Workflow panic", "StackTrace", "goroutine 1", "Attempt", 2)
	})
	assert.Regexp(t, `^\S+ ERROR Workflow panic \{"WorkflowID": "w", "Attempt": 2\}\n$`, out)
}

func get(t *testing.T, url string) (int, string) {
	t.Helper()
	resp, err := http.Get(url)
	require.NoError(t, err)
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	require.NoError(t, err)
	return resp.StatusCode, string(body)
}

func TestMetrics(t *testing.T) {
	m := NewMetrics()
	h := m.Temporal().WithTags(map[string]string{"namespace": "default"})
	h.WithTags(map[string]string{"stage": "domain_ready"}).Timer("rejoin_stage_seconds").Record(50 * time.Minute)
	h.WithTags(map[string]string{"verdict": "pass", "reason": ""}).Counter("rejoin_verdicts_total").Inc(1)
	h.WithTags(map[string]string{"verdict": "fail", "reason": "intervention"}).Counter("rejoin_verdicts_total").Inc(2)
	h.WithTags(map[string]string{"outcome": "accepted"}).Counter("rejoin_resets_total").Inc(1)
	h.Gauge("temporal_slots").Update(7)
	h.Counter("temporal_request").Inc(3)
	h.Timer("temporal_request_latency").Record(time.Second)

	// None of these fits, and none may panic or spoil the scrape.
	h.Counter("temporal_slots").Inc(1)
	h.WithTags(map[string]string{"outcome": "\xff"}).Counter("rejoin_resets_total").Inc(1)
	h.WithTags(map[string]string{"le": "1"}).Timer("temporal_reserved_label").Record(1)
	h.Timer("go_goroutines").Record(1)

	addr, stop, err := Serve("127.0.0.1:0", m, nil)
	require.NoError(t, err)
	defer stop()
	code, body := get(t, "http://"+addr+"/metrics")
	assert.Equal(t, http.StatusOK, code)
	for _, want := range []string{
		`rejoin_stage_seconds_bucket{stage="domain_ready",le="1"} 0`,
		`rejoin_stage_seconds_bucket{stage="domain_ready",le="3600"} 1`,
		`rejoin_stage_seconds_sum{stage="domain_ready"} 3000`,
		`rejoin_verdicts_total{reason="",verdict="pass"} 1`,
		`rejoin_verdicts_total{reason="intervention",verdict="fail"} 2`,
		`rejoin_resets_total{outcome="accepted"} 1`,
		`temporal_slots{namespace="default"} 7`,
		`# TYPE temporal_request counter`,
		`temporal_request{namespace="default"} 3`,
		`temporal_request_latency_bucket{namespace="default",le="0.25"} 0`,
		`temporal_request_latency_bucket{namespace="default",le="3600"} 1`,
	} {
		assert.Contains(t, body, "\n"+want+"\n")
	}
	assert.NotRegexp(t, "otel_|target_info", body)
}

func TestHealthAndReadiness(t *testing.T) {
	var up atomic.Bool
	addr, stop, err := Serve("127.0.0.1:0", NewMetrics(), func(context.Context) error {
		if !up.Load() {
			return errors.New("no Temporal yet")
		}
		return nil
	})
	require.NoError(t, err)
	defer stop()

	code, _ := get(t, "http://"+addr+"/healthz")
	assert.Equal(t, http.StatusOK, code)
	code, body := get(t, "http://"+addr+"/readyz")
	assert.Equal(t, http.StatusServiceUnavailable, code)
	assert.Equal(t, "no Temporal yet\n", body)
	up.Store(true)
	code, _ = get(t, "http://"+addr+"/readyz")
	assert.Equal(t, http.StatusOK, code)

	_, _, err = Serve(addr, NewMetrics(), nil)
	assert.ErrorContains(t, err, addr+" is already in use")
}
