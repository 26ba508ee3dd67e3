package judge

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/rejoin/rejoin/internal/lab/schedule"
)

// quickSeeds are those that `make chaos` plays against the binary.
const quickSeeds = 300

// rehearseAll plays each seed's schedule against one version of the test, and hands on the oracle's ruling.
func rehearseAll(t *testing.T, test Test, ruled func(*rehearsal, schedule.Ruling)) (tally schedule.Tally) {
	for seed := range uint64(quickSeeds) {
		r := newRehearsal(t, schedule.Generate(1+seed), test)
		report := r.run()
		ruling := schedule.Judge(r.log, report)
		tally.Add(r.log, report, ruling)
		ruled(r, ruling)
	}
	return tally
}

func TestGeneratedSchedulesGetTheVerdictThatTheyDeserve(t *testing.T) {
	tally := rehearseAll(t, CurrentTest(), func(r *rehearsal, ruling schedule.Ruling) {
		assert.Empty(t, ruling.Violations, "%s\n%s", r.Schedule, r.log)
	})
	t.Log(&tally)
	assert.Greater(t, tally.Verdicts["pass"], quickSeeds/4)
	assert.Greater(t, tally.Verdicts["fail"], quickSeeds/4)
	for _, kind := range schedule.Kinds() {
		assert.Equal(t, !slices.Contains(beyondTheJudge, kind), tally.Struck(kind) > 0, "whether %s struck", kind)
	}
}

// Version 1 asks for no heartbeat, compares no machine or driver, and watches few pods.
func TestGeneratedSchedulesExposeAWeakerTest(t *testing.T) {
	exposed := map[schedule.Kind]bool{}
	rehearseAll(t, Test{}, func(r *rehearsal, ruling schedule.Ruling) {
		if len(r.Faults) == 1 && ruling.Finds(schedule.FalsePass) {
			exposed[r.Faults[0].Kind] = true
		}
	})
	for _, kind := range []schedule.Kind{schedule.PeerDies, schedule.OtherMachine, schedule.OtherDriver, schedule.DeleteController} {
		assert.True(t, exposed[kind], "%s, among %v", kind, exposed)
	}
}
