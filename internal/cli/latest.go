package cli

import (
	"context"
	"errors"
	"slices"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/seq"
)

// A kind is the runs that "latest" may mean to a command. The nil kind is all.
type kind []string

var (
	campaigns = kind{api.QualifyFleetWorkflow, api.QualifyRackWorkflow}
	windows   = kind{api.MaintenanceWindowWorkflow}
)

// resolve turns "latest" into the ID of the run that started last, and leaves any other ID as it is.
func (a *app) resolve(ctx context.Context, id string, among kind) (string, error) {
	const searched = 200
	if id != "latest" {
		return id, nil
	}
	lines, err := a.listed(ctx, searched)
	if err != nil {
		return "", err
	}
	lines = seq.Filter(lines, func(l listed) bool { return among == nil || slices.Contains(among, l.workflow) })
	if len(lines) == 0 {
		return "", errors.New("there is no run yet that latest could mean\nhint: `rejoin status` lists the runs; check --state-dir and --temporal-address")
	}
	id = slices.MaxFunc(lines, func(x, y listed) int { return x.StartedAt.Compare(y.StartedAt.Time) }).ID
	a.say("latest is %s", id)
	return id, nil
}
