package api

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"io"
)

// Packed is a list that can be as long as a fleet. In JSON it is an array, or,
// where that would strain Temporal's limit on a payload, the same array as a
// gzipped base64 string.
type Packed[T any] []T

const (
	packAbove   = 128 << 10
	unpackLimit = 64 << 20
)

// MarshalJSON implements [json.Marshaler].
func (p Packed[T]) MarshalJSON() ([]byte, error) {
	plain, err := json.Marshal([]T(p))
	if err != nil || len(plain) <= packAbove {
		return plain, err
	}
	var packed bytes.Buffer
	zipper := gzip.NewWriter(&packed)
	if _, err := zipper.Write(plain); err != nil {
		return nil, err
	}
	if err := zipper.Close(); err != nil {
		return nil, err
	}
	return json.Marshal(packed.Bytes())
}

// UnmarshalJSON implements [json.Unmarshaler].
func (p *Packed[T]) UnmarshalJSON(data []byte) error {
	var packed []byte
	if bytes.HasPrefix(data, []byte(`"`)) && json.Unmarshal(data, &packed) == nil {
		if plain, err := gzip.NewReader(bytes.NewReader(packed)); err == nil {
			return json.NewDecoder(io.LimitReader(plain, unpackLimit)).Decode((*[]T)(p))
		}
	}
	return json.Unmarshal(data, (*[]T)(p))
}
