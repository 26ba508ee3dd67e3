package cluster

import (
	"context"

	"github.com/rejoin/rejoin/internal/judge"
)

// SurveyClique reads what decides whether a rack can take a clique now. Trays
// are nodes to read even if they have left it.
func (c *Client) SurveyClique(ctx context.Context, clique string, trays []string, excuse judge.Excuse) (judge.Survey, error) {
	return c.survey(ctx, func(r *reading) {
		r.nodes(c.nodes().labelled(cliqueSelector(clique)))
		r.domains()
		r.driver()
		r.budgets()
	}, func(r *reading) {
		r.podsOn(r.Cliques[clique])
		r.missingNodes(trays)
	}, func(r *reading) {
		r.claimsInUse(excuse)
	})
}
