package phrase

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// A word that begins with = is a command's path to zsh.
var plainWord = regexp.MustCompile(`^[\w@%+:,./-][\w@%+=:,./-]*$`)

// Word is text as one argument of a command that a person can paste into a shell.
// What cannot be shown is spelt out, since it could not be copied either.
func Word(text string) string {
	switch {
	case plainWord.MatchString(text):
		return text
	case !strings.ContainsFunc(text, func(r rune) bool { return !strconv.IsPrint(r) || r == '\ufffd' }):
		return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
	}
	var spelt strings.Builder
	for _, b := range []byte(text) {
		if b < ' ' || b > '~' || strings.IndexByte(`'\!`, b) >= 0 {
			fmt.Fprintf(&spelt, `\%03o`, b)
		} else {
			spelt.WriteByte(b)
		}
	}
	return "$'" + spelt.String() + "'"
}

// Command is a command line of rejoin that a person can paste. Its lead, such as
// "resume" or "maintain --end", is ours. Its arguments may be anybody's text.
func Command(lead string, args ...string) string {
	line := "rejoin " + lead
	if len(args) > 0 && strings.HasPrefix(args[0], "-") && !strings.Contains(lead, " --") {
		line += endOfFlags
	}
	for _, arg := range args {
		line += " " + Word(arg)
	}
	return line
}

const endOfFlags = " --"

var beforeEndOfFlags = regexp.MustCompile(`^rejoin \S+` + endOfFlags + " ")

// WithFlags adds flags, and their values, to a [Command].
func WithFlags(command string, flags ...string) string {
	rest := ""
	if lead := beforeEndOfFlags.FindString(command); lead != "" {
		at := len(lead) - len(endOfFlags+" ")
		command, rest = command[:at], command[at:]
	}
	for _, flag := range flags {
		command += " " + Word(flag)
	}
	return command + rest
}

// EvidenceLead comes between a message and the command that packs its evidence.
const EvidenceLead = "; for the evidence, "

// Cause is a message without that command.
func Cause(message string) string {
	cause, _, _ := strings.Cut(message, EvidenceLead)
	return cause
}

// Evidence is that command, if the message has it.
func Evidence(message string) string {
	_, quoted, _ := strings.Cut(message, EvidenceLead)
	return strings.Trim(quoted, "`")
}

// Bundle is the command that packs a node's evidence. Its arguments name a run, or a campaign and the node.
func Bundle(node string, args ...string) string {
	return WithFlags(Command("bundle", args...), "--file", node+".tar.gz")
}
