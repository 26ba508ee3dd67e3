package api

import (
	"encoding/json"
	"fmt"
	"time"
)

// Time is an instant that JSON shows in UTC with milliseconds, and as null
// when it is zero.
type Time struct{ time.Time }

// At wraps t.
func At(t time.Time) Time { return Time{t} }

// MarshalJSON implements [json.Marshaler].
func (t Time) MarshalJSON() ([]byte, error) {
	if t.IsZero() {
		return []byte("null"), nil
	}
	return json.Marshal(t.UTC().Format("2006-01-02T15:04:05.000Z"))
}

// Duration is a length of time that JSON shows with its unit, as in "30m".
type Duration time.Duration

// MarshalJSON implements [json.Marshaler].
func (d Duration) MarshalJSON() ([]byte, error) { return json.Marshal(d.String()) }

// UnmarshalJSON refuses a bare number: 30 could be seconds or minutes.
func (d *Duration) UnmarshalJSON(data []byte) error {
	var text string
	if json.Unmarshal(data, &text) == nil {
		if parsed, err := time.ParseDuration(text); err == nil && parsed >= 0 {
			*d = Duration(parsed)
			return nil
		}
	}
	return fmt.Errorf(`%s is not a duration: write a positive number and its unit, such as "30m"`, data)
}

// String leaves out units that are zero: "30m", not "30m0s".
func (d Duration) String() string {
	switch std := time.Duration(d); {
	case std != 0 && std%time.Hour == 0:
		return fmt.Sprintf("%dh", std/time.Hour)
	case std != 0 && std%time.Minute == 0:
		return fmt.Sprintf("%dm", std/time.Minute)
	default:
		return std.String()
	}
}
