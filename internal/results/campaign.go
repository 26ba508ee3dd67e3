// Package results gathers a campaign's report from Temporal.
//
// No one workflow could hold the reports of a fleet. The campaign's has a result
// that names its racks' workflows, those name their trays', and each tray has
// its own report. What has finished is fetched once.
package results

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"go.temporal.io/sdk/client"
	"golang.org/x/sync/errgroup"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/campaign"
	"github.com/rejoin/rejoin/internal/seq"
)

// concurrentReads is how many racks are read at once.
const concurrentReads = 4

// Reader reads campaigns.
type Reader struct {
	Temporal client.Client
	Cache    *Cache
	// Archive returns a saved report, be it a campaign's or a tray's. It may be nil.
	Archive func(id string) ([]byte, error)
	// ResultSoFar and ReportSoFar read a workflow that has no result.
	ResultSoFar func(ctx context.Context, id string) (api.CampaignResult, error)
	ReportSoFar func(ctx context.Context, id string) (api.Report, error)
}

// Served returns a Reader for a worker, which can answer its own queries.
func Served(c client.Client, archive func(id string) ([]byte, error)) Reader {
	return Reader{
		Temporal: c, Cache: new(Cache), Archive: archive,
		ResultSoFar: func(ctx context.Context, id string) (api.CampaignResult, error) {
			return Ask[api.CampaignResult](ctx, c, id)
		},
		ReportSoFar: func(ctx context.Context, id string) (api.Report, error) { return Ask[api.Report](ctx, c, id) },
	}
}

// Campaign returns a campaign's report: the one so far, or the last.
func (r Reader) Campaign(ctx context.Context, id string) (api.Campaign, error) {
	root, err := read(ctx, r.Temporal, &r.Cache.results, id, r.ResultSoFar)
	if err != nil {
		return api.Campaign{}, err
	}
	result := root.value
	// The saved report is quicker to read, and whole even if Temporal has dropped the first trays.
	if root.closed && root.cut == nil {
		if c, ok := r.saved(id); ok && c.FinishedAt.Equal(result.FinishedAt.Time) {
			return c, nil
		}
	}
	if result.RunID == "" { // no worker has begun it
		result.RunID, result.Running = id, true
	}
	if root.cut != nil {
		result.Running, result.Paused = false, false
		result.Halt = api.Finding{Reason: api.Cancelled, Message: fmt.Sprintf("the campaign ended without a verdict (%v)", root.cut)}
	}
	return r.Expand(ctx, result)
}

// Expand fetches the reports that a result refers to.
func (r Reader) Expand(ctx context.Context, result api.CampaignResult) (api.Campaign, error) {
	result.Racks = slices.Clone(result.Racks)
	var mu sync.Mutex
	reports := map[string]api.Report{}
	group, reading := errgroup.WithContext(ctx)
	group.SetLimit(concurrentReads)
	for i := range result.Racks {
		group.Go(func() error {
			rack := &result.Racks[i]
			if err := r.refresh(reading, rack, result); err != nil {
				return err
			}
			return r.eachReport(reading, *rack, func(report api.Report) {
				mu.Lock()
				defer mu.Unlock()
				reports[report.NodeID] = report
			})
		})
	}
	if err := group.Wait(); err != nil {
		return api.Campaign{}, err
	}
	earlier, err := r.earlier(ctx, result)
	if Gone(err) {
		result.Warnings = append(slices.Clip(result.Warnings), api.Warning{
			Code: api.WarnReportMissing, Message: fmt.Sprintf("the report of %s is gone, so this one has only the trays that were tried again", result.RetryOf),
		})
	} else if err != nil {
		return api.Campaign{}, err
	}
	return campaign.Report(result, reports, earlier), nil
}

// refresh asks a rack that had not finished how far it has come.
func (r Reader) refresh(ctx context.Context, rack *api.RackResult, root api.CampaignResult) error {
	if rack.Running {
		own, err := read(ctx, r.Temporal, &r.Cache.results, rack.RunID, r.ResultSoFar)
		if err != nil && !Gone(err) {
			return err
		}
		if len(own.value.Racks) == 1 {
			campaign.Take(rack, own.value.Racks[0])
		}
	}
	if !root.Running {
		rack.Trays = slices.Clone(rack.Trays)
		campaign.LeaveOut(rack.Trays, root.Halt)
	}
	if !root.Running && rack.Running {
		rack.Leftovers = []string{"the rack " + rack.Name + " has not cleaned up; `rejoin clean` removes what it leaves"}
	}
	return nil
}

