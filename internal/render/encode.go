package render

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/rejoin/rejoin/internal/render/view"
)

// encodeJSON makes one indented object in which no list is null. Strings keep
// their value, but what a terminal would act on is spelt as an escape.
func encodeJSON(v any) ([]byte, error) {
	data, err := json.MarshalIndent(Rewritten(v, func(s string) string { return s }), "", "  ")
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

// Rewritten returns a copy of v in which edit has been applied to every string
// and no slice is nil, so that a field added to a report is safe before anyone
// has thought about it.
func Rewritten[T any](v T, edit func(string) string) T {
	own := reflect.New(reflect.TypeOf(v)).Elem()
	own.Set(reflect.ValueOf(v))
	rewrite(own, false, edit)
	return own.Interface().(T)
}

// rewrite leaves an optional list nil, or the struct around it would no longer be left out.
func rewrite(v reflect.Value, optional bool, edit func(string) string) {
	switch kind := v.Kind(); {
	case !v.CanSet():
	case kind == reflect.String:
		v.SetString(edit(v.String()))
	case kind == reflect.Struct:
		for i := range v.NumField() {
			rewrite(v.Field(i), strings.HasSuffix(v.Type().Field(i).Tag.Get("json"), ",omitempty"), edit)
		}
	case kind == reflect.Map && v.Type() == reflect.TypeFor[map[string]string]():
		if v.Len() == 0 {
			return
		}
		edited := map[string]string{}
		for key, value := range v.Interface().(map[string]string) {
			edited[edit(key)] = edit(value)
		}
		v.Set(reflect.ValueOf(edited))
	case kind == reflect.Slice && (v.Len() > 0 || !optional):
		v.Set(reflect.AppendSlice(reflect.MakeSlice(v.Type(), 0, v.Len()), v))
		for i := range v.Len() {
			rewrite(v.Index(i), false, edit)
		}
	}
}
