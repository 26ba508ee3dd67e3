package hostqual

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func nested(depth int) string {
	return `{"a":` + strings.Repeat("[", depth-1) + strings.Repeat("]", depth-1) + "}"
}

var canonicalTexts = []string{
	`{}`,
	`{"a":[null,true,false,0,-9007199254740991,9007199254740991,"",{}]}`,
	`{"a-b":1,"a1":2,"a_b":3}`,
	`{"a":"\"\\\b\f\n\r\t\u0000\u001f"}`,
	"{\"a\":\"/<>&\x7f\u2028\u2029\u00e9e\u0301\ufffd\"}",
	`{"a":"\\u2028"}`,
	"{\"\U0001F600\":1,\"\uFB33\":2}", // in UTF-16 order, which is not UTF-8's
	nested(16),
}

var noncanonicalTexts = map[string]string{
	``:                         "not JSON",
	`{"a":`:                    "not JSON",
	`{"a":1,}`:                 "not JSON",
	`{"a":[1}}`:                "not JSON",
	`{1:1}`:                    "not JSON",
	`{"a":04}`:                 "not JSON",
	"\ufeff{}":                 "not JSON",
	"{\"a\":\"\xff\"}":         "not UTF-8",
	`[]`:                       "want an object",
	`null`:                     "want an object",
	"{}\n":                     "not canonical JSON (RFC 8785) at byte 2",
	` {}`:                      "not canonical",
	`{}{}`:                     "not canonical",
	`{"a": 1}`:                 "not canonical",
	`{"b":1,"a":2}`:            "not canonical",
	`{"a":-0}`:                 "not canonical",
	`{"a":"\/"}`:               "not canonical",
	`{"a":"\u0041"}`:           "not canonical",
	`{"a":"\u00e9"}`:           "not canonical",
	`{"a":"\u000a"}`:           "not canonical",
	`{"a":"\u001F"}`:           "not canonical",
	`{"a":"\u2028"}`:           "not canonical",
	`{"a":"\ud800"}`:           "not canonical",
	`{"a":4.0}`:                "a: is 4.0, want an integer",
	`{"a":4e0}`:                "a: is 4e0, want an integer",
	`{"a":9007199254740992}`:   "want an integer",
	`{"a":-9007199254740992}`:  "want an integer",
	`{"a":{"b":1,"b":1}}`:      "a.b: is a duplicate",
	`{"a":{"b":1,"\u0062":1}}`: "a.b: is a duplicate",
	nested(17):                 "deeper than 16",
}

func TestOnlyCanonicalBytesParse(t *testing.T) {
	for _, text := range canonicalTexts {
		_, err := parseCanonical([]byte(text))
		assert.NoError(t, err, text)
	}
	for text, want := range noncanonicalTexts {
		_, err := parseCanonical([]byte(text))
		assert.ErrorContains(t, err, want, text)
	}
}

func FuzzDecode(f *testing.F) {
	for _, text := range canonicalTexts {
		f.Add([]byte(text))
	}
	for text := range noncanonicalTexts {
		f.Add([]byte(text))
	}
	contracts := []contract{azureLinux, ubuntu}
	for _, p := range profiles {
		f.Add(p.Passing(f))
		f.Add(p.Blocked(f))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		decoded := 0
		for _, c := range contracts {
			doc, err := c.decode(data)
			if err != nil {
				require.ErrorAs(t, err, &Failure{})
				require.False(t, strings.ContainsAny(err.Error(), "\x00\x1b\r\n"), "control character in %q", err)
				continue
			}
			decoded++
			require.Len(t, doc, len(c.fields()))
			c.checkDocument(doc)
		}
		require.Less(t, decoded, 2, "a document of both contracts")
		if _, err := parseCanonical(data); err == nil {
			require.True(t, json.Valid(data))
			_, err = parseCanonical(append([]byte{'{', ' '}, data[1:]...))
			require.Error(t, err, "a second spelling of one object")
		}
	})
}
