package bmc

import (
	"strings"
	"unicode"
)

// Kind classifies an [Error]. Its values are the report's reasons.
type Kind string

// The kinds of error.
const (
	Unreachable      Kind = "bmc_unreachable"
	Auth             Kind = "bmc_auth"
	Refused          Kind = "bmc_rejected"
	Mismatch         Kind = "identity_mismatch"
	PoweredOff       Kind = "powered_off"
	UnsupportedReset Kind = "reset_type_unsupported"
	CommandFailed    Kind = "command_failed"
	NoAddress        Kind = "not_in_inventory"
)

// Error says what went wrong and what the operator can do about it.
type Error struct {
	Kind    Kind
	Message string
	Fix     string
}

func (e *Error) Error() string { return e.Message }

const maxQuote = 300

// oneLine makes another program's text safe to print.
func oneLine(text string) string {
	runes := []rune(printable(text))
	if len(runes) > maxQuote {
		return string(runes[:maxQuote]) + "…"
	}
	return string(runes)
}

func printable(text string) string {
	return strings.Join(strings.FieldsFunc(strings.ToValidUTF8(text, "?"), func(r rune) bool {
		return r == ' ' || !unicode.IsPrint(r)
	}), " ")
}

// redact hides secrets in a text. Do it before the text is cut short, or part
// of one could remain.
func redact(text string, secrets ...string) string {
	for _, secret := range secrets {
		if secret != "" {
			text = strings.ReplaceAll(text, secret, "[redacted]")
		}
	}
	return text
}
