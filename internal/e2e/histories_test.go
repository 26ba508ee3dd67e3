package e2e

import (
	"bytes"
	"compress/gzip"
	"flag"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/stretchr/testify/require"
	enumspb "go.temporal.io/api/enums/v1"
	historypb "go.temporal.io/api/history/v1"
	taskqueuepb "go.temporal.io/api/taskqueue/v1"
	"go.temporal.io/api/temporalproto"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protopath"
	"google.golang.org/protobuf/reflect/protorange"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/rejoin/rejoin/internal/lab"
)

var historiesDir = flag.String("histories", "", "record workflow histories into this folder")

// TestRecordHistories records what package workflows replays: for each story,
// the first workflow of each type.
func TestRecordHistories(t *testing.T) {
	if *historiesDir == "" {
		t.Skip("run `make histories`")
	}
	for name, story := range map[string]struct {
		scenario  string
		workflows int
		tell      func(*bench)
	}{
		"pass":         {"quick", 2, certifies("pass")},
		"stage-failed": {"label-stale", 2, certifies("fail")},
		"never-down":   {"never-down", 2, certifies("fail")},
		"intervention": {"uncordon", 2, certifies("fail")},
		"cancelled": {"quick", 2, func(b *bench) {
			p, boot := b.startUntil(nodeDown, nil)
			b.execution(p).cancel()
			boot()
			require.Equal(b.t, "cancelled", p.wait().report().Reason)
		}},
		"reboot": {"quick", 1, func(b *bench) { require.Zero(b.t, b.startReboot(b.Target()).wait().code) }},
		"campaign": {"quick", 5, func(b *bench) {
			require.Zero(b.t, b.run("qualify", "--selector", lab.LabelRack+"="+b.Name, "--yes").code)
		}},
		"window": {"quick", 2, func(b *bench) {
			var open struct {
				RunID string `json:"run_id"`
			}
			b.run("maintain", "--rack", b.Name, "-o", "json").decode(&open)
			require.Zero(b.t, b.run("maintain", "--end", open.RunID).code)
		}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := named(t, story.scenario)
			s.Rack.Trays = 2
			b := stage(t, s)
			b.startService()
			story.tell(b)
			b.saveHistories(name, story.workflows)
		})
	}
}

func certifies(verdict string) func(*bench) {
	return func(b *bench) { require.Equal(b.t, verdict, b.certify().Verdict) }
}

func (b *bench) saveHistories(story string, atLeast int) {
	saved := map[string]bool{}
	for _, history := range b.console().histories(atLeast) {
		kind := history.GetEvents()[0].GetWorkflowExecutionStartedEventAttributes().GetWorkflowType().GetName()
		if saved[kind] || kind == "PlanNode" && story != "pass" {
			continue
		}
		saved[kind] = true
		anonymise(b.t, history)
		text, err := temporalproto.CustomJSONMarshalOptions{}.Marshal(history)
		require.NoError(b.t, err)
		var packed bytes.Buffer
		w := gzip.NewWriter(&packed)
		_, _ = w.Write(text) // Close reports it.
		require.NoError(b.t, w.Close())
		require.NoError(b.t, os.WriteFile(filepath.Join(*historiesDir, kind+"-"+story+".json.gz"), packed.Bytes(), 0o644))
	}
}

// anonymise takes the recording machine out of a history.
func anonymise(t *testing.T, history *historypb.History) {
	require.NoError(t, protorange.Range(history.ProtoReflect(), func(at protopath.Values) error {
		message, ok := at.Index(-1).Value.Interface().(protoreflect.Message)
		if !ok {
			return nil
		}
		if identity := message.Descriptor().Fields().ByName("identity"); identity != nil && message.Has(identity) {
			message.Set(identity, protoreflect.ValueOfString("rejoin"))
		}
		if queue, ok := message.Interface().(*taskqueuepb.TaskQueue); ok && queue.GetKind() == enumspb.TASK_QUEUE_KIND_STICKY {
			queue.Name = "sticky"
		}
		return nil
	}))

	raw, err := proto.Marshal(history)
	require.NoError(t, err)
	host, err := os.Hostname()
	require.NoError(t, err)
	traces := regexp.MustCompile(`.{0,30}(@` + regexp.QuoteMeta(host) + `|` + regexp.QuoteMeta(host) + `:|` + regexp.QuoteMeta(os.TempDir()) + `/).{0,30}`)
	require.Empty(t, traces.FindAllString(string(raw), 3), "traces of this machine")
}
