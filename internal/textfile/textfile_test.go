package textfile

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestDecode(t *testing.T) {
	for name, data := range map[string]string{
		"UTF-8":            "é\n",
		"BOM and CRLF":     "\xef\xbb\xbfé\r\n",
		"CR and Ctrl-Z":    "é\r\x1a",
		"Windows-1252":     "\xe9\n",
		"UTF-16LE":         "\xff\xfe\xe9\x00\n\x00",
		"UTF-16BE":         "\xfe\xff\x00\xe9\x00\n",
		"UTF-16LE, no BOM": "\xe9\x00\n\x00",
		"UTF-32LE":         "\xff\xfe\x00\x00\xe9\x00\x00\x00\n\x00\x00\x00",
		"UTF-32BE":         "\x00\x00\xfe\xff\x00\x00\x00\xe9\x00\x00\x00\n",
	} {
		text, err := Decode([]byte(data))
		require.NoError(t, err, name)
		assert.Equal(t, "é\n", text, name)
	}
}

func TestOneAccentAnywhereStaysUTF8(t *testing.T) {
	for _, want := range []string{"passé", strings.Repeat("node\n", 1000) + "Zürich\n"} {
		text, err := Decode([]byte(want))
		require.NoError(t, err)
		assert.Equal(t, want, text)
	}
}

func TestDistance(t *testing.T) {
	for word, want := range map[string]int{"rack": 0, "rakc": 1, "rck": 1, "racks": 1, "rock": 1, "lock": 2, "": 4} {
		assert.Equal(t, want, Distance(word, "rack"), word)
	}
}
