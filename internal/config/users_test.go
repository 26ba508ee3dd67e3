package config

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAllowedUsers(t *testing.T) {
	bin := isolate(t)
	directory := "#!/bin/sh\n[ \"$*\" = '-u -- ada@corp.example' ] && echo 70001\n"
	require.NoError(t, os.WriteFile(filepath.Join(bin, "id"), []byte(directory), 0o700))
	t.Setenv("PATH", bin)

	for text, want := range map[string][]int{
		"[]":                             nil,
		"root":                           {0},
		"[root, ada@corp.example, 4242]": {0, 70001, 4242},
		"root, 4242,":                    {0, 4242},
	} {
		assert.Equal(t, want, load(t, "temporal:\n  allow_users: "+text).Temporal.AllowUsers, text)
	}
	for text, want := range map[string]string{
		"[root, adda]":   `temporal.allow_users: this host has no user "adda"`,
		"[-1]":           `no user "-1"`,
		"['*']":          `no user "*"`,
		"root 4242":      "separate names with commas",
		"[root, '']":     "empty item",
		`["ro\u200bot"]`: "invisible character",
	} {
		_, err := Load(write(t, "temporal:\n  allow_users: "+text), nil)
		assert.ErrorContains(t, err, want, text)
	}

	t.Setenv("REJOIN_TEMPORAL_ALLOW_USERS", "4242,root")
	assert.Equal(t, []int{4242, 0}, load(t, "temporal: {allow_users: [1]}").Temporal.AllowUsers)
}
