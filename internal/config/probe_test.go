package config

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestProbeKeys(t *testing.T) {
	read := func(keys string) (*Config, error) {
		file := filepath.Join(t.TempDir(), "rejoin.yaml")
		require.NoError(t, os.WriteFile(file, []byte("probe: {"+keys+"}"), 0o600))
		return Load(file, nil)
	}
	for keys, want := range map[string]Probe{
		"image_pull_secrets: [], run_as_user: null":             {},
		"image_pull_secrets: [ngc, b], run_as_user: 1000620000": {ImagePullSecrets: []string{"ngc", "b"}, RunAsUser: 1000620000},
		"image_pull_secrets: ngc":                               {ImagePullSecrets: []string{"ngc"}},
	} {
		got, err := read(keys)
		require.NoError(t, err, keys)
		assert.Equal(t, want.RunAsUser, got.Probe.RunAsUser, keys)
		assert.ElementsMatch(t, want.ImagePullSecrets, got.Probe.ImagePullSecrets, keys)
	}
	for keys, complaint := range map[string]string{
		"run_as_user: 0":                    "other than root",
		"run_as_user: nobody":               "write a number",
		"run_as_user: 4294967296":           "write a number",
		"image_pull_secrets: [dra/ngc]":     "with no namespace",
		"image_pull_secrets: [{name: ngc}]": "probe.image_pull_secrets",
	} {
		_, err := read(keys)
		assert.ErrorContains(t, err, complaint, keys)
	}
}
