package activities

import (
	"bytes"
	"context"

	"golang.org/x/sync/errgroup"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/dossier"
	"github.com/rejoin/rejoin/internal/render"
)

// OrdersSignal carries a campaign's orders to a rack.
const OrdersSignal = "orders"

// RelayOrders signals racks. Done here, a pause costs the campaign's history
// one activity, however many racks there are.
func (a *Activities) RelayOrders(ctx context.Context, racks []string, orders api.Orders) error {
	var group errgroup.Group
	group.SetLimit(8)
	for _, id := range racks {
		group.Go(func() error {
			err := a.site.temporal.SignalWorkflow(ctx, id, "", OrdersSignal, orders)
			if dossier.Gone(err) {
				return nil // it has finished
			}
			return err
		})
	}
	return group.Wait()
}

// AdoptTray waits for the report of a tray that was started before a Reset.
// The report is empty if that tray was terminated, or never began.
func (a *Activities) AdoptTray(ctx context.Context, id string) (api.Report, error) {
	report, _, err := dossier.Outcome[api.Report](ctx, a.site.temporal, id)
	if dossier.Gone(err) {
		return report, nil
	}
	return report, err
}

// RecallRack waits for a rack that did not answer to its campaign, because of
// a Reset or a Terminate, and returns the last that it knew.
func (a *Activities) RecallRack(ctx context.Context, id string) (api.Roll, error) {
	roll, cut, err := dossier.Outcome[api.Roll](ctx, a.site.temporal, id)
	if cut != nil {
		return dossier.Ask[api.Roll](ctx, a.site.temporal, id)
	}
	if dossier.Gone(err) {
		return roll, nil
	}
	return roll, err
}

// SaveCampaign keeps a campaign's whole report in the worker's state folder.
func (a *Activities) SaveCampaign(ctx context.Context, roll api.Roll) error {
	c := a.site.temporal
	report, err := dossier.Reader{
		Temporal: c, Cache: new(dossier.Cache), Archive: a.site.state.LoadReport,
		RollSoFar:   func(ctx context.Context, id string) (api.Roll, error) { return dossier.Ask[api.Roll](ctx, c, id) },
		ReportSoFar: func(ctx context.Context, id string) (api.Report, error) { return dossier.Ask[api.Report](ctx, c, id) },
	}.Expand(ctx, roll)
	if err != nil {
		return err
	}
	var text bytes.Buffer
	if err := (render.Printer{W: &text, Format: render.JSON}).Campaign(report); err != nil {
		return err
	}
	return a.site.state.SaveReport(report.RunID, text.Bytes())
}
