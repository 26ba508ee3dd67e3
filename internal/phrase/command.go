package phrase

import (
	"regexp"
	"strings"
)

var plainWord = regexp.MustCompile(`^[\w@%+=:,./-]+$`)

// Word is text as one argument of a command that a person can paste into a shell.
func Word(text string) string {
	if plainWord.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}

// EvidenceLead comes between a message and the command that packs its evidence.
const EvidenceLead = "; for the evidence, "
