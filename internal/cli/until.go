package cli

import (
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/rejoin/rejoin/api"
)

// A deadline is the value of --until: a duration, a time of day or an instant.
type deadline struct {
	text  string
	after time.Duration
	at    time.Time
	daily bool // at is the next such time of day
	// byDefault is how long a run may reboot if its request does not say.
	byDefault time.Duration
}

func untilFlag(cmd *cobra.Command, d *deadline, byDefault time.Duration) {
	d.byDefault = byDefault
	cmd.Flags().Var(d, "until", "send no reboot after this: 8h, 06:30 or 2026-12-26T06:30:00Z (default "+api.Duration(byDefault).String()+")")
}

func (d *deadline) String() string { return d.text }

func (d *deadline) Type() string { return "TIME|DURATION" }

func (d *deadline) Set(text string) error {
	parsed, err := parseDeadline(text, time.Now())
	parsed.byDefault = d.byDefault
	if *d = parsed; errors.Is(err, errPassed) {
		return nil // the command may be repeating one whose run has yet to end
	}
	return err
}

var errPassed = errors.New("that time has passed")

// ahead refuses a deadline that no new run could meet.
func (d deadline) ahead() error {
	if !d.at.IsZero() && !d.at.After(time.Now()) {
		return fmt.Errorf("--until %s: %w", d.text, errPassed)
	}
	return nil
}

func parseDeadline(text string, now time.Time) (deadline, error) {
	if after, err := time.ParseDuration(text); err == nil && after > 0 {
		return deadline{text: text, after: after}, nil
	}
	if clock, err := time.Parse("15:04", text); err == nil {
		at := time.Date(now.Year(), now.Month(), now.Day(), clock.Hour(), clock.Minute(), 0, 0, now.Location())
		if !at.After(now) {
			at = at.AddDate(0, 0, 1)
		}
		return deadline{text: text, at: at, daily: true}, nil
	}
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04Z07:00", "2006-01-02T15:04:05", "2006-01-02T15:04", time.DateTime, "2006-01-02 15:04"} {
		if at, err := time.ParseInLocation(layout, text, now.Location()); err == nil && at.After(now) {
			return deadline{text: text, at: at}, nil
		} else if err == nil {
			return deadline{text: text, at: at}, errPassed
		}
	}
	return deadline{}, errors.New("write a duration such as 8h, a time of day such as 06:30, or a time such as 2026-12-26T06:30:00Z")
}

// from is the deadline of a run that starts at a time; zero if none was given.
func (d deadline) from(start time.Time) time.Time {
	if d.after > 0 {
		return start.Add(d.after)
	}
	return d.at
}

// startSlack is how far a run's start, by Temporal's clock, may lie from the moment that a duration was counted from.
const startSlack = time.Minute

// admits reports whether a run's deadline is the one that d gave when the run
// started, and no later than the one that d gives now. So a repeated "8h"
// neither ends a run's permission nor renews it.
func (d deadline) admits(has, started, now time.Time) bool {
	switch {
	case has.After(d.from(now)):
		return false
	case d.after > 0:
		return d.from(started).Sub(has) <= startSlack
	case d.daily:
		return has.In(d.at.Location()).Format(time.TimeOnly) == d.at.Format(time.TimeOnly)
	}
	return has.Equal(d.at)
}
