package hostqual

import (
	"maps"
	"regexp"
	"slices"
)

// document is a decoded artifact: the value of each field of its contract, by
// path. A value is nil, a bool, an int64, a string or a []string.
//
// A struct would not do: encoding/json accepts keys in the wrong case, and
// null for false.
type document map[string]any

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
		if v := root[f.path]; typeOf(v) == f.jsonType && !f.holds(v, nil) {
			return nil, f.unmet(v)
		}
	}
	doc, fields := document{}, c.fields()
	if err := doc.add(fields, "", root); err != nil {
		return nil, err
	}
	for _, f := range fields {
		if _, ok := doc[f.path]; !ok {
			return nil, failure(f.path, "is missing")
		}
	}
	return doc, nil
}

// add records every field under an object, and refuses all else.
func (d document) add(fields []field, at string, object map[string]any) (err error) {
	for _, key := range slices.Sorted(maps.Keys(object)) {
		path, v := child(at, key), object[key]
		i := slices.IndexFunc(fields, func(f field) bool { return f.path == path || f.within(path) })
		switch inner, isObject := v.(map[string]any); {
		case i < 0:
			err = failure(path, "is not a field of this contract")
		case fields[i].path == path:
			d[path], err = fields[i].decode(v)
		case !isObject:
			err = failure(path, "is %s, want an object", typeOf(v))
		default:
			err = d.add(fields, path, inner)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// checkDocument returns every rule that a decoded document breaks.
func (c contract) checkDocument(doc document) []Failure {
	var failures []Failure
	for _, f := range c.fields() {
		if v := doc[f.path]; !f.holds(v, doc) {
			failures = append(failures, f.unmet(v))
		}
	}
	return failures
}
