package cli

import (
	"context"
	"errors"
	"io"
	"os"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/render/live"
	"github.com/rejoin/rejoin/starter"
)

func TestSignalHidesNoErrorThatLeavesSomethingGoingOn(t *testing.T) {
	interruptedWith := func(err error) error {
		var a app
		return a.interruptible(t.Context(), func(ctx context.Context) error {
			a.signals <- os.Interrupt
			<-ctx.Done()
			return err
		})
	}
	cut, _ := errors.AsType[trouble](interruptedWith(context.Canceled))
	assert.Equal(t, api.Cancelled, cut.Reason)
	assert.EqualError(t, interruptedWith(looseEnd{errors.New("the window stays open")}), "the window stays open")
}

// A slowTemporal lets something happen while a cancellation is on its way.
type slowTemporal struct {
	client.Client
	meanwhile func()
	cancelled bool
}

func (s *slowTemporal) CancelWorkflow(ctx context.Context, _, _ string) error {
	s.meanwhile()
	s.cancelled = ctx.Err() == nil
	return ctx.Err()
}

func (*slowTemporal) DescribeWorkflowExecution(ctx context.Context, _, _ string) (*workflowservice.DescribeWorkflowExecutionResponse, error) {
	return nil, ctx.Err()
}

func (*slowTemporal) GetWorkflow(context.Context, string, string) client.WorkflowRun {
	return endless{}
}

type endless struct{ client.WorkflowRun }

func (endless) Get(ctx context.Context, _ any) error {
	<-ctx.Done()
	return ctx.Err()
}

func TestSecondCtrlCDoesNotTakeTheCancellationBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := &app{signals: make(chan os.Signal), live: live.New(io.Discard, nil)}
		temporal := &slowTemporal{meanwhile: func() {
			a.signals <- os.Interrupt
			synctest.Wait()
		}}
		run, err := starter.New(temporal).Attach(t.Context(), "run")
		require.NoError(t, err)

		_, err = (&follower{app: a, run: run}).cancel(t.Context())
		require.ErrorIs(t, err, context.Canceled, "it waits for no clean-up")
		assert.True(t, temporal.cancelled)
	})
}
