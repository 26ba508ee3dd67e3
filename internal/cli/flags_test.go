package cli

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestNodeListReadsWhatReportsPrint(t *testing.T) {
	for text, want := range map[string]string{
		"a":                    "a",
		"a, b c,":              "a,b,c",
		"r1-[08-10,12], other": "r1-08,r1-09,r1-10,r1-12,other",
		"r[1-2]-[1-2]":         "r1-1,r1-2,r2-1,r2-2",
	} {
		var nodes nodeList
		require.NoError(t, nodes.Set(text))
		assert.Equal(t, want, nodes.String())
	}
	for text, complaint := range map[string]string{"n[3-1]": "backwards", "n[a-c]": "not a range", "n[]": "not a range", "n[1-999999999]": "more than"} {
		assert.ErrorContains(t, new(nodeList).Set(text), complaint)
	}
}

func TestFailureLimit(t *testing.T) {
	var trays, percent int
	limit := failureLimit{&trays, &percent}
	for text, want := range map[string][2]int{"3": {3, 0}, "10%": {0, 10}, "10 %": {0, 10}} {
		require.NoError(t, limit.Set(text))
		assert.Equal(t, want, [2]int{trays, percent})
	}
	for _, text := range []string{"0", "-1", "101%", "some", ""} {
		assert.Error(t, limit.Set(text), text)
	}
}
