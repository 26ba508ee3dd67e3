package config

import (
	"fmt"
	"io"
)

// Secret is a string that only [Secret.Reveal] gives up: fmt, JSON, YAML and
// loggers all see a placeholder. The zero Secret is empty.
type Secret struct {
	// A pointer, because fmt skips the methods of a value in an unexported
	// field and would print a plain string there.
	text *string
}

// NewSecret wraps text.
func NewSecret(text string) Secret {
	if text == "" {
		return Secret{}
	}
	return Secret{&text}
}

// IsSet reports whether the secret is not empty.
func (s Secret) IsSet() bool { return s.text != nil }

// Reveal returns the secret itself.
func (s Secret) Reveal() string {
	if !s.IsSet() {
		return ""
	}
	return *s.text
}

// String returns a placeholder, or nothing for an empty secret.
func (s Secret) String() string {
	if !s.IsSet() {
		return ""
	}
	return "[redacted]"
}

// Format prints the placeholder for every verb.
func (s Secret) Format(f fmt.State, _ rune) { _, _ = io.WriteString(f, s.String()) }

// MarshalText encodes the placeholder.
func (s Secret) MarshalText() ([]byte, error) { return []byte(s.String()), nil }
