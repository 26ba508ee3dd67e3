package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/seq"
	"github.com/rejoin/rejoin/starter"
)

// sameTerms keeps a run from standing for a command that asks something else:
// a sample's pass for a fleet's, say. One that has finished is let go.
func (a *app) sameTerms(ctx context.Context, run *starter.Run, e errand) (bool, error) {
	terms, err := e.terms(ctx, run)
	if err != nil {
		return false, temporalTrouble(err)
	}
	terms = slices.Concat(terms, []term{{name: "--note", asked: a.note, has: run.Note, limit: true}}, settingTerms(a.config, a.setupOf(run.ID), run))
	switch terms = unmet(terms, run.Running, a.flags.Changed); {
	case len(terms) > 0 && run.Running:
		return false, fmt.Errorf("the unfinished run %s was started with %s\nhint: %s", run.ID, strings.Join(seq.Map(terms, term.String), " and "), a.takeOrEnd(run))
	case len(terms) > 0:
		return false, a.letGo(run.ID, "it had other flags")
	case !run.Running:
		return true, nil
	}
	err = a.sameSite(ctx, run)
	return err == nil, err
}

func (a *app) takeOrEnd(run *starter.Run) string {
	return fmt.Sprintf("%s follows it as it is; to change it, end it with %s and repeat this command", a.command("resume", run.ID), a.command("cancel", run.ID))
}

// sameSite refuses a command that would follow an unfinished run in another cluster than
// it names, or one whose worker has another inventory or other settings.
func (a *app) sameSite(ctx context.Context, run *starter.Run) error {
	root, own := ownerOf(run)
	mayServe := own && !a.state.Present(serveLock(root))
	// A command that has a site of its own, or is about to, gets wrong_cluster from that.
	if a.site == nil && !mayServe {
		if err := a.inRunsCluster(ctx, run.ID, api.Cluster{UID: run.ClusterUID}); err != nil {
			return err
		}
	}
	if mayServe {
		return nil // nobody else will act
	}
	if a.setupOf(run.ID).Named == a.setup().Named {
		return nil // the same command goes on working while the worker is down
	}
	return a.agreeWith(ctx, run.TaskQueue, false)
}
