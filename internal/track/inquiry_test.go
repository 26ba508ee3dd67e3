package track

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/rejoin/rejoin/internal/imex"
	"github.com/rejoin/rejoin/internal/judge"
	"github.com/rejoin/rejoin/internal/kube"
)

// slowDaemon takes a second to fail.
type slowDaemon struct{ source }

func (slowDaemon) Daemon(kube.Ref) imex.Exec {
	return func(context.Context, ...string) ([]byte, error) {
		time.Sleep(time.Second)
		return nil, errors.New("no")
	}
}

func TestSameQuestionIsPutWithBackOffAndANewOneAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q, began, question := newInquiry(), time.Now(), judge.Question{Node: "n1"}
		askedAt := map[int]time.Duration{}
		for time.Since(began) < 50*time.Second {
			last := q.answered()["n1"]
			askedAt[last.Tries] = last.AskedAt.Sub(began)
			q.put(t.Context(), slowDaemon{}, []judge.Question{question})
			time.Sleep(firstPause)
			synctest.Wait()
		}
		assert.Equal(t, 1250*time.Millisecond, askedAt[2])
		assert.Equal(t, time.Second+longestPause, askedAt[9]-askedAt[8])

		question.Setting++
		q.put(t.Context(), slowDaemon{}, []judge.Question{question})
		assert.True(t, q.busy())
		time.Sleep(2 * time.Second)
		assert.Equal(t, 1, q.answered()["n1"].Tries)
		assert.False(t, q.busy())
	})
}

func TestAnAnswerKeepsOnlyTheDaemonsOwnRow(t *testing.T) {
	daemon := func(context.Context, ...string) ([]byte, error) {
		return []byte(`{"nodes": {"0": {"host": "10.0.0.1", "status": "READY"}, "1": {"host": "10.0.0.2", "status": "READY"}}}`), nil
	}
	answer := ask(t.Context(), daemon, judge.Question{Entry: kube.Entry{IP: "10.0.0.2"}})
	assert.Equal(t, kube.LinkTable{{Slot: kube.Slot{Index: 1, IP: "10.0.0.2", Status: "READY"}}}, answer.Table)
}
