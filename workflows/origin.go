package workflows

import (
	"cmp"

	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/workflow"

	"github.com/rejoin/rejoin/internal/phrase"
	"github.com/rejoin/rejoin/internal/step"
)

// An origin says who started a run, and why. Children inherit it.
type origin struct{ startedBy, note string }

// originOf prefers a request's word to the memo's.
func originOf(ctx workflow.Context, startedBy, note string) origin {
	memo := func(key string) (text string) {
		_ = converter.GetDefaultDataConverter().FromPayload(workflow.GetInfo(ctx).Memo.GetFields()[key], &text) // it may be absent
		return phrase.ClipTo(text, 800)
	}
	return origin{cmp.Or(startedBy, memo(step.StartedByMemo)), cmp.Or(note, memo(step.NoteMemo))}
}

func (o origin) memo() map[string]any {
	return map[string]any{step.StartedByMemo: o.startedBy, step.NoteMemo: o.note}
}
