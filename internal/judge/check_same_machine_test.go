package judge

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/kube"
)

func TestOnlyTheSameMachinePasses(t *testing.T) {
	tell(t, map[string]story{
		"another machine":      {events: amid(swapped), want: "fail machine_changed", says: `was machine-n1 and is now "another-machine"`},
		"and then the old one": {events: amid(swapped, func(w *world) { w.node().SystemUUID = w.subject.SystemUUID }), want: "fail machine_changed"},
		"no UUID any more":     {events: amid(func(w *world) { w.node().SystemUUID = "" }), want: "fail machine_changed"},
		"another letter case":  {events: amid(func(w *world) { w.node().SystemUUID = strings.ToUpper(w.subject.SystemUUID) }), want: pass},
	})
	never := rebooting(t, func(w *world) { w.subject.SystemUUID = "" }).play(recovers()...).verdict()
	assert.Equal(t, "same_machine:off", statuses(never))
}

func TestMachineThatReturnsAsAnotherNodeIsNamed(t *testing.T) {
	w := rebooting(t).play(goesDown)
	w.verdict()
	twin := kube.Node{Name: "localhost", SystemUUID: w.subject.SystemUUID, Created: w.now}
	got := w.ledger.Close(Closing{Nodes: append(w.Nodes, twin)}).Conclude(api.Report{})
	assert.Equal(t, notConfirmed, gist(got))
	assert.Contains(t, got.Message, "has come back as another Node, localhost")
}
