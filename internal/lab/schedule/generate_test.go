package schedule

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestASeedGivesOneSchedule(t *testing.T) {
	assert.Equal(t, Generate(7), Generate(7))
	assert.NotEqual(t, Generate(7).Faults, Generate(8).Faults)
}

func TestThreeHundredSchedulesHaveEverythingOften(t *testing.T) {
	honest := []Kind{
		UnrelatedLabel, Bystander, GitOpsSync, EvictPlugin, OperatorRolls, OperatorCordon, StartupTaint, DomainRebuilt,
		NodeRecreated, Graceful, ClockJumps, ReplyDropped, Kill, Reset,
	}
	kinds, landmarks, honestRuns := map[Kind]int{}, map[Landmark]int{}, 0
	for seed := range uint64(300) {
		s, harmless := Generate(1+seed), true
		assert.LessOrEqual(t, len(s.Faults), 3, s)
		assert.NotContains(t, s.String(), "\n")
		for _, f := range s.Faults {
			kinds[f.Kind]++
			landmarks[f.At]++
			harmless = harmless && slices.Contains(honest, f.Kind)
			assert.False(t, f.At == SlowBMC && s.BMCLag == 0, s)
		}
		kinds[LaggingBMC] += one(s.BMCLag > 0)
		honestRuns += one(harmless)
	}
	for _, kind := range Kinds() {
		assert.GreaterOrEqual(t, kinds[kind], 6, kind)
	}
	for landmark := range Settling + 1 {
		assert.GreaterOrEqual(t, landmarks[landmark], 25, landmark)
	}
	assert.InDelta(t, 130, honestRuns, 40)
}
