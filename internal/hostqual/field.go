package hostqual

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// field is one leaf of a document: where it is, its type, and what passes.
type field struct {
	path     string
	jsonType string
	nullable bool // null decodes; whether it passes is up to holds
	want     string
	holds    func(any, document) bool
}

func (f field) within(object string) bool {
	return strings.HasPrefix(f.path, object+".") || strings.HasPrefix(f.path, object+"[")
}

// decode checks the type of a parsed value, and turns an array into a []string.
func (f field) decode(v any) (any, error) {
	if typeOf(v) != f.jsonType && (v != nil || !f.nullable) {
		return nil, failure(f.path, "is %s, want %s", typeOf(v), f.jsonType)
	}
	items, isArray := v.([]any)
	if !isArray {
		return v, nil
	}
	var texts []string
	for _, item := range items {
		text, ok := item.(string)
		if !ok {
			return nil, failure(f.path, "holds %s, want strings only", typeOf(item))
		}
		texts = append(texts, text)
	}
	return texts, nil
}

func (f field) unmet(v any) Failure { return failure(f.path, "is %s, want %s", show(v), f.want) }

// orNull marks a field that a producer leaves null until it knows the value.
func (f field) orNull() field {
	f.nullable = true
	return f
}

// typeOf names the JSON type of a value, as a message would.
func typeOf(v any) string {
	switch v.(type) {
	case nil:
		return "null"
	case bool:
		return "a boolean"
	case int64:
		return "an integer"
	case string:
		return "a string"
	case []any, []string:
		return "an array"
	}
	return "an object"
}

// show prints a field's value in a message.
func show(v any) string {
	switch v := v.(type) {
	case nil:
		return "null"
	case string:
		return quote(v)
	case []string:
		quoted := make([]string, len(v))
		for i, item := range v {
			quoted[i] = quote(item)
		}
		return fmt.Sprint(quoted)
	}
	return fmt.Sprint(v)
}

// rule is a field of type T. Null never passes it.
func rule[T bool | int64 | string | []string](path, want string, holds func(T) bool) field {
	var zero T
	return field{path: path, jsonType: typeOf(zero), want: want, holds: func(v any, _ document) bool {
		typed, ok := v.(T)
		return ok && holds(typed)
	}}
}

func equal[T bool | int64 | string](path string, want T) field {
	return rule(path, show(want), func(v T) bool { return v == want })
}

func nonBlank(path string) field {
	return rule(path, "text that is not blank", func(s string) bool { return strings.TrimSpace(s) != "" })
}

func atLeast(path, minimum string) field {
	return rule(path, minimum+" or newer, in digits and dots", func(s string) bool { return versionAtLeast(s, minimum) })
}

func anyText(path string) field {
	return field{path: path, jsonType: typeOf(""), holds: func(any, document) bool { return true }}
}

func sameAs(path, other string) field {
	return field{path: path, jsonType: typeOf(""), want: "the value of " + other, holds: func(v any, d document) bool {
		return v != nil && v == d[other]
	}}
}

func exactly(path string, want ...string) field {
	return rule(path, show(want), func(list []string) bool { return slices.Equal(list, want) })
}

func includes(path string, required ...string) field {
	return rule(path, "all of "+show(required)+", and no empty or repeated entry", func(list []string) bool {
		return filled(list) && distinct(list) && len(missing(required, list)) == 0
	})
}

func filled(list []string) bool { return len(list) > 0 && !slices.Contains(list, "") }

func distinct(list []string) bool {
	return len(slices.Compact(slices.Sorted(slices.Values(list)))) == len(list)
}

func missing(required, present []string) []string {
	return slices.DeleteFunc(slices.Clone(required), func(s string) bool { return slices.Contains(present, s) })
}

// versionAtLeast compares dotted decimal versions, padding the shorter with
// zeros. Anything else is not a version, and is never new enough.
func versionAtLeast(version, minimum string) bool {
	have, need := versionParts(version), versionParts(minimum)
	return have != nil && slices.Compare(append(have, make([]uint64, len(need))...), need) >= 0
}

func versionParts(version string) []uint64 {
	var parts []uint64
	for part := range strings.SplitSeq(version, ".") {
		n, err := strconv.ParseUint(part, 10, 64)
		if err != nil {
			return nil
		}
		parts = append(parts, n)
	}
	return parts
}
