// Package schedule attacks a run with faults that nobody chose, and says
// whether its result was deserved.
//
// [Generate] makes a [Schedule] from a seed. Whoever plays it keeps a [Log] of
// what really happened, which may be less than the schedule meant, and at other
// times. [Judge] compares the run's report with that log alone.
//
// The package reads no clock and imports none of the product.
package schedule

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"
)

// The times of every schedule's run.
const (
	Down     = time.Second // from the reset to the boot
	Recovery = time.Second // from the boot to the last stage
	Settle   = 3 * time.Second
)

// OtherGPUDriver is the version that the target returns on after [OtherDriver].
const OtherGPUDriver = "590.44.01"

// Schedule is what is done to one run.
type Schedule struct {
	Seed  uint64
	Trays int
	// BMCLag is how long the target's BMC takes to accept each connection, once the probe has formed.
	BMCLag time.Duration
	Faults []Fault // in the order of their landmarks
}

// Fault is one thing that is done, some time after a landmark.
type Fault struct {
	Kind  Kind
	At    Landmark
	Delay time.Duration
	// Lasts is how long a cordon or a taint stands, or a killed worker stays away.
	Lasts time.Duration
	// Back is how far a Reset goes: from 0, the last step, towards 1, the first.
	Back float64
}

// ResetPoint picks one of a run's steps so far, by its index, for a Reset that goes so far back.
func ResetPoint(back float64, steps int) int { return int(math.Round((1 - back) * float64(steps-1))) }

// Landmark is a point of a run. Faults that were timed by the clock alone would
// mostly miss the short ones.
type Landmark int

// The landmarks, in their order.
const (
	Forming     Landmark = iota // the run has started, and its probe has yet to form
	BeforeReset                 // the probe has formed
	SlowBMC                     // the BMC has begun to keep a connection waiting
	WhileDown
	AtBoot
	MidRecovery // the driver's plugin is back
	LastStage   // every stage holds
	Settling    // the same, with delays that reach past the settling's end
)

func (l Landmark) String() string {
	return [...]string{"forming", "before-reset", "slow-bmc", "down", "boot", "mid-recovery", "last-stage", "settling"}[l]
}

func (f Fault) String() string {
	text := fmt.Sprintf("%s@%s", f.Kind, f.At)
	if f.Delay > 0 {
		text += "+" + f.Delay.String()
	}
	if f.Lasts > 0 {
		text += " for " + f.Lasts.String()
	}
	if f.Kind == Reset {
		text += fmt.Sprintf(" back %.0f%%", 100*f.Back)
	}
	return text
}

func (s Schedule) String() string {
	parts := []string{fmt.Sprintf("seed %d: %d trays", s.Seed, s.Trays)}
	if s.BMCLag > 0 {
		parts = append(parts, fmt.Sprintf("%s %s", LaggingBMC, s.BMCLag))
	}
	for _, f := range s.Faults {
		parts = append(parts, f.String())
	}
	return strings.Join(parts, ", ")
}

// Has reports whether the schedule has a fault of one of the kinds.
func (s Schedule) Has(kinds ...Kind) bool {
	return slices.ContainsFunc(s.Faults, func(f Fault) bool { return slices.Contains(kinds, f.Kind) })
}

// MayTimeOut reports whether a fault may keep the probe from forming, or a stage from holding.
func (s Schedule) MayTimeOut() bool {
	return s.Has(TargetDies, PeerDies, TargetPowersOff, PeerPowersOff, StaleDaemon, StaleLabel, OtherMachine, OtherDriver, TargetReboots)
}
