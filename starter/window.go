package starter

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/rejoin/rejoin/api"
)

// MaintenanceWindow starts a window. It is open once [Run.Progress] says so.
func (c *Client) MaintenanceWindow(ctx context.Context, o Options, request api.WindowRequest) (*Run, error) {
	o.ID = cmp.Or(o.ID, NewID("maintain", WindowName(request)))
	summary := "Maintenance of " + cmp.Or(request.Rack, strings.Join(request.Racks, ", "), request.Selector, strings.Join(request.Nodes, ", "))
	return start(ctx, c, o, api.MaintenanceWindowWorkflow, fmt.Sprintf("%.100s", summary), request.ClusterUID, request)
}

// WindowName is the object in the ID of a window.
func WindowName(request api.WindowRequest) string {
	if len(request.Nodes) > 0 {
		return request.Nodes[0]
	}
	return cmp.Or(request.Rack, "selection")
}

// IsWindow reports whether the run is a maintenance window.
func (r *Run) IsWindow() bool { return r.Type == api.MaintenanceWindowWorkflow }

// End asks a window to close once its nodes are healthy. It does not wait for that.
func (r *Run) End(ctx context.Context) error {
	return r.client.temporal.SignalWorkflow(ctx, r.ID, "", api.EndSignal, nil)
}

func (r *Run) windowProgress(ctx context.Context) (Result, error) {
	window, served, err := progress[api.Window](ctx, r)
	if window.RunID == "" {
		window = api.NewWindow(r.ID)
	}
	return Result{Window: &window, Unserved: !served}, err
}

func (r *Run) windowResult(ctx context.Context) (Result, error) {
	window, cut, err := outcome[api.Window](ctx, r)
	if cut != nil {
		if window.RunID == "" {
			window = api.NewWindow(r.ID)
		}
		window = window.In(api.WindowClosed, api.Cancelled, fmt.Sprintf("the window ended without closing (%v)", cut))
		window.Leftovers = append(window.Leftovers, "its marks may remain; `rejoin clean` removes them")
	}
	return Result{Window: &window}, err
}
