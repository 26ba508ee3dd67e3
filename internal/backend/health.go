package backend

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// pollAccepted is how long a poll has to be waiting to count as accepted. The
// answer to one that finds no task takes a minute.
const pollAccepted = 2 * time.Second

// Ready says why a worker on Client cannot work, if it cannot. A server that
// is up may yet refuse the worker's polls, or what its workflows ask for.
func (b *Backend) Ready(ctx context.Context) error {
	if _, err := b.Client.CheckHealth(ctx, &client.CheckHealthRequest{}); err != nil {
		return err
	}
	if _, err := b.Client.WorkflowService().DescribeNamespace(ctx, &workflowservice.DescribeNamespaceRequest{Namespace: b.namespace}); statusCode(err) == codes.NotFound {
		return fmt.Errorf("the Temporal server has no namespace %q any more; create it again", b.namespace)
	}
	return cmp.Or(b.polls.failure(), b.attributesLost(ctx))
}

// overhear learns from the calls of Client's workers how they fare.
func (b *Backend) overhear(ctx context.Context, method string, req, reply any, cc *grpc.ClientConn, invoke grpc.UnaryInvoker, opts ...grpc.CallOption) error {
	call := func() error { return invoke(ctx, method, req, reply, cc, opts...) }
	switch req.(type) {
	case *workflowservice.PollWorkflowTaskQueueRequest, *workflowservice.PollActivityTaskQueueRequest:
		return b.polls.follow(method, call)
	case *workflowservice.RespondWorkflowTaskCompletedRequest:
		err := call()
		if s := status.Convert(err); s.Code() == codes.InvalidArgument && strings.Contains(s.Message(), "BadSearchAttributes") {
			go b.unwedge(context.WithoutCancel(ctx))
		}
		return err
	}
	return call()
}

// polls remembers how the latest poll of each kind went.
type polls struct {
	mu     sync.Mutex
	failed map[string]error // by method
}

func (p *polls) follow(method string, poll func() error) error {
	accepted := time.AfterFunc(pollAccepted, func() { p.note(method, nil) })
	err := poll()
	accepted.Stop()
	if code := status.Code(err); code != codes.Canceled && code != codes.DeadlineExceeded {
		p.note(method, err)
	}
	return err
}

func (p *polls) note(method string, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.failed == nil {
		p.failed = map[string]error{}
	}
	p.failed[method] = err
}

func (p *polls) failure() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, err := range p.failed {
		if err != nil {
			return fmt.Errorf("the Temporal server refuses the worker's polls: %s", status.Convert(err).Message())
		}
	}
	return nil
}
