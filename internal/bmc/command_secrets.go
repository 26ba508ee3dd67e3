package bmc

import (
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/rejoin/rejoin/internal/config"
	"github.com/rejoin/rejoin/internal/inventory"
)

// entries are m's and, if the inventory can be read, all the others.
func (d *Driver) entries(m Machine) []inventory.Entry {
	entries := []inventory.Entry{m.Entry}
	if inv, err := inventory.Load(d.cfg.Inventory); err == nil {
		entries = append(entries, inv.Entries()...)
	}
	return entries
}

// secretVariables names the variables that hold our secrets, other nodes'
// passwords included.
func (d *Driver) secretVariables(m Machine) []string {
	names := []string{
		config.PasswordVariable, "REJOIN_WEBHOOK_URL",
		"TEMPORAL_API_KEY", "TEMPORAL_TLS_CLIENT_KEY_DATA", "TEMPORAL_GRPC_META_AUTHORIZATION", "TEMPORAL_CODEC_AUTH",
	}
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
func (d *Driver) commandSecrets(m Machine, args []string) secrets {
	s := secrets{certain: []string{d.cfg.Webhook.URL.Reveal()}}
	read := map[[2]string]bool{}
	for _, e := range d.entries(m) {
		if source := [2]string{e.PasswordEnv, e.PasswordFile}; !read[source] {
			c, _ := d.credentialFor(e)
			read[source], s.certain = true, append(s.certain, c.password.Reveal())
		}
	}
	for _, arg := range args {
		s.possible = append(s.possible, argumentSecrets(arg)...)
	}
	for _, variable := range os.Environ() {
		s.possible = append(s.possible, variableSecrets(variable)...)
	}
	s.possible = slices.DeleteFunc(s.possible, func(value string) bool { return value == m.Node })
	return s
}

var (
	optionName = regexp.MustCompile(`^(?:--[a-z][a-z-]*|-[A-Za-z])(?:=|$)`)
	// Numbers this small are everywhere in an error, and nobody's password.
	smallNumber = regexp.MustCompile(`^[0-9]{1,3}$`)

	secretVariable   = regexp.MustCompile(`(?i)PASS|PW|SECRET|TOKEN|KEY|CRED|AUTH|PIN$`)
	harmlessVariable = regexp.MustCompile(`^(?:_|PATH|HOME|PWD|OLDPWD|TMPDIR|SHELL|USER|LOGNAME|HOSTNAME|TERM|TZ|LANG|LC_\w+|XDG_\w+|KUBECONFIG|\w+_(?:REGION|ZONE))$`)
)

func argumentSecrets(arg string) []string {
	if name := optionName.FindString(arg); name != "" {
		return withParts(arg[len(name):])
	}
	if len(arg) > 2 && arg[0] == '-' && arg[1] != '-' { // as in -Psecret
		return append(withParts(arg[2:]), arg)
	}
	return withParts(arg)
}

func variableSecrets(variable string) []string {
	name, value, _ := strings.Cut(variable, "=")
	if harmlessVariable.MatchString(name) || len(value) < distinctive && !secretVariable.MatchString(name) {
		return nil
	}
	return withParts(value)
}

// withParts adds to a value the parts that a program may print alone: the
// password of a login, a URL or a script, and the lines of a key.
func withParts(value string) []string {
	parts := []string{strings.TrimSpace(value)}
	for _, at := range shaped(value) {
		parts = append(parts, value[at.start:at.end])
	}
	if i := strings.IndexAny(value, ":="); i >= 0 && !strings.HasPrefix(value[i:], "://") {
		parts = append(parts, strings.TrimSpace(value[i+1:]))
	}
	for line := range strings.Lines(value) {
		if line = strings.TrimSpace(line); len(line) >= 2*distinctive {
			parts = append(parts, line)
		}
	}
	return slices.DeleteFunc(parts, func(part string) bool { return !strings.ContainsFunc(part, inWord) || smallNumber.MatchString(part) })
}
