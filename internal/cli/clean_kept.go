package cli

import (
	"context"
	"fmt"
	"slices"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/footprint"
	"github.com/rejoin/rejoin/internal/gate"
	"github.com/rejoin/rejoin/internal/phrase"
	"github.com/rejoin/rejoin/internal/render"
	"github.com/rejoin/rejoin/internal/seq"
)

// A kept is something of a run's that `rejoin clean` leaves in the cluster.
type kept struct {
	What    string `json:"what"`
	RunID   string `json:"run_id"`
	Running bool   `json:"running"` // by this Temporal's word
	Why     string `json:"why"`
	Fix     string `json:"fix"`
}

// sortOut parts all that runs have in the cluster into what goes and what stays.
func (a *app) sortOut(ctx context.Context, abandoned []string) (gone []footprint.Leftover, stays []kept, err error) {
	all, err := a.site.Writer.Leftovers(ctx, func(api.Holder) bool { return true })
	if err != nil {
		return nil, nil, trouble{a.site.Explain(err)[0]}
	}
	running := map[api.Holder]bool{}
	for _, held := range all {
		if running[held.Holder], err = a.site.Runs(ctx, held.Holder); err != nil {
			return nil, nil, temporalTrouble(err)
		}
	}
	var given []api.Holder
	for _, id := range abandoned {
		own := seq.Filter(all, func(held footprint.Leftover) bool { return held.Holder.Workflow == id })
		dead := seq.Filter(own, func(held footprint.Leftover) bool { return !running[held.Holder] })
		switch {
		case len(own) == 0:
			return nil, nil, fmt.Errorf("the run %q holds nothing in this cluster\nhint: `rejoin clean --dry-run` lists those that do", id)
		case len(dead) == 0:
			return nil, nil, fmt.Errorf("the run %q is still open, so nothing was removed\nhint: %s", id, phrase.Command("cancel", id))
		}
		given = append(given, seq.Map(dead, func(held footprint.Leftover) api.Holder { return held.Holder })...)
	}
	gone, err = a.site.Writer.Leftovers(ctx, func(h api.Holder) bool { return slices.Contains(given, h) || a.site.Dead(ctx)(h) })
	if err != nil {
		return nil, nil, trouble{a.site.Explain(err)[0]}
	}
	stays = []kept{}
	for _, held := range all {
		if !slices.ContainsFunc(gone, func(l footprint.Leftover) bool { return l.Holder == held.Holder && l.What == held.What }) {
			stays = append(stays, keep(held, running[held.Holder]))
		}
	}
	return gone, stays, nil
}

func keep(held footprint.Leftover, running bool) kept {
	id := held.Holder.Workflow
	k := kept{What: held.What, RunID: id, Running: running}
	switch {
	case running:
		k.Why, k.Fix = "the run is still open", "to end it: "+phrase.Command("cancel", id)
		return k
	case id == gate.CheckCommand:
		k.Why = "a check with --probe is under way, or has just been killed"
	default:
		k.Why = "this Temporal does not know the run, which may be alive on another"
	}
	k.Fix = fmt.Sprintf("if it is dead, clean again after %s, or now: rejoin clean --abandon %s", phrase.Time(held.Expires), phrase.Word(id))
	return k
}

// printKept gives each run's reason once. What an open run holds is no leftover, and only an aside.
func (a *app) printKept(stays []kept) {
	for _, run := range seq.Group(stays, func(k kept) string { return k.RunID + k.Why }) {
		say := func(format string, args ...any) { fmt.Fprintln(a.stdout, render.Clean(fmt.Sprintf(format, args...))) }
		if run[0].Running {
			say = a.say
		}
		for _, k := range run {
			say("kept %s, of the run %s", k.What, k.RunID)
		}
		say("  why: %s", run[0].Why)
		say("  hint: %s", run[0].Fix)
	}
}
