package inventory

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestDraftNamesEachCliquesRack(t *testing.T) {
	var rows []string
	for _, e := range Draft(map[string][]string{
		"U.1": {"gb200-r1-10.example", "gb200-r1-2.example"},
		"U.2": {"east-r2-a", "east-r2-b"},
		"U.3": {"west-r2-a"},
		"U.4": {"tray-1", "tray-3"},
		"U.5": {"tray-2"},
		"U.6": {"x1", "x2"},
	}) {
		rows = append(rows, e.Node+" "+e.Rack)
	}
	assert.Equal(t, []string{
		"east-r2-a east-r2", "east-r2-b east-r2", "gb200-r1-2.example r1", "gb200-r1-10.example r1",
		"tray-1 U.4", "tray-2 U.5", "tray-3 U.4", "west-r2-a west-r2", "x1 U.6", "x2 U.6",
	}, rows)
}
