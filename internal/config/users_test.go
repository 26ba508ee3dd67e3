package config

import (
	"os"
	"path/filepath"
	"strings"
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
		ids, err := load(t, "temporal:\n  allow_users: "+text).Temporal.AllowedIDs()
		require.NoError(t, err)
		assert.Equal(t, want, ids, text)
	}
	for text, want := range map[string]string{
		"[root, adda]":   `temporal.allow_users: this host has no user "adda"`,
		"[-1]":           `no user "-1"`,
		"['*']":          `no user "*"`,
		"root 4242":      "separate names with commas",
		"[root, '']":     "empty item",
		`["ro\u200bot"]`: "invisible character",
	} {
		c, err := Load(write(t, "temporal:\n  allow_users: "+text), nil)
		if strings.Contains(want, "no user") {
			require.NoError(t, err, "a directory that is down must not stop every command")
			_, err = c.Temporal.AllowedIDs()
		}
		assert.ErrorContains(t, err, want, text)
	}

	t.Setenv("REJOIN_TEMPORAL_ALLOW_USERS", "4242,root")
	assert.Equal(t, []string{"4242", "root"}, load(t, "temporal: {allow_users: [1]}").Temporal.AllowUsers)
}
