package judge

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestResetForgetsNothingThatCounts(t *testing.T) {
	for name, s := range map[string]story{
		"a write":           {events: []event{boots, turnsReady, cordoned("kubectl")}, want: "fail intervention"},
		"a deletion":        {events: []event{boots, turnsReady, deleted(daemon)}, want: "fail intervention"},
		"a peer's boot":     {events: []event{func(w *world) { w.peer().BootID = "other" }}, want: "fail unexpected_reboot"},
		"a missed deadline": {events: append(recovers("stamp"), after(16*time.Minute)), want: noLabel},
		"nothing":           {events: recovers(), want: pass},
	} {
		var recorded Testimony
		require.NoError(t, json.Unmarshal([]byte(asJSON(t, rebooting(t).play(s.events...).ledger.Testimony())), &recorded))
		assert.Equal(t, s.want == pass, recorded.Fingerprint() == 0, name)

		again := rebooting(t)
		again.ledger = again.ledger.Hear(recorded)
		assert.Equal(t, s.want, gist(again.miss(recovers()...).verdict()), name)
	}
}
