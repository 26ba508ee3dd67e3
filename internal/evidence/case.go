package evidence

import (
	"bytes"
	"encoding/json"
	"path"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/rejoin/rejoin/internal/state"
)

// Case is all that has been kept of a run.
type Case struct {
	Exhibits []Exhibit `json:"exhibits"`
}

// The files of a case: what was read before the reset, and at the end.
const beforeFile, afterFile = "before.json", "after.json"

// Open reads a case. Its error is that of the part from the end of the run.
func Open(folder state.Evidence) (Case, error) {
	before, _ := load[Case](folder, beforeFile) // another worker may have it
	after, err := load[Case](folder, afterFile)
	all := slices.Concat(before.Exhibits, after.Exhibits)
	slices.SortStableFunc(all, func(a, b Exhibit) int { return strings.Compare(a.Path, b.Path) })
	return Case{all}, err
}

func load[T Case | receipt](folder state.Evidence, name string) (c T, _ error) {
	text, err := folder.Load(name)
	if err != nil {
		return c, err
	}
	return c, json.Unmarshal(text, &c)
}

func save[T Case | receipt](folder state.Evidence, name string, c T) error {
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

// A Moment is one of the two at which objects are read.
type Moment string

// The moments: before the reset, and before the clean-up.
const (
	Before Moment = "before"
	After  Moment = "after"
)

func (m Moment) path(kind string) string { return "cluster/" + string(m) + "/" + kind + ".yaml" }

// Nodes are those of the clique.
func (c Case) Nodes(when Moment) []corev1.Node { return Value[[]corev1.Node](c, when.path("nodes")) }

// Pods are the driver's and the probe's.
func (c Case) Pods(when Moment) []corev1.Pod { return Value[[]corev1.Pod](c, when.path("pods")) }

// isLog is false of an exhibit whose text is JSON.
func (e Exhibit) isLog() bool { return path.Ext(e.Path) == ".log" }

var jsonString = regexp.MustCompile(`"(?:[^"\\]|\\.)*"`)

// Rewritten applies edit to all its text. JSON stays JSON.
func (e Exhibit) Rewritten(edit func(string) string) Exhibit {
	e.Path, e.Source, e.Detail = edit(e.Path), edit(e.Source), edit(e.Detail)
	if e.isLog() {
		e.Text = edit(e.Text)
		return e
	}
	e.Text = jsonString.ReplaceAllStringFunc(e.Text, func(quoted string) string {
		var text string
		_ = json.Unmarshal([]byte(quoted), &text) // what is no string is dropped
		edited, _ := json.Marshal(edit(text))
		return string(edited)
	})
	return e
}

// Content is its text, in the format that its path names.
func (e Exhibit) Content() []byte {
	text := []byte(e.Text)
	var indented bytes.Buffer
	if path.Ext(e.Path) == ".yaml" {
		if converted, err := yaml.JSONToYAML(text); err == nil {
			return converted
		}
	} else if !e.isLog() && json.Indent(&indented, text, "", "  ") == nil {
		return append(indented.Bytes(), '\n')
	}
	return text
}
