package cli

import (
	"errors"
	"time"

	"github.com/spf13/cobra"
)

// A deadline is the value of --until: a duration, a time of day or an instant.
type deadline struct {
	text  string
	after time.Duration
	at    time.Time
}

func untilFlag(cmd *cobra.Command, d *deadline, byDefault string) {
	cmd.Flags().Var(d, "until", "send no reboot after this: 8h, 06:30 or 2026-12-26T06:30:00Z (default "+byDefault+")")
}

func (d *deadline) String() string { return d.text }

func (d *deadline) Type() string { return "TIME|DURATION" }

func (d *deadline) Set(text string) (err error) {
	*d, err = parseDeadline(text, time.Now())
	return err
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
		return deadline{text: text, at: at}, nil
	}
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04Z07:00", "2006-01-02T15:04:05", "2006-01-02T15:04", time.DateTime, "2006-01-02 15:04"} {
		if at, err := time.ParseInLocation(layout, text, now.Location()); err == nil && at.After(now) {
			return deadline{text: text, at: at}, nil
		} else if err == nil {
			return deadline{}, errors.New("that time has passed")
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
