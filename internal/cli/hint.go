package cli

import "github.com/rejoin/rejoin/internal/phrase"

// command is a command line for a hint. Pasted, it finds the runs, the cluster
// and the inventory that this one has.
func (a *app) command(lead string, args ...string) string {
	return "`" + phrase.WithFlags(phrase.Command(lead, args...), a.whereabouts()...) + "`"
}

func (a *app) resumeDetached(id string) string {
	return "`" + phrase.WithFlags(phrase.Command("resume", id), append([]string{"--detach"}, a.whereabouts()...)...) + "`"
}

// whereabouts are the flags given that say where things are, each with its value.
func (a *app) whereabouts() (words []string) {
	for _, name := range siteFlags {
		if a.flags != nil && a.flags.Changed(name) {
			words = append(words, "--"+name, a.flags.Lookup(name).Value.String())
		}
	}
	return words
}
