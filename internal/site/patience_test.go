package site_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/url"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/cluster"
	"github.com/rejoin/rejoin/internal/finding"
	"github.com/rejoin/rejoin/internal/site"
)

func TestErrorThatLastsStopsTheRunWithItsOwnCause(t *testing.T) {
	refused := &net.OpError{Op: "dial", Err: syscall.ECONNREFUSED}
	for name, c := range map[string]struct {
		err    error
		want   api.Reason
		atOnce bool
	}{
		"no connection":       {err: &url.Error{Op: "Get", Err: refused}, want: api.ClusterUnreachable},
		"no answer in time":   {err: fmt.Errorf("list: %w", context.DeadlineExceeded), want: api.ClusterUnreachable},
		"half an answer":      {err: fmt.Errorf("read: %w", io.ErrUnexpectedEOF), want: api.ClusterUnreachable},
		"overloaded":          {err: apierrors.NewServiceUnavailable("etcd"), want: api.ClusterUnreachable},
		"a watch that lags":   {err: cluster.Stale("behind"), want: api.ClusterUnreachable},
		"a missing right":     {err: apierrors.NewForbidden(schema.GroupResource{Resource: "pods"}, "", errors.New("no")), want: api.Forbidden, atOnce: true},
		"a damaged record":    {err: errors.New("the annotation is damaged"), want: api.EvidenceUnavailable},
		"a full disk":         {err: &fs.PathError{Op: "write", Err: syscall.ENOSPC}, want: api.EvidenceUnavailable},
		"Temporal is away":    {err: finding.Passing{Reason: api.TemporalUnreachable, Message: "away"}, want: api.TemporalUnreachable},
		"a guard's objection": {err: finding.Stopf(api.DomainBusy, "", "busy"), want: api.DomainBusy, atOnce: true},
	} {
		synctest.Test(t, func(t *testing.T) {
			began, s := time.Now(), &site.Site{Cluster: new(cluster.Client)}
			got := finding.Of(s.Patiently(t.Context(), func() error { return c.err }))
			require.Len(t, got, 1, name)
			assert.Equal(t, c.want, got[0].Reason, name)
			assert.Contains(t, got[0].Message, c.err.Error(), name)
			assert.Equal(t, c.atOnce, time.Since(began) < site.Patience, name)
		})
	}
}
