package command

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestBadUsageStartsNothing(t *testing.T) {
	for args, want := range map[string]string{
		"up":                                "--dir is needed",
		"up --dir DIR --scenario healty":    "`rejoin-lab scenarios` lists them",
		"repair":                            "--dir is needed",
		"up --dir DIR --racks 0":            "--racks must be at least 1",
		"up --dir DIR --recovery -1s":       "cannot be negative",
		"up --dir DIR --driver 26":          "choose one of [25.3",
		"up --dir DIR --resource-api v2":    "choose v1, v1beta2 or v1beta1",
		"up --dir DIR --lease-interval 1m":  "shorter than the grace period",
		"up --dir DIR make demo":            "goes after --",
		"up --dir DIR -- ./no-such-program": "no-such-program",
	} {
		dir := t.TempDir()
		var stdout, stderr strings.Builder
		code := Main(strings.Fields(strings.Replace(args, "DIR", dir, 1)), &stdout, &stderr)
		assert.Equal(t, exitUsage, code, args)
		assert.Contains(t, stderr.String(), want)
		assert.Empty(t, stdout.String())
		assert.NoDirExists(t, dir+"/lab")
	}
}

func TestScenariosAreListedWithTheirResults(t *testing.T) {
	var stdout strings.Builder
	assert.Zero(t, Main([]string{"scenarios"}, &stdout, &stdout))
	assert.Regexp(t, `(?m)^label-stale +fail clique_label_not_republished +the label survives`, stdout.String())
}