func (r Reader) eachReport(ctx context.Context, rack api.RackResult, take func(api.Report)) error {
	for _, t := range rack.Trays {
		if t.RunID == "" || t.State != api.TrayRunning && t.State != api.TrayDone {
			continue
		}
		report, err := r.tray(ctx, t)
		if err != nil {
			return err
		}
		if t.State == api.TrayDone && report.Running() { // it was terminated, and its rack has said what that means
			report.Verdict, report.Reason, report.Message = t.Verdict, t.Finding.Reason, t.Finding.Message
		}
		if report.NodeID == t.Node {
			take(report)
		}
	}
	return nil
}

// tray finds a tray's report wherever it still is. It is empty if that is nowhere here.
func (r Reader) tray(ctx context.Context, t api.Tray) (api.Report, error) {
	// A run whose verdict is carried over may since have been Reset, or lent its ID to another.
	own := func(report api.Report) bool {
		return report.NodeID == t.Node && (t.CarriedFrom.IsZero() || report.Verdict == t.Verdict && report.RebootRequestedAt.UnixMilli() == t.CarriedFrom.UnixMilli())
	}
	if known, found := r.Cache.reports.finished(t.RunID); found && own(known.value) {
		return known.value, nil
	}
	if t.State == api.TrayDone {
		if saved, found := load[api.Report](r.Archive, t.RunID); found && own(saved) && saved.Verdict == t.Verdict {
			r.Cache.reports.put(t.RunID, reading[api.Report]{value: saved, closed: true})
			return saved, nil
		}
	}
	now, err := read(ctx, r.Temporal, &r.Cache.reports, t.RunID, r.ReportSoFar)
	if err == nil && own(now.value) || err != nil && !Gone(err) {
		return now.value, err
	}
	// The first release saved a tray only within its campaign, whose ID its own begins with.
	id, _, _ := strings.Cut(t.RunID, "/")
	whole, known := r.Cache.campaigns.finished(id)
	if !known && !t.CarriedFrom.IsZero() {
		whole.value, whole.closed = r.saved(id)
		r.Cache.campaigns.put(id, whole)
	}
	report, _ := seq.First(whole.value.Nodes, func(report api.Report) bool { return report.RunID == t.RunID && own(report) })
	return report, nil
}

// Finished returns the report of a campaign that has ended, or nil.
func (r Reader) Finished(ctx context.Context, id string) *api.Campaign {
	c, saved := r.saved(id)
	if !saved {
		var err error
		if c, err = r.Campaign(ctx, id); err != nil || c.Running {
			return nil
		}
	}
	return &c
}

// earlier returns the campaign that a result retries, or nil.
func (r Reader) earlier(ctx context.Context, result api.CampaignResult) (*api.Campaign, error) {
	id := result.RetryOf
	if id == "" {
		return nil, nil
	}
	if c, known := r.Cache.campaigns.finished(id); known && c.value.Cluster.UID == result.Cluster.UID {
		return &c.value, nil
	}
	c, saved := r.saved(id)
	if !saved {
		root, err := read(ctx, r.Temporal, &r.Cache.results, id, r.ResultSoFar)
		// Only what began before can have been retried, so this cannot go round in circles.
		if err != nil || !root.value.StartedAt.Before(result.StartedAt.Time) {
			return nil, err
		}
		if c, err = r.Campaign(ctx, id); err != nil {
			return nil, err
		}
	}
	if c.Running || c.Cluster.UID != result.Cluster.UID {
		return nil, nil
	}
	r.Cache.campaigns.put(id, reading[api.Campaign]{value: c, closed: true})
	return &c, nil
}

func (r Reader) saved(id string) (c api.Campaign, ok bool) {
	c, ok = load[api.Campaign](r.Archive, id)
	return c, ok && c.Schema == api.CampaignSchema
}

func load[T any](archive func(id string) ([]byte, error), id string) (saved T, ok bool) {
	if archive == nil {
		return saved, false
	}
	text, err := archive(id)
	return saved, errors.Join(err, json.Unmarshal(text, &saved)) == nil
}
