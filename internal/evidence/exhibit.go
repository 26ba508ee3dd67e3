package evidence

import (
	"context"
	"encoding/json"
	"errors"
	"net"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/rejoin/rejoin/internal/bmc"
	"github.com/rejoin/rejoin/internal/phrase"
)

// Exhibit is one reading: a file, or why there is none.
type Exhibit struct {
	Path   string    `json:"path"`
	Source string    `json:"source"`
	At     time.Time `json:"at"`
	Status Status    `json:"status"`
	Detail string    `json:"detail,omitempty"`
	Text   string    `json:"text,omitempty"`
}

// Status is what became of a reading.
type Status string

// The statuses. A reading that failed half way may still have some text.
const (
	OK        Status = "ok"
	Truncated Status = "truncated"
	Absent    Status = "absent"
	Forbidden Status = "forbidden"
	TimedOut  Status = "timed out"
	Failed    Status = "failed"
)

// Lacking is true if there was something to read, and it was not.
func (s Status) Lacking() bool { return s == Forbidden || s == TimedOut || s == Failed }

// absent says why there was nothing to read.
type absent string

func (a absent) Error() string { return string(a) }

func statusOf(err error) Status {
	timeout, _ := errors.AsType[net.Error](err)
	switch {
	case err == nil:
		return OK
	case errors.As(err, new(absent)), errors.Is(err, bmc.ErrNotOffered), apierrors.IsNotFound(err), apierrors.IsBadRequest(err):
		return Absent
	case apierrors.IsForbidden(err):
		return Forbidden
	case errors.Is(err, context.DeadlineExceeded), errors.Is(err, context.Canceled), timeout != nil && timeout.Timeout():
		return TimedOut
	}
	return Failed
}

func (r *Recorder) exhibit(path, source, text string, err error) Exhibit {
	e := Exhibit{Path: path, Source: source, At: time.Now().UTC().Round(time.Millisecond), Status: statusOf(err), Text: text}
	if err != nil {
		e.Detail = phrase.Clip(r.secrets.Text(err.Error()))
	}
	return e
}

// valueLimit bounds an exhibit that is no log.
const valueLimit = 1 << 20

// valued is the exhibit of a value, in JSON. One that is empty after an error is left out.
func valued[T any](r *Recorder, path, source string, value T, err error) Exhibit {
	text, _ := json.Marshal(value) // none of them can fail
	var none T
	if empty, _ := json.Marshal(none); err != nil && slices.Equal(text, empty) {
		text = nil
	}
	if len(text) > valueLimit {
		text, err = nil, errors.New("it is larger than 1 MiB")
	}
	return r.exhibit(path, source, string(text), err)
}
