package bmc

import (
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/rejoin/rejoin/internal/config"
	"github.com/rejoin/rejoin/internal/inventory"
	"github.com/rejoin/rejoin/internal/redact"
)

// entries are m's and, if the inventory can be read, all the others.
func (d *Driver) entries(m Machine) []inventory.Entry {
	entries := []inventory.Entry{m.Entry}
	if inv, err := inventory.Load(d.cfg.Inventory); err == nil {
		entries = append(entries, inv.Entries()...)
	}
	return entries
}

var ownVariables = []string{
	config.PasswordVariable, "REJOIN_WEBHOOK_URL",
	"TEMPORAL_API_KEY", "TEMPORAL_TLS_CLIENT_KEY_DATA", "TEMPORAL_GRPC_META_AUTHORIZATION", "TEMPORAL_CODEC_AUTH",
}

// secretVariables names the variables that hold our secrets, other nodes'
// passwords included.
func (d *Driver) secretVariables(m Machine) []string {
	names := slices.Clone(ownVariables)
	for _, e := range d.entries(m) {
		names = append(names, e.PasswordEnv)
	}
	return names
}

func withoutVariables(environment, names []string) []string {
	return slices.DeleteFunc(environment, func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		return slices.Contains(names, name)
	})
}

// commandSecrets are what a command was given, or could have read from our
// files. Nothing tells a token from any other argument, so all count that are
// not known to be harmless.
func (d *Driver) commandSecrets(m Machine, args []string) redact.Secrets {
	s := d.Secrets(d.entries(m)...)
	for _, arg := range args {
		s.Possible = append(s.Possible, argumentSecrets(arg)...)
	}
	for _, variable := range os.Environ() {
		s.Possible = append(s.Possible, variableSecrets(variable)...)
	}
	s.Possible = slices.DeleteFunc(s.Possible, func(value string) bool { return value == m.Node })
	return s
}

var (
	optionName = regexp.MustCompile(`^(?:--[a-z][a-z-]*|-[A-Za-z])(?:=|$)`)

	harmlessVariable = regexp.MustCompile(`^(?:_|PATH|HOME|PWD|OLDPWD|TMPDIR|SHELL|USER|LOGNAME|HOSTNAME|TERM|TZ|LANG|LC_\w+|XDG_\w+|KUBECONFIG|\w+_(?:REGION|ZONE))$`)
)

func argumentSecrets(arg string) []string {
	if name := optionName.FindString(arg); name != "" {
		return redact.WithParts(arg[len(name):])
	}
	if len(arg) > 2 && arg[0] == '-' && arg[1] != '-' { // as in -Psecret
		return append(redact.WithParts(arg[2:]), arg)
	}
	return redact.WithParts(arg)
}

func variableSecrets(variable string) []string {
	name, value, _ := strings.Cut(variable, "=")
	if harmlessVariable.MatchString(name) || len(value) < redact.Distinctive && !redact.NamesASecret(name) {
		return nil
	}
	return redact.WithParts(value)
}
