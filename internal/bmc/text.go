package bmc

import (
	"strings"
	"unicode"
)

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
