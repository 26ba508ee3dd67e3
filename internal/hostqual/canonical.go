package hostqual

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

const (
	maxDepth   = 16
	maxInteger = 1<<53 - 1
)

// kind is a JSON type, named as a message would name it.
type kind string

const (
	kindNull    kind = "null"
	kindBoolean kind = "a boolean"
	kindInteger kind = "an integer"
	kindString  kind = "a string"
	kindArray   kind = "an array"
	kindObject  kind = "an object"
)

// value is a JSON value. Decoding into structs would not do: encoding/json
// accepts duplicate keys, keys in the wrong case, and null for false.
type value struct {
	kind    kind
	boolean bool
	integer int64
	text    string
	items   []value
	members map[string]value
}

// parseCanonical parses one object in the form of RFC 8785, limited to
// integers. Any other spelling of the same object is an error.
func parseCanonical(data []byte) (value, error) {
	if !utf8.Valid(data) {
		return value{}, failure("document", "is not UTF-8")
	}
	dec := json.NewDecoder(bytes.NewReader(data))
	dec.UseNumber()
	root, err := parseValue(dec, "", 1)
	if err != nil {
		return value{}, err
	}
	if root.kind != kindObject {
		return value{}, failure("document", "is %s, want an object", root.kind)
	}
	if canonical := root.encode(nil); !bytes.Equal(data, canonical) {
		return value{}, notCanonical(data, canonical)
	}
	return root, nil
}

func notCanonical(data, canonical []byte) Failure {
	at := 0
	for at < min(len(data), len(canonical)) && data[at] == canonical[at] {
		at++
	}
	around := func(b []byte) []byte { return b[max(0, at-24):min(len(b), at+16)] }
	return failure("document", "is not canonical JSON (RFC 8785) at byte %d: has %q, want %q",
		at, around(data), around(canonical))
}

func parseValue(dec *json.Decoder, path string, depth int) (value, error) {
	token, err := nextToken(dec)
	if err != nil {
		return value{}, err
	}
	switch t := token.(type) {
	case bool:
		return value{kind: kindBoolean, boolean: t}, nil
	case string:
		return value{kind: kindString, text: t}, nil
	case json.Number:
		n, err := t.Int64()
		if err != nil || n > maxInteger || n < -maxInteger {
			return value{}, failure(orDocument(path), "is %s, want an integer within ±(2^53-1)", shorten(t.String(), 40))
		}
		return value{kind: kindInteger, integer: n}, nil
	case json.Delim:
		if depth > maxDepth {
			return value{}, failure(orDocument(path), "is nested deeper than %d levels", maxDepth)
		}
		if t == '[' {
			return parseArray(dec, path, depth)
		}
		return parseObject(dec, path, depth)
	default:
		return value{kind: kindNull}, nil
	}
}

func parseArray(dec *json.Decoder, path string, depth int) (value, error) {
	array := value{kind: kindArray}
	for dec.More() {
		item, err := parseValue(dec, path, depth+1)
		if err != nil {
			return value{}, err
		}
		array.items = append(array.items, item)
	}
	_, err := nextToken(dec)
	return array, err
}

func parseObject(dec *json.Decoder, path string, depth int) (value, error) {
	object := value{kind: kindObject, members: map[string]value{}}
	for dec.More() {
		token, err := nextToken(dec)
		if err != nil {
			return value{}, err
		}
		key, _ := token.(string) // the decoder allows nothing else here
		if _, seen := object.members[key]; seen {
			return value{}, failure(child(path, key), "is a duplicate field")
		}
		if object.members[key], err = parseValue(dec, child(path, key), depth+1); err != nil {
			return value{}, err
		}
	}
	_, err := nextToken(dec)
	return object, err
}

func nextToken(dec *json.Decoder) (json.Token, error) {
	token, err := dec.Token()
	if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	if err != nil {
		return nil, failure("document", "is not JSON at byte %d: %v", dec.InputOffset(), err)
	}
	return token, nil
}

func orDocument(path string) string {
	if path == "" {
		return "document"
	}
	return path
}

// encode appends the canonical form of v to out.
func (v value) encode(out []byte) []byte {
	switch v.kind {
	case kindBoolean:
		return strconv.AppendBool(out, v.boolean)
	case kindInteger:
		return strconv.AppendInt(out, v.integer, 10)
	case kindString:
		return encodeString(out, v.text)
	case kindArray:
		out = append(out, '[')
		for i, item := range v.items {
			if i > 0 {
				out = append(out, ',')
			}
			out = item.encode(out)
		}
		return append(out, ']')
	case kindObject:
		out = append(out, '{')
		for i, key := range v.keys() {
			if i > 0 {
				out = append(out, ',')
			}
			out = v.members[key].encode(append(encodeString(out, key), ':'))
		}
		return append(out, '}')
	default:
		return append(out, "null"...)
	}
}

// keys returns an object's keys in the RFC's order, by UTF-16 code units.
func (v value) keys() []string {
	return slices.SortedFunc(maps.Keys(v.members), func(a, b string) int {
		return slices.Compare(utf16.Encode([]rune(a)), utf16.Encode([]rune(b)))
	})
}

func encodeString(out []byte, s string) []byte {
	const raw, escaped = "\"\\\b\f\n\r\t", `"\bfnrt`
	out = append(out, '"')
	for _, b := range []byte(s) {
		switch i := strings.IndexByte(raw, b); {
		case i >= 0:
			out = append(out, '\\', escaped[i])
		case b < 0x20:
			out = fmt.Appendf(out, `\u%04x`, b)
		default:
			out = append(out, b)
		}
	}
	return append(out, '"')
}

// String shows v in a message.
func (v value) String() string {
	switch v.kind {
	case kindString:
		return quote(v.text)
	case kindArray:
		return fmt.Sprint(v.items)
	case kindObject:
		return string(kindObject)
	default:
		return string(v.encode(nil))
	}
}

// strings returns the items of an array of strings.
func (v value) strings() []string {
	texts := make([]string, len(v.items))
	for i, item := range v.items {
		texts[i] = item.text
	}
	return texts
}
