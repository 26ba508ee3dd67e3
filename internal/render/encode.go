package render

import (
	"encoding/json"
	"fmt"
	"reflect"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/rejoin/rejoin/internal/render/view"
)

// encodeJSON makes one indented object in which no list is null. Strings keep
// their value, but what a terminal would act on is spelt as an escape.
func encodeJSON(v any) ([]byte, error) {
	data, err := json.MarshalIndent(rewritten(v, func(s string) string { return s }), "", "  ")
	out := make([]byte, 0, len(data)+1)
	for _, r := range string(data) {
		if r == '\n' || !view.Unsafe(r) {
			out = utf8.AppendRune(out, r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			out = fmt.Appendf(out, `\u%04x`, unit)
		}
	}
	return append(out, '\n'), err
}

// rewritten returns a copy of v in which edit has been applied to every string
// and no slice is nil, so that a field added to a report is safe before anyone
// has thought about it.
func rewritten[T any](v T, edit func(string) string) T {
	own := reflect.New(reflect.TypeOf(v)).Elem()
	own.Set(reflect.ValueOf(v))
	rewrite(own, edit)
	return own.Interface().(T)
}

func rewrite(v reflect.Value, edit func(string) string) {
	switch kind := v.Kind(); {
	case !v.CanSet():
	case kind == reflect.String:
		v.SetString(edit(v.String()))
	case kind == reflect.Struct:
		for i := range v.NumField() {
			rewrite(v.Field(i), edit)
		}
	case kind == reflect.Slice:
		v.Set(reflect.AppendSlice(reflect.MakeSlice(v.Type(), 0, v.Len()), v))
		for i := range v.Len() {
			rewrite(v.Index(i), edit)
		}
	}
}
