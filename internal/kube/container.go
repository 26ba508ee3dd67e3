package kube

import (
	"path"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Container is a container's spec and status together.
type Container struct {
	Name, Image string
	Argv        []string
	Env         []Variable
	EnvFrom     bool

	ID             string
	Running, Ready bool
	StartedAt      time.Time
	Restarts       int32
	Waiting        string // the reason, if it waits to start
	State          string // in words, with the last exit code
}

// Variable is an environment variable. An indirect one has no value that we can read.
type Variable struct {
	Name, Value string
	Indirect    bool
}

// Runs reports whether a program is on the command line.
func (c Container) Runs(program string) bool {
	return slices.ContainsFunc(c.words(), func(word string) bool { return path.Base(word) == program })
}

// words splits the command line, including what sits inside a `bash -c` string.
func (c Container) words() []string {
	return strings.FieldsFunc(strings.Join(c.Argv, " "), func(r rune) bool {
		return strings.ContainsRune(" \t\r\n;\\\"'", r)
	})
}

// Setting reads a flag, or else its variable. The last of several wins.
func (c Container) Setting(flag, variable string) (value string, known bool) {
	known = !c.EnvFrom
	for _, v := range c.Env {
		if v.Name == variable {
			value, known = v.Value, !v.Indirect
		}
	}
	words := append(c.words(), "")
	for i, word := range words {
		name, given, joined := strings.Cut(strings.TrimLeft(word, "-"), "=")
		if flag == "" || name != flag || !strings.HasPrefix(word, "-") {
			continue
		}
		if !joined || given == "" {
			given = words[i+1]
		}
		value, known = given, true
		if !joined && (given == "" || strings.HasPrefix(given, "-")) {
			value = "true"
		}
	}
	return value, known && !strings.Contains(value, "$")
}

// Enabled is [Container.Setting] for a switch.
func (c Container) Enabled(flag, variable string) (on, known bool) {
	value, known := c.Setting(flag, variable)
	on, _ = strconv.ParseBool(value)
	return on && known, known
}
