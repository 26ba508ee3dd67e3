package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/finding"
	"github.com/rejoin/rejoin/internal/phrase"
	"github.com/rejoin/rejoin/internal/seq"
	"github.com/rejoin/rejoin/starter"
)

// A run may have finished long before its command is repeated. Its result is
// then printed only if it still answers the question, and says that it is old.

// detachedKey marks a debt whose command asked for no result.
func detachedKey(id string) string { return "detached/" + id }

func (a *app) replayOwed(ctx context.Context, e errand, run *starter.Run) (replayed bool, err error) {
	if _, detached, _ := a.state.Owed(detachedKey(run.ID)); detached {
		return false, a.letGo(run.ID, "it was detached")
	}
	result, err := run.Progress(ctx)
	if err != nil {
		return false, temporalTrouble(err)
	}
	why, err := e.outdated(ctx, run, result)
	if err != nil {
		return false, err
	}
	if why != "" {
		a.keep(run.ID, result)
		return false, a.letGo(run.ID, why)
	}
	a.say("the run %s has finished, and this is its result; repeat the command for a new run", run.ID)
	a.replayed = true
	return true, a.deliverFinal(run.ID, result)
}

// letGo settles a debt whose result will not be printed. The new result tells
// of it, since a harness shows nothing else.
func (a *app) letGo(id, why string) error {
	message := fmt.Sprintf("the result of the earlier run %s is not this one, since %s; see %s", id, why, a.command("report", id))
	a.earlier = append(a.earlier, api.Warning{Code: api.WarnEarlierResult, Message: message})
	a.say("warning: %s", message)
	return a.settle(id)
}

// annotated is a result as this command prints it. What it saves has none of this.
func (a *app) annotated(result starter.Result) starter.Result {
	dated := func(id string, ended api.Time, message string) string {
		if !a.replayed {
			return message
		}
		return fmt.Sprintf("%s, of %s: %s", id, phrase.Time(ended.Time), message)
	}
	if result.Campaign != nil {
		c := *result.Campaign
		c.Replayed, c.Message, c.Warnings = a.replayed, dated(c.RunID, cmp.Or(c.FinishedAt, c.StartedAt), c.Message), slices.Concat(a.earlier, c.Warnings)
		result.Campaign = &c
	} else if result.Report != nil {
		r := *result.Report
		r.Replayed, r.Message, r.Warnings = a.replayed, dated(r.RunID, cmp.Or(r.FinishedAt, r.StartedAt), r.Message), slices.Concat(a.earlier, r.Warnings)
		result.Report = &r
	}
	return result
}

const ofOtherCluster = "it is of another cluster"

// outdatedReport says why a run's result does not answer for a node as its plan finds it.
func outdatedReport(r api.Report, clusterUID string, now api.Plan) (why string, err error) {
	switch {
	case now.Cluster.UID == "":
		return "", troubleOf(finding.Lead(now.Findings))
	case differ(now.Cluster.UID, clusterUID):
		return ofOtherCluster, nil
	case r.Verdict != api.Pass:
	case now.Verdict != api.Pass:
		why = finding.Lead(now.Findings).Message
	case now.CertifiedBy != r.RunID:
		why = "its pass no longer holds"
	}
	return why, nil
}

// outdatedCampaign is the same for a campaign.
func outdatedCampaign(c api.Campaign, now api.FleetPlan) (why string, err error) {
	if now.Cluster.UID == "" {
		return "", troubleOf(finding.Lead(now.Findings))
	}
	if differ(now.Cluster.UID, c.Cluster.UID) {
		return ofOtherCluster, nil
	}
	had := seq.Set(slices.Concat(seq.Map(c.Racks, func(r api.Rack) []string { return r.Trays })...))
	has, holds := map[string]api.Tray{}, seq.Set(now.CertifiedBy)
	for _, rack := range now.Racks {
		if rack.Missing > 0 && c.Success {
			return "the rack " + rack.Name + " lacks trays", nil
		}
		for _, t := range rack.Trays {
			if has[t.Node] = t; !had[t.Node] {
				return "it did not cover " + t.Node, nil
			}
		}
	}
	for _, r := range c.Nodes {
		switch t, selected := has[r.NodeID]; {
		case !selected:
			return r.NodeID + " is no longer selected", nil
		case r.Verdict != api.Pass:
		case t.State == api.TrayDone && t.Verdict != api.Pass || t.Finding.Reason == api.NodeCordoned:
			return t.Finding.Message, nil
		case !holds[r.RunID]:
			return "its pass of " + r.NodeID + " no longer holds", nil
		}
	}
	return "", nil
}
