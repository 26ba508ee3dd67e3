package planner

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/inventory"
	"github.com/rejoin/rejoin/internal/kube"
	"github.com/rejoin/rejoin/internal/step"
)

func TestRackIsNeverPlannedWithoutEveryNodeOfItsCliques(t *testing.T) {
	const whole = "a1 planned, a2 planned, a3 planned"
	for name, c := range map[string]struct {
		rows, want string
		unlabelled string
	}{
		"a merged cell":                    {rows: "a1,RA a2, a3, b1,RB b2,", want: whole},
		"its name on a later row":          {rows: "a1, a2,ra a3, b1,rb b2,", want: whole},
		"another letter case":              {rows: "a1,ra a2,Ra a3,RA b1,rb b2,rb", want: whole},
		"a tray that has lost its label":   {rows: "a1,ra a2, a3, b1,rb b2,", unlabelled: "a3", want: "a1 planned, a2 planned, a3 done no_clique_label"},
		"a tray in the wrong rack's row":   {rows: "a1,ra a2,ra a3,rb b1,rb b2,rb", want: "a1 planned, a2 planned, a3 not_run not_selected"},
		"a tray that the inventory misses": {rows: "a1,ra a2,ra b1,rb b2,rb", want: "a1 planned, a2 planned, a3 done not_in_inventory"},
	} {
		f, text := twoRacks(t), "node,rack,bmc\n"
		for i, row := range strings.Fields(c.rows) {
			text += fmt.Sprintf("%s,127.0.0.%d\n", row, 11+i)
		}
		path := filepath.Join(t.TempDir(), "inventory.csv")
		require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
		var err error
		f.inventory, err = inventory.Load(path)
		require.NoError(t, err)
		if c.unlabelled != "" {
			f.edit(c.unlabelled, func(n *kube.Node) { delete(n.Labels, kube.CliqueLabel) })
		}

		got, err := f.planFleet(step.FleetIntent{Request: api.FleetRequest{Rack: "ra"}})
		require.NoError(t, err, name)
		assert.Equal(t, c.want, strings.Join(trayStates(got.Plan.Racks...), ", "), name)
	}
}

func TestPlanSaysHowMuchOfARackItIs(t *testing.T) {
	f := twoRacks(t)
	f.config.TraysPerRack = 3
	got, err := f.planFleet(step.FleetIntent{Request: api.FleetRequest{Nodes: []string{"a1", "b1", "b2"}}})
	require.NoError(t, err)
	a, b := got.Plan.Racks[0], got.Plan.Racks[1]
	assert.Equal(t, []int{2, 0, 0, 1}, []int{a.Unselected, a.Missing, b.Unselected, b.Missing})
	assert.Equal(t, api.WarnPartOfRack, got.Plan.Warnings[len(got.Plan.Warnings)-1].Code)
}
