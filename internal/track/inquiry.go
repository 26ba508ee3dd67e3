package track

import (
	"context"
	"maps"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/rejoin/rejoin/internal/imex"
	"github.com/rejoin/rejoin/internal/judge"
	"github.com/rejoin/rejoin/internal/kube"
	"github.com/rejoin/rejoin/internal/seq"
)

// The pause before the same question is put again doubles between these.
const firstPause, longestPause = 250 * time.Millisecond, 10 * time.Second

// An inquiry puts a ledger's questions to the daemons. It does so beside the
// watching, since one that hangs must hold up no stage.
type inquiry struct {
	mu      sync.Mutex
	answers map[string]judge.Answer
	// due is when each node may be asked the same again. It is zero while it is being asked.
	due    map[string]time.Time
	unseen bool // an answer has come since the last look
}

func newInquiry() *inquiry {
	return &inquiry{answers: map[string]judge.Answer{}, due: map[string]time.Time{}}
}

func (q *inquiry) answered() map[string]judge.Answer {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.unseen = false
	return maps.Clone(q.answers)
}

// busy reports whether an answer is on its way, or waits to be looked at.
func (q *inquiry) busy() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, due := range q.due {
		if due.IsZero() {
			return true
		}
	}
	return q.unseen
}

// put asks those of the questions that are due, and does not wait.
func (q *inquiry) put(ctx context.Context, from source, questions []judge.Question) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, question := range questions {
		last, tries := q.answers[question.Node], 1
		if question.Repeats(last.Question) {
			tries += last.Tries
		}
		if due, asked := q.due[question.Node]; asked && (due.IsZero() || tries > 1 && time.Now().Before(due)) || q.unseen {
			continue
		}
		q.due[question.Node] = time.Time{}
		go func() {
			answer := ask(ctx, from.Daemon(question.Pod), question)
			if answer.Tries, answer.FirstAskedAt = tries, answer.AskedAt; tries > 1 {
				answer.FirstAskedAt = last.FirstAskedAt
			}
			q.mu.Lock()
			defer q.mu.Unlock()
			if q.due[question.Node] = time.Now().Add(min(firstPause<<min(tries-1, 8), longestPause)); ctx.Err() == nil {
				q.answers[question.Node], q.unseen = answer, true
			}
		}()
	}
}

func ask(ctx context.Context, daemon imex.Exec, question judge.Question) judge.Answer {
	answer := judge.Answer{Question: question, AskedAt: time.Now().Round(0)}
	var gpus sync.WaitGroup
	if question.GPUs {
		gpus.Go(func() { answer.GPUs = daemon.GPUs(ctx) })
	}
	table, err := daemon.Links(ctx)
	if gpus.Wait(); err != nil {
		answer.Failure, answer.Refused = err.Error(), apierrors.IsForbidden(err)
	}
	// Only its own row is ever read, and a rack's whole tables grow with the cube of its trays.
	answer.Table = seq.Filter(table, func(row kube.LinkRow) bool { return row.Holds(question.Entry) })
	return answer
}
