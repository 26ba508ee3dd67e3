package judge

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func asJSON(t *testing.T, value any) string {
	t.Helper()
	data, err := json.Marshal(value)
	require.NoError(t, err)
	return string(data)
}

func TestLedgerSurvivesJSONAtEveryStep(t *testing.T) {
	for name, events := range map[string][]event{
		"healthy":    recovers(),
		"old daemon": append([]event{starts(daemon)}, recovers(daemon)...),
		"crash":      recoversThen(crashes(daemon)),
		"eventful": amid(cordoned("kubectl"), uncordoned, tainted("cilium-agent", "starting"), untainted,
			deleted(plugin), replaced(plugin), rolledOut("gpu-operator", discovery), rebuilt("argocd-controller"), goesDown, turnsReady),
	} {
		t.Run(name, func(t *testing.T) {
			w := rebooting(t)
			for _, e := range events {
				var copied Ledger
				require.NoError(t, json.Unmarshal([]byte(asJSON(t, w.ledger)), &copied))
				w.ledger = copied
				w.play(e)
			}
			assert.JSONEq(t, asJSON(t, rebooting(t).play(events...).verdict()), asJSON(t, w.verdict()))
		})
	}
}

func TestLedgerIsAValue(t *testing.T) {
	w := rebooting(t).play(boots, turnsReady, deleted(plugin))
	earlier := w.ledger
	want := asJSON(t, earlier)
	w.play(cordoned("kubectl"), rolledOut("gpu-operator", plugin)).play(recovers()...).verdict()
	earlier.Absorb(w.ledger)
	assert.JSONEq(t, want, asJSON(t, earlier))
}

// Two workers have watched one run, and only the earlier saw the trouble.
func TestMergeKeepsAllThatCountsAgainstTheNode(t *testing.T) {
	for want, seen := range map[string][]event{
		"fail intervention":      {cordoned("kubectl")},
		"fail unexpected_reboot": {func(w *world) { w.peer().BootID = "other" }},
		pass:                     {boots, turnsReady},
	} {
		witness := rebooting(t).play(seen...).ledger
		for _, merge := range []func(a, b Ledger) Ledger{Merge, func(a, b Ledger) Ledger { return Merge(b, a) }} {
			w := rebooting(t).play(recovers()...)
			w.ledger = merge(w.ledger, witness)
			assert.Equal(t, w.now, w.ledger.SeenAt, "the later one leads")
			assert.Equal(t, want, gist(w.verdict()))
		}
	}
}

func TestAbsorb(t *testing.T) {
	absorbed := func(w *world, witnessed ...event) string {
		w.ledger = w.ledger.Absorb(rebooting(t).play(witnessed...).ledger)
		return gist(w.play(after(time.Second)).verdict())
	}
	recovered := func() *world { return rebooting(t).play(recovers()...) }

	unseenRestart := rebooting(t).play(together(starts(daemon), boots)).play(recovers("boot", daemon)...)
	assert.Equal(t, noDaemon, absorbed(unseenRestart, starts(daemon)), "a container of the old boot")
	assert.Equal(t, "fail intervention", absorbed(recovered(), boots, turnsReady, deleted(daemon)), "a deletion")
	assert.Equal(t, noLabel, absorbed(recovered(), append(recovers("stamp"), after(16*time.Minute))...), "a missed deadline")

	secondBoot := rebooting(t).play(together(boots, dropsEvents, boots)).play(recovers("boot")...)
	assert.Equal(t, "fail unexpected_reboot", absorbed(secondBoot, boots), "each has seen another boot")
}

func TestWhatCannotBeUndoneAsksForAFreshLook(t *testing.T) {
	irrevocable := func(w *world, e event) bool {
		before := w.ledger
		return w.play(e).ledger.Irrevocable(before)
	}
	assert.True(t, irrevocable(rebooting(t), starts(daemon)), "counted as old")
	assert.True(t, irrevocable(rebooting(t).play(boots), after(11*time.Minute)), "given up")
	assert.True(t, irrevocable(rebooting(t).play(recovers()...), after(time.Minute)), "decided")
	assert.False(t, irrevocable(rebooting(t).play(boots), starts(daemon)))
}

func TestFindingsChangeWithWhatTheClusterMayNotShowAgain(t *testing.T) {
	changes := func(e event) bool {
		w := rebooting(t).play(recovers()...)
		before := w.ledger.Findings()
		return w.play(e).ledger.Findings() != before
	}
	for name, e := range map[string]event{"cordon": cordoned("kubectl"), "deletion": deleted(plugin), "boot": boots, "lapse": goesDown} {
		assert.True(t, changes(e), name)
	}
	assert.False(t, changes(after(time.Second)))
}
