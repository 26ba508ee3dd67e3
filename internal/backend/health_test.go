//go:build !slim

package backend

import (
	"context"
	"net"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/api/operatorservice/v1"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/health"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"
)

// removeAttribute returns once the server has stopped taking RejoinVerdict.
func removeAttribute(t *testing.T, b *Backend) {
	t.Helper()
	_, err := b.Client.OperatorService().RemoveSearchAttributes(t.Context(), &operatorservice.RemoveSearchAttributesRequest{
		Namespace: b.Namespace(), SearchAttributes: []string{"RejoinVerdict"},
	})
	require.NoError(t, err)
	require.Eventually(t, func() bool {
		_, err := b.Client.ExecuteWorkflow(t.Context(), client.StartWorkflowOptions{TaskQueue: "unserved", TypedSearchAttributes: temporal.NewSearchAttributes(passed)}, "Example")
		return err != nil && statusCode(b.searchByKeywords(t.Context())) == codes.InvalidArgument
	}, patience, 5*tick)
}

var passed = temporal.NewSearchAttributeKeyKeyword("RejoinVerdict").ValueSet("pass")

func TestARemovedSearchAttributeIsAddedForARunThatNeedsIt(t *testing.T) {
	t.Parallel()
	b := connect(t, Options{State: newDir(t)})
	require.True(t, b.EnsureSearchAttributes(t.Context()))
	w := worker.New(b.Client, "q", worker.Options{})
	w.RegisterWorkflowWithOptions(func(ctx workflow.Context) error {
		return workflow.UpsertTypedSearchAttributes(ctx, passed)
	}, workflow.RegisterOptions{Name: "Tag"})
	require.NoError(t, w.Start())
	defer w.Stop()

	removeAttribute(t, b)
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	run, err := b.Client.ExecuteWorkflow(ctx, client.StartWorkflowOptions{TaskQueue: "q", WorkflowTaskTimeout: 2 * time.Second}, "Tag")
	require.NoError(t, err)
	require.NoError(t, run.Get(ctx, nil))
	assert.NoError(t, b.Ready(ctx))
}

func TestARemovedSearchAttributeIsAddedForAPlan(t *testing.T) {
	t.Parallel()
	b := connect(t, Options{State: newDir(t)})
	require.True(t, b.EnsureSearchAttributes(t.Context()))
	removeAttribute(t, b)
	assert.True(t, b.Searchable(t.Context()))
	assert.NoError(t, b.searchByKeywords(t.Context()))
}

// managed is a Temporal that somebody else administers.
type managed struct {
	workflowservice.UnimplementedWorkflowServiceServer
	noNamespace, noAttributes, noPolls atomic.Bool
}

func refuseIf(set *atomic.Bool, code codes.Code, message string) error {
	if set.Load() {
		return status.Error(code, message)
	}
	return nil
}

func (m *managed) DescribeNamespace(context.Context, *workflowservice.DescribeNamespaceRequest) (*workflowservice.DescribeNamespaceResponse, error) {
	return new(workflowservice.DescribeNamespaceResponse), refuseIf(&m.noNamespace, codes.NotFound, "no such namespace")
}

func (m *managed) CountWorkflowExecutions(context.Context, *workflowservice.CountWorkflowExecutionsRequest) (*workflowservice.CountWorkflowExecutionsResponse, error) {
	return new(workflowservice.CountWorkflowExecutionsResponse), refuseIf(&m.noAttributes, codes.InvalidArgument, "unknown search attribute")
}

func (m *managed) RespondWorkflowTaskCompleted(context.Context, *workflowservice.RespondWorkflowTaskCompletedRequest) (*workflowservice.RespondWorkflowTaskCompletedResponse, error) {
	return new(workflowservice.RespondWorkflowTaskCompletedResponse), refuseIf(&m.noAttributes, codes.InvalidArgument, "BadSearchAttributes: no mapping")
}

func (m *managed) PollWorkflowTaskQueue(ctx context.Context, _ *workflowservice.PollWorkflowTaskQueueRequest) (*workflowservice.PollWorkflowTaskQueueResponse, error) {
	if err := refuseIf(&m.noPolls, codes.PermissionDenied, "the key may only read"); err != nil {
		return nil, err
	}
	<-ctx.Done()
	return nil, ctx.Err()
}

func connectManaged(t *testing.T) (*managed, *Backend) {
	t.Helper()
	m, server, up := new(managed), grpc.NewServer(), health.NewServer()
	up.SetServingStatus(workflowservice.WorkflowService_ServiceDesc.ServiceName, healthpb.HealthCheckResponse_SERVING)
	healthpb.RegisterHealthServer(server, up)
	workflowservice.RegisterWorkflowServiceServer(server, m)
	l, err := net.Listen("tcp", anyPort)
	require.NoError(t, err)
	go func() { _ = server.Serve(l) }()
	t.Cleanup(server.Stop)
	b := connect(t, Options{Address: l.Addr().String()})
	require.True(t, b.EnsureSearchAttributes(t.Context()))
	require.NoError(t, b.Ready(t.Context()))
	return m, b
}

func TestNotReadyWithoutTheNamespace(t *testing.T) {
	m, b := connectManaged(t)
	m.noNamespace.Store(true)
	assert.ErrorContains(t, b.Ready(t.Context()), `no namespace "default" any more`)
	m.noNamespace.Store(false)
	assert.NoError(t, b.Ready(t.Context()))
}

func TestNotReadyWhilePollsAreRefused(t *testing.T) {
	t.Parallel()
	m, b := connectManaged(t)
	poll := func() {
		_, _ = b.Client.WorkflowService().PollWorkflowTaskQueue(t.Context(), new(workflowservice.PollWorkflowTaskQueueRequest))
	}
	m.noPolls.Store(true)
	poll()
	assert.ErrorContains(t, b.Ready(t.Context()), "the key may only read")
	m.noPolls.Store(false)
	go poll()
	assert.Eventually(t, func() bool { return b.Ready(t.Context()) == nil }, patience, tick)
}

func TestASearchAttributeThatOnlyAnAdministratorCanAdd(t *testing.T) {
	m, b := connectManaged(t)
	m.noAttributes.Store(true)
	assert.False(t, b.Searchable(t.Context()), "new runs do without")
	assert.NoError(t, b.Ready(t.Context()))

	_, err := b.Client.WorkflowService().RespondWorkflowTaskCompleted(t.Context(), new(workflowservice.RespondWorkflowTaskCompletedRequest))
	require.Error(t, err)
	require.Eventually(t, func() bool { return b.Ready(t.Context()) != nil }, patience, tick)
	assert.ErrorContains(t, b.Ready(t.Context()), "added with the type Keyword")

	m.noAttributes.Store(false)
	assert.NoError(t, b.Ready(t.Context()))
	assert.True(t, b.Searchable(t.Context()))
}
