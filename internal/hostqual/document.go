package hostqual

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// document is a decoded artifact: the value of each field of its contract, by
// path.
type document map[string]value

var plainKey = regexp.MustCompile(`^[A-Za-z0-9]{1,64}$`)

// child is the path of a member. A key that is not a plain word is quoted, so
// that no key can pose as a path.
func child(path, key string) string {
	switch {
	case !plainKey.MatchString(key):
		return path + "[" + quote(key) + "]"
	case path == "":
		return key
	default:
		return path + "." + key
	}
}

// decode accepts canonical bytes that are of this contract and have exactly
// its fields, each of the right type. It does not ask whether they pass.
func (c contract) decode(data []byte) (document, error) {
	root, err := parseCanonical(data)
	if err != nil {
		return nil, err
	}
	// First, because the other contract's document also has the wrong shape,
	// and that would hide the cause.
	for _, f := range c.identity() {
		if v, ok := root.members[f.path]; ok && v.kind == f.kind && !f.holds(v, nil) {
			return nil, f.unmet(v)
		}
	}
	doc := document{}
	if err := doc.add(c.fields(), "", root); err != nil {
		return nil, err
	}
	for _, f := range c.fields() {
		if _, ok := doc[f.path]; !ok {
			return nil, failure(f.path, "is missing")
		}
	}
	return doc, nil
}

// add records every field under an object, and refuses all else.
func (d document) add(fields []field, at string, object value) error {
	for _, key := range object.keys() {
		path, v := child(at, key), object.members[key]
		i := slices.IndexFunc(fields, func(f field) bool { return f.path == path || f.within(path) })
		var err error
		switch {
		case i < 0:
			err = failure(path, "is not a field of this contract")
		case fields[i].path == path:
			d[path], err = v, fields[i].checkType(v)
		case v.kind != kindObject:
			err = failure(path, "is %s, want an object", v.kind)
		default:
			err = d.add(fields, path, v)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// judge returns every rule that a decoded document breaks.
func (c contract) judge(doc document) []Failure {
	var failures []Failure
	for _, f := range c.fields() {
		if v := doc[f.path]; !f.holds(v, doc) {
			failures = append(failures, f.unmet(v))
		}
	}
	return failures
}

// field is one leaf of a document: where it is, its type, and what passes.
type field struct {
	path     string
	kind     kind
	nullable bool // null decodes; whether it passes is up to holds
	want     string
	holds    func(value, document) bool
}

func (f field) within(object string) bool {
	return strings.HasPrefix(f.path, object+".") || strings.HasPrefix(f.path, object+"[")
}

func (f field) checkType(v value) error {
	if v.kind != f.kind && (v.kind != kindNull || !f.nullable) {
		return failure(f.path, "is %s, want %s", v.kind, f.kind)
	}
	for _, item := range v.items {
		if item.kind != kindString {
			return failure(f.path, "holds %s, want strings only", item.kind)
		}
	}
	return nil
}

func (f field) unmet(v value) Failure { return failure(f.path, "is %s, want %s", v, f.want) }

// orNull marks a field that a producer leaves null until it knows the value.
func (f field) orNull() field {
	f.nullable = true
	return f
}

func rule(path string, k kind, want string, holds func(value) bool) field {
	return field{path: path, kind: k, want: want, holds: func(v value, _ document) bool {
		return v.kind == k && holds(v)
	}}
}

func text(path, want string) field {
	return rule(path, kindString, quote(want), func(v value) bool { return v.text == want })
}

func flag(path string, want bool) field {
	return rule(path, kindBoolean, fmt.Sprint(want), func(v value) bool { return v.boolean == want })
}

func number(path string, want int64) field {
	return rule(path, kindInteger, fmt.Sprint(want), func(v value) bool { return v.integer == want })
}

func nonBlank(path string) field {
	return rule(path, kindString, "text that is not blank", func(v value) bool { return strings.TrimSpace(v.text) != "" })
}

func anyDigest(path string) field {
	return rule(path, kindString, digestForm, func(v value) bool { return digestPattern.MatchString(v.text) })
}

func atLeast(path, minimum string) field {
	return rule(path, kindString, minimum+" or newer, in digits and dots", func(v value) bool { return versionAtLeast(v.text, minimum) })
}

func anyText(path string) field {
	return field{path: path, kind: kindString, holds: func(value, document) bool { return true }}
}

func sameAs(path, other string) field {
	return field{path: path, kind: kindString, want: "the value of " + other, holds: func(v value, d document) bool {
		return v.kind == kindString && v.text == d[other].text
	}}
}

func exactly(path string, want ...string) field {
	return rule(path, kindArray, fmt.Sprintf("%q", want), func(v value) bool { return slices.Equal(v.strings(), want) })
}

func includes(path string, required ...string) field {
	want := fmt.Sprintf("all of %q, and no empty or repeated entry", required)
	return rule(path, kindArray, want, func(v value) bool {
		return filled(v.strings()) && distinct(v.strings()) && len(missing(required, v.strings())) == 0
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
	if have == nil {
		return false
	}
	return slices.Compare(append(have, make([]uint64, len(need))...), need) >= 0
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
