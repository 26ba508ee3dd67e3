package evidence

import (
	"bytes"
	"cmp"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
)

// A kubelet counts lines, and one line can be of any length.
func TestALongLogCostsNoMoreMemory(t *testing.T) {
	chunk := bytes.Repeat([]byte("x"), 32<<10)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	var end tail
	for range 100 << 20 / len(chunk) {
		_, _ = end.Write(chunk)
	}
	_, _ = end.Write([]byte("the cause"))
	runtime.ReadMemStats(&after)

	assert.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(4<<20))
	assert.True(t, bytes.HasSuffix(end.kept, []byte("xthe cause")))
	assert.Greater(t, len(end.kept), logBytes)
}

func TestTheLinesThatMatter(t *testing.T) {
	for log, want := range map[string][]string{
		"":                      {},
		"a\nb\n\nc\nd\n":        {"b", "c", "d"},
		"E0102 x\nI0102 y\nbye": {"E0102 x"},
		"cannot bind\nretrying\nPanic: nil\nexit": {"cannot bind", "Panic: nil"},
		strings.Repeat("é", 1000):                 {strings.Repeat("é", 150) + "…"},
	} {
		assert.Equal(t, want, telling(log))
	}
}

func TestAContainerKeepsOnlyWhatIsKnownToBeHarmless(t *testing.T) {
	got := (&view{}).plainContainer(corev1.Container{
		Name: "plugin", Command: []string{"run", "--password"}, Args: []string{"hunter22", "-v=4"}, WorkingDir: "/home/somebody",
		Env: []corev1.EnvVar{{Name: "FEATURE_GATES", Value: "A=true"}, {Name: "PROXY", Value: "inner"}},
	})
	assert.Equal(t, corev1.Container{
		Name: "plugin", Command: []string{"run --password [redacted] -v=4"},
		Env: []corev1.EnvVar{{Name: "FEATURE_GATES", Value: "A=true"}, {Name: "PROXY", Value: "[redacted]"}},
	}, got)
}

func TestTenantsAreTakenOutOfTheDriversText(t *testing.T) {
	v := new(view)
	v.subject.Domain.Namespace, v.subject.Driver.Namespaces = "rejoin", []string{"dra"}
	for text, want := range map[string]string{
		"Processing added or updated ComputeDomain: team-a/llm/0a1b":                      "Processing added or updated ComputeDomain: [redacted]/0a1b",
		`"Unprepared" claim="vision/train-0-imex" err=nil`:                                `"Unprepared" claim="[redacted]" err=nil`,
		`error for pod named 'b/c': gone`:                                                 `error for pod named '[redacted]': gone`,
		`{"namespace":"vision"} of vision`:                                                `{"namespace":"[redacted]"} of [redacted]`,
		"ComputeDomain: rejoin/probe-1, pod dra/plugin, claim nvidia.com/gpu in /var/run": "",
	} {
		assert.Equal(t, cmp.Or(want, text), v.text(text))
	}
}
