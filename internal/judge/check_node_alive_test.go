package judge

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestReadyIsNotLife(t *testing.T) {
	tell(t, map[string]story{
		"the target dies as its last stage holds": {events: recoversThen(dies(target)), want: "fail node_not_registered", says: "no heartbeat has come from n1"},
		"a second before the settling ends":       {events: recoversThen(after(28*time.Second), dies(target)), want: "fail node_not_registered"},
		"a peer dies":                             {events: amid(dies(peer)), want: "fail domain_not_ready", says: "no heartbeat has come from n2"},
		"Kubernetes notices":                      {events: recoversThen(dies(target), after(50*time.Second), goesDown), want: "fail node_not_registered -node"},
		"a heartbeat is late": {
			events: recoversThen(dies(target), after(45*time.Second), func(w *world) { delete(w.diedAt, target) }), want: pass, says: "unaided, 9s after",
		},
	})
}

func TestLeasesAreReadOnlyAfterTheSettling(t *testing.T) {
	w := rebooting(t)
	for _, e := range append([]event{goesDown}, recovers()...) {
		nodes, _ := w.play(e).ledger.Leases(w.now)
		assert.Empty(t, nodes)
	}
	nodes, since := w.ledger.Leases(w.now.Add(time.Minute))
	assert.Equal(t, []string{target, peer}, nodes)
	assert.Equal(t, w.now.Add(30*time.Second), since)
}
