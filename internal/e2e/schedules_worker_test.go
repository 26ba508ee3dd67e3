package e2e

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rejoin/rejoin/internal/lab"
	"github.com/rejoin/rejoin/internal/lab/schedule"
)

// follow runs the command until it prints a result, and does to it what is due, one thing at a time.
func (g *game) follow(due <-chan schedule.Fault) report {
	p := g.startCertify()
	id := p.announcedRun()
	close(g.started)
	for {
		select {
		case <-p.Done():
			return p.wait().report()
		case <-g.ctx.Done():
			require.FailNow(g.t, "rejoin did not exit")
		case f := <-due:
			if f.Kind != schedule.Kill {
				g.steer(p, id, f)
				continue
			}
			p.Kill()
			var printed report
			if json.Unmarshal([]byte(p.stdout.String()), &printed) == nil {
				return printed
			}
			g.note(schedule.Event{What: schedule.Killed, Cause: f.Kind})
			require.NoError(g.t, lab.Pause(g.ctx, f.Lasts))
			p = g.startCertify()
			require.Equal(g.t, id, p.announcedRun(), "a run was lost")
		}
	}
}

// steer cancels or Resets a run, unless it has begun to clean up. Its server
// goes with it, so an error only means that the fault has missed.
func (g *game) steer(p *process, id string, f schedule.Fault) {
	ctx, cancel := context.WithCancel(g.ctx)
	defer cancel()
	go func() {
		select {
		case <-p.Done():
			cancel()
		case <-ctx.Done():
		}
	}()
	c, err := g.dialConsole(ctx)
	if err != nil {
		return
	}
	points, err := execution{c, id}.tryResetPoints(ctx)
	if err != nil || slices.ContainsFunc(points, func(p resetPoint) bool { return p.activity == "CleanUp" }) {
		return
	}
	e := schedule.Event{What: f.Kind.Shows(), Sent: time.Now(), Cause: f.Kind}
	if f.Kind == schedule.Cancel {
		err = c.CancelWorkflow(ctx, id, "")
	} else if len(points) > 0 {
		err = execution{c, id}.tryReset(ctx, points[schedule.ResetPoint(f.Back, len(points))])
	} else {
		return
	}
	if err == nil {
		g.note(e)
	}
}
