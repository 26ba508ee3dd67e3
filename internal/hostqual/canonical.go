package hostqual

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"unicode/utf8"

	"github.com/gowebpki/jcs"

	"github.com/rejoin/rejoin/internal/phrase"
)

const (
	maxDepth   = 16
	maxInteger = 1<<53 - 1
)

// parseCanonical parses one object in the form of RFC 8785, limited to
// integers. Any other spelling of the same object is an error.
func parseCanonical(data []byte) (map[string]any, error) {
	if !utf8.Valid(data) {
		return nil, failure("document", "is not UTF-8")
	}
	dec := json.NewDecoder(bytes.NewReader(data))
	dec.UseNumber()
	v, err := parseValue(dec, "", 1)
	if err != nil {
		return nil, err
	}
	root, ok := v.(map[string]any)
	if !ok {
		return nil, failure("document", "is %s, want an object", typeOf(v))
	}
	canonical, err := jcs.Transform(data[:dec.InputOffset()])
	if err != nil {
		return nil, failure("document", "is not canonical JSON (RFC 8785): %v", err)
	}
	if !bytes.Equal(data, canonical) {
		return nil, notCanonical(data, canonical)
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

// parseValue decodes into an any, with numbers as int64. It goes token by
// token to name the field that is repeated, too deep or not an integer.
func parseValue(dec *json.Decoder, path string, depth int) (any, error) {
	token, err := nextToken(dec)
	switch t := token.(type) {
	case json.Number:
		n, err := t.Int64()
		if err != nil || n > maxInteger || n < -maxInteger {
			return nil, failure(cmp.Or(path, "document"), "is %s, want an integer within ±(2^53-1)", phrase.ClipTo(t.String(), 40))
		}
		return n, nil
	case json.Delim:
		if depth > maxDepth {
			return nil, failure(cmp.Or(path, "document"), "is nested deeper than %d levels", maxDepth)
		}
		if t == '[' {
			return parseArray(dec, path, depth)
		}
		return parseObject(dec, path, depth)
	}
	return token, err
}

func parseArray(dec *json.Decoder, path string, depth int) ([]any, error) {
	var array []any
	for dec.More() {
		item, err := parseValue(dec, path, depth+1)
		if err != nil {
			return nil, err
		}
		array = append(array, item)
	}
	_, err := nextToken(dec)
	return array, err
}

func parseObject(dec *json.Decoder, path string, depth int) (map[string]any, error) {
	object := map[string]any{}
	for dec.More() {
		token, err := nextToken(dec)
		if err != nil {
			return nil, err
		}
		key, _ := token.(string) // the decoder allows nothing else here
		if _, seen := object[key]; seen {
			return nil, failure(child(path, key), "is a duplicate field")
		}
		if object[key], err = parseValue(dec, child(path, key), depth+1); err != nil {
			return nil, err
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
