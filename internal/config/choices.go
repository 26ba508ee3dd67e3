package config

import (
	"crypto/sha256"
	"fmt"
	"strings"
)

// Scope says whose value of a key counts, where a command and the worker of its run differ.
type Scope int

// The scopes of a key.
const (
	// Planned keys are the worker's, and fixed when a run is planned. A key is
	// one of these unless [scopes] says otherwise.
	Planned Scope = iota
	// Live keys are the worker's, and read at each use.
	Live
	// Requested keys are the command's, and travel in its request.
	Requested
	// Pointer keys name a cluster or an inventory, which two hosts may name differently.
	Pointer
	// Local keys speak of one process or its host, credentials included.
	Local
)

// scopes go by key, or else by section.
var scopes = map[string]Scope{
	"kubeconfig": Pointer, "context": Pointer, "inventory": Pointer,
	"timeouts": Requested, "settle": Requested, "slow_after": Requested,
	"bmc": Live, "reboot_command": Live, "reboot_command_timeout": Live, "webhook": Live,
	"state_dir": Local, "node_name": Local, "log_level": Local, "temporal": Local, "ui": Local, "metrics": Local,
	"bmc.password_file": Local, "bmc.passwords_file": Local, "bmc.known_file": Local, "bmc.ca_file": Local,
}

// ScopeOf returns the scope of a key.
func ScopeOf(key string) Scope {
	if scope, listed := scopes[key]; listed {
		return scope
	}
	section, _, _ := strings.Cut(key, ".")
	return scopes[section]
}

// A Layer is where a key can be set. A later one wins.
type Layer int

// The layers of a configuration.
const (
	InFile Layer = iota + 1
	InVariable
	InFlag
)

// A Choice is a key that the user has set.
type Choice struct {
	Origin string // the flag, variable or line
	Layer  Layer
}

func (c *Config) note(key string, choice Choice) {
	if c.choices == nil {
		c.choices = map[string]Choice{}
	}
	c.choices[key] = choice
}

// Choice returns the choice of the highest layer among some keys, and of those the first.
func (c *Config) Choice(keys ...string) (found Choice, chosen bool) {
	for _, key := range keys {
		if choice := c.choices[key]; choice.Layer > found.Layer {
			found = choice
		}
	}
	return found, found.Layer != 0
}

// Values has each key that two hosts can agree on, spelt so that equal values
// are equal texts. It holds no secret.
func (c *Config) Values() map[string]string {
	values := map[string]string{}
	for _, s := range c.settings() {
		if scope := ScopeOf(s.key); scope != Local && scope != Pointer {
			values[s.key] = s.field.show()
		}
	}
	return values
}

// Checksum stands for a text that may hold a secret. It is long enough to tell
// a mistake, and too short to confirm a guess.
func Checksum(text string) string {
	if text == "" {
		return ""
	}
	sum := sha256.Sum256([]byte(text))
	return fmt.Sprintf("checksum %x", sum[:2])
}
