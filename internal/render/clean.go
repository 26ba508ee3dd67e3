package render

import (
	"reflect"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Clean makes untrusted text safe for one line of a terminal. Control
// characters, invisible formatting such as bidi overrides, and bytes that are
// not UTF-8 come out as Go escapes: \n, \x1b, \u202e. Cleaning twice changes
// nothing more.
func Clean(text string) string {
	if utf8.ValidString(text) && !strings.ContainsFunc(text, unsafeRune) {
		return text
	}
	var out strings.Builder
	for text != "" {
		r, size := utf8.DecodeRuneInString(text)
		char := text[:size]
		if unsafeRune(r) || !utf8.ValidString(char) {
			char = strings.Trim(strconv.QuoteToASCII(char), `"`)
		}
		out.WriteString(char)
		text = text[size:]
	}
	return out.String()
}

// unsafeRune reports whether r could steer a terminal, reorder a line or make
// XML ill-formed.
func unsafeRune(r rune) bool {
	if r < utf8.RuneSelf {
		return r < ' ' || r == 0x7f
	}
	return unicode.In(r, unicode.Cc, unicode.Cf, unicode.Zl, unicode.Zp, unicode.Noncharacter_Code_Point)
}

// cleaned returns a copy of v with every string cleaned, so that a field added
// to a report is safe before anyone has thought about it.
func cleaned[T any](v T) T { return rewritten(v, Clean) }

// rewritten returns a copy of v in which edit has been applied to every string
// and no slice is nil.
func rewritten[T any](v T, edit func(string) string) T {
	rewrite(reflect.ValueOf(&v).Elem(), edit)
	return v
}

func rewrite(v reflect.Value, edit func(string) string) {
	if !v.CanSet() {
		return
	}
	switch v.Kind() {
	case reflect.String:
		v.SetString(edit(v.String()))
	case reflect.Struct:
		for i := range v.NumField() {
			rewrite(v.Field(i), edit)
		}
	case reflect.Slice:
		own := reflect.MakeSlice(v.Type(), v.Len(), v.Len())
		reflect.Copy(own, v)
		v.Set(own)
		for i := range v.Len() {
			rewrite(v.Index(i), edit)
		}
	}
}
