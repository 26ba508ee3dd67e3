package evidence

import (
	"context"
	"encoding/json"
	"errors"
	"net"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/rejoin/rejoin/internal/bmc"
	"github.com/rejoin/rejoin/internal/phrase"
	"github.com/rejoin/rejoin/internal/state"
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
		e.Detail = r.secrets.Text(phrase.Clip(err.Error()))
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

// Case is all that has been kept of a run.
type Case struct {
	Exhibits []Exhibit `json:"exhibits"`
}

// The files of a case: what was read before the reset, and at the end.
const beforeFile, afterFile = "before.json", "after.json"

// Open reads a case. Its error is that of the part from the end of the run.
func Open(folder state.Evidence) (Case, error) {
	before, _ := load(folder, beforeFile) // another worker may have it
	after, err := load(folder, afterFile)
	all := slices.Concat(before.Exhibits, after.Exhibits)
	slices.SortStableFunc(all, func(a, b Exhibit) int { return strings.Compare(a.Path, b.Path) })
	return Case{all}, err
}

func load(folder state.Evidence, name string) (c Case, _ error) {
	text, err := folder.Load(name)
	if err != nil {
		return c, err
	}
	return c, json.Unmarshal(text, &c)
}

func (c Case) save(folder state.Evidence, name string) error {
	text, err := json.Marshal(c)
	if err != nil {
		return err
	}
	return folder.Save(name, text)
}

// Value decodes an exhibit. It is zero if there is none.
func Value[T any](c Case, path string) (value T) {
	if i := slices.IndexFunc(c.Exhibits, func(e Exhibit) bool { return e.Path == path }); i >= 0 {
		_ = json.Unmarshal([]byte(c.Exhibits[i].Text), &value) // it may have no text
	}
	return value
}
