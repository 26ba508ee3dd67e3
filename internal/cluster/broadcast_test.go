package cluster

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/rejoin/rejoin/internal/kube"
)

// namespaceOfClaims serves any object as a claim of the same name.
type namespaceOfClaims struct {
	shared  broadcasts
	down    error
	watches []*watch.FakeWatcher
	ends    []context.Context
}

func (n *namespaceOfClaims) List(context.Context, metav1.ListOptions) (*corev1.PodList, error) {
	return &corev1.PodList{Items: []corev1.Pod{*objectNamed("listed")}}, n.down
}

func (n *namespaceOfClaims) Watch(ctx context.Context, _ metav1.ListOptions) (watch.Interface, error) {
	w := watch.NewFake()
	context.AfterFunc(ctx, w.Stop)
	n.watches, n.ends = append(n.watches, w), append(n.ends, ctx)
	return w, nil
}

func objectNamed(name string) *corev1.Pod {
	return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: name}}
}

// observe follows the namespace for a node whose one pod uses a claim.
func (n *namespaceOfClaims) observe(ctx context.Context, claim string) *Observer {
	o := &Observer{ctx: ctx, shared: &n.shared, updates: newQueue()}
	o.parts = append(o.parts, func(s *kube.Snapshot) error {
		s.Pods = []kube.Pod{{Claims: []kube.PodClaim{{Name: claim}}}}
		return nil
	})
	claims := sourceOf(n, func(p *corev1.Pod) kube.Claim { return kube.Claim{Meta: meta(kube.KindClaim, p)} })
	followAll(o, "probes", claims, func(s *kube.Snapshot) *[]kube.Claim { return &s.Claims }, func(c kube.Claim) string { return c.Name })
	synctest.Wait()
	return o
}

func claimNames(t *testing.T, view View) (names []string) {
	t.Helper()
	require.NoError(t, view.Blind)
	for _, claim := range view.Claims {
		names = append(names, claim.Name)
	}
	return names
}

func TestRunsShareAWatchAndWakeOnlyForTheirOwnObjects(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var n namespaceOfClaims
		first := n.observe(t.Context(), "a")
		assert.Equal(t, []string{"listed"}, claimNames(t, first.Next(time.Second)))
		n.watches[0].Add(objectNamed("early"))
		synctest.Wait()
		second := n.observe(t.Context(), "b")
		require.Len(t, n.watches, 1)
		assert.Equal(t, []string{"early", "listed"}, claimNames(t, second.Next(time.Second)))

		sent := time.Now()
		n.watches[0].Add(objectNamed("a"))
		other := second.Next(time.Second)
		assert.Equal(t, []string{"a", "early", "listed"}, claimNames(t, other))
		assert.Equal(t, time.Second, other.At.Sub(sent), "another node's claim waits for the clock")
		own := first.Next(time.Second)
		assert.Equal(t, []string{"a", "early", "listed"}, claimNames(t, own))
		assert.Zero(t, own.At.Sub(sent), "a late reader still gets the time of arrival")
	})
}

func TestABrokenSharedWatchBlindsEveryRun(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var n namespaceOfClaims
		first, second := n.observe(t.Context(), "a"), n.observe(t.Context(), "b")
		require.NoError(t, errors.Join(first.Next(time.Second).Blind, second.Next(time.Second).Blind))
		n.down = errors.New("the API is down")
		n.watches[0].Stop()
		synctest.Wait()
		for _, o := range []*Observer{first, second, n.observe(t.Context(), "c")} {
			assert.Error(t, o.Next(time.Second).Blind)
		}
	})
}

func TestASharedWatchTakesNoLateReaderAndEndsWithItsLast(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var n namespaceOfClaims
		first, endFirst := context.WithCancel(t.Context())
		second, endSecond := context.WithCancel(t.Context())
		n.observe(first, "a")
		n.observe(second, "b")
		time.Sleep(joinable + time.Second)
		n.observe(t.Context(), "c")
		require.Len(t, n.watches, 2)

		endFirst()
		synctest.Wait()
		require.NoError(t, n.ends[0].Err())
		endSecond()
		synctest.Wait()
		require.Error(t, n.ends[0].Err())
		require.NoError(t, n.ends[1].Err())
	})
}
