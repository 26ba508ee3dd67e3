package render

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"unicode/utf16"
)

// writeJSON writes v as one indented object in which no list is null. Strings
// keep their value, but what a terminal would act on is spelt as an escape.
func writeJSON[T any](w io.Writer, v T) error {
	data, err := json.MarshalIndent(rewritten(v, func(s string) string { return s }), "", "  ")
	if err != nil {
		return fmt.Errorf("encoding the result as JSON: %w", err)
	}
	var out bytes.Buffer
	out.Grow(len(data) + 1)
	for _, r := range string(data) {
		if r == '\n' || !unsafeRune(r) {
			out.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&out, `\u%04x`, unit)
		}
	}
	out.WriteByte('\n')
	_, err = out.WriteTo(w)
	return err
}
