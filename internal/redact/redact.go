// Package redact takes secrets out of text that another program has written.
package redact

import (
	"encoding/base64"
	"encoding/json"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Mark stands where a secret was.
const Mark = "[redacted]"

// Distinctive is the length from which a value is not part of other words by chance.
const Distinctive = 8

// Secrets are the values to hide in another program's text. What has the shape
// of a credential is hidden too, whoever's it is.
type Secrets struct {
	Certain []string
	// Possible ones, if short, are hidden only as whole words.
	Possible []string
}

// NamesASecret reports whether an environment variable's name says that it holds one.
func NamesASecret(variable string) bool { return secretVariable.MatchString(variable) }

var secretVariable = regexp.MustCompile(`(?i)PASS|PW|SECRET|TOKEN|KEY|CRED|AUTH|PIN$`)

// Text returns text without its secrets.
func (s Secrets) Text(text string) string { return s.From(text, 0) }

// From returns text[from:] without its secrets. It reads the whole text, so
// that no part remains of one that begins earlier.
func (s Secrets) From(text string, from int) string {
	hidden := make([]bool, len(text))
	for _, found := range s.find(text) {
		for i := found.start; i < found.end; i++ {
			hidden[i] = true
		}
	}
	var out strings.Builder
	for i := from; i < len(text); i++ {
		if !hidden[i] {
			out.WriteByte(text[i])
		} else if i == from || !hidden[i-1] {
			out.WriteString(Mark)
		}
	}
	return out.String()
}

type span struct{ start, end int }

func (s Secrets) find(text string) []span {
	// An earlier pass's marks are hidden whole, since a shape may match part of one.
	found := slices.Concat(s.known(text), shaped(text), occurrences(text, Mark, false))
	for _, at := range base64Run.FindAllStringIndex(text, -1) {
		if plain := decoded(text[at[0]:at[1]]); plain != "" && (userAndPassword.MatchString(plain) || len(s.known(plain)) > 0) {
			found = append(found, span{at[0], at[1]})
		}
	}
	return found
}

func (s Secrets) known(text string) (found []span) {
	for _, secret := range s.Certain {
		found = append(found, occurrences(text, secret, false)...)
	}
	for _, secret := range slices.Concat(s.Certain, s.Possible) {
		for _, encoded := range inBase64(secret) {
			found = append(found, occurrences(text, encoded, false)...)
		}
	}
	for _, secret := range s.Possible {
		found = append(found, occurrences(text, secret, len(secret) < Distinctive)...)
	}
	return found
}

func occurrences(text, secret string, asWord bool) (found []span) {
	if secret == "" {
		return nil
	}
	for _, spelling := range spellings(secret) {
		for from := 0; ; {
			i := strings.Index(text[from:], spelling)
			if i < 0 {
				break
			}
			at := span{from + i, from + i + len(spelling)}
			before, _ := utf8.DecodeLastRuneInString(text[:at.start])
			after, _ := utf8.DecodeRuneInString(text[at.end:])
			if !asWord || !inWord(before) && !inWord(after) {
				found = append(found, at)
			}
			from = at.start + 1
		}
	}
	return found
}

func inWord(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }

// inBase64 is a secret within any longer text in base64, at each of its three
// alignments, and without the characters that its neighbours share.
func inBase64(secret string) (cores []string) {
	for shift := 0; shift < 3 && len(secret) >= Distinctive; shift++ {
		whole := base64.RawStdEncoding.EncodeToString(append(make([]byte, shift), secret...))
		cores = append(cores, whole[(8*shift+5)/6:8*(shift+len(secret))/6])
	}
	return cores
}

// spellings are a secret as URLs, JSON, programs and a shell's trace write it.
func spellings(secret string) []string {
	if !strings.ContainsFunc(secret, func(r rune) bool { return r > unicode.MaxASCII || !inWord(r) }) {
		return []string{secret}
	}
	inJSON, _ := json.Marshal(secret)
	inside := func(quoted string) string { return quoted[1 : len(quoted)-1] }
	return []string{
		secret, url.QueryEscape(secret), url.PathEscape(secret), strings.ReplaceAll(url.QueryEscape(secret), "+", "%20"),
		inside(string(inJSON)), inside(strconv.Quote(secret)), strings.ReplaceAll(secret, "'", `'\''`),
	}
}

const (
	secretName  = `(?i:[\w.-]*(?:pass(?:word|wd|phrase)?|pwd?|secret|token|(?:api|access|private|secret)[_-]?key|credentials?|signature))`
	secretValue = `(?:\\?"((?:\\[^"]|\\"[^\s,}]|[^"\\\n])+)|'([^'\n]+)|([^\s"'&]+))`
	optionGap   = `(?:["'],\s*|["']?\s+|=)`
)

// shapes match a credential, which is their last group that is not empty.
var shapes = []*regexp.Regexp{
	regexp.MustCompile(`(?i)authorization[\\"']*\s*[:=][\s\[\\"']*(?:(?:basic|bearer|token|negotiate)\s+([^\s"'\\\],;]+)|([^\r\n]+))`),
	regexp.MustCompile(`(?i)cookie[\\"']*:\s*([^\r\n]+)`),
	regexp.MustCompile(`\b(?i:basic|bearer) +([A-Za-z][a-z]*[A-Z0-9_~+/=][\w.~+/=-]{3,}|[0-9][\w.~+/=-]{5,})`),
	regexp.MustCompile(`://[^\s/:@]*:([^\s"']+)@|://([^\s/:@]+)@`),
	regexp.MustCompile(`\b` + secretName + `[\\"']*[ \t]*[:=][ \t\[]*` + secretValue),
	regexp.MustCompile(`(?:^|[\s"'])(?:-[Pp]|--?` + secretName + `)` + optionGap + secretValue),
	regexp.MustCompile(`(?:^|[\s"'])-P([^\s"',]+)`),
	regexp.MustCompile(`(?:^|[\s"'])(?:-u|--user)` + optionGap + `["']?[^\s:]+:([^\s"']+)`),
	regexp.MustCompile(`\b(eyJ[\w-]+\.[\w-]+\.[\w-]*|(?:gh[pousr]_|github_pat_|glpat-|xox[a-z]-|hvs\.|ya29\.|nvapi-|sk-|AKIA|ASIA)[\w.-]{16,})`),
	regexp.MustCompile(`(?s)-----BEGIN [A-Z ]*PRIVATE KEY-----(.+?)(?:-----END|$)`),
}

func shaped(text string) (found []span) {
	for _, shape := range shapes {
		for _, groups := range shape.FindAllStringSubmatchIndex(text, -1) {
			last := len(groups) - 2
			for groups[last] < 0 {
				last -= 2
			}
			found = append(found, span{groups[last], groups[last+1]})
		}
	}
	return found
}

var (
	base64Run       = regexp.MustCompile(`[A-Za-z0-9+/]{6,}={0,2}`)
	userAndPassword = regexp.MustCompile(`^[\w.@\\-]{2,}:[ -~]{3,}\n?$`)
)

// decoded is empty unless a run is the base64 of some text.
func decoded(run string) string {
	plain, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(run, "="))
	if err != nil || !utf8.Valid(plain) {
		return ""
	}
	return string(plain)
}

// WithParts adds to a value the parts that a program may print alone: the
// password of a login, a URL or a script, and the lines of a key.
func WithParts(value string) []string {
	parts := []string{strings.TrimSpace(value)}
	for _, at := range shaped(value) {
		parts = append(parts, value[at.start:at.end])
	}
	if i := strings.IndexAny(value, ":="); i >= 0 && !strings.HasPrefix(value[i:], "://") {
		parts = append(parts, strings.TrimSpace(value[i+1:]))
	}
	for line := range strings.Lines(value) {
		if line = strings.TrimSpace(line); len(line) >= 2*Distinctive {
			parts = append(parts, line)
		}
	}
	return slices.DeleteFunc(parts, func(part string) bool { return !strings.ContainsFunc(part, inWord) || smallNumber.MatchString(part) })
}

// Numbers this small are everywhere in an error, and nobody's password.
var smallNumber = regexp.MustCompile(`^[0-9]{1,3}$`)
