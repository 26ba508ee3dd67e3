// Package imex asks a compute domain's daemon about its links and its GPUs.
//
// The commands here are all that rejoin ever runs in a container. Each is
// fixed and only reads, and no shell is involved.
package imex

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// timeout bounds one command. nvidia-imex-ctl can hang, and has no limit of its own.
const timeout = 5 * time.Second

// Exec runs a command in a daemon's container, and returns its standard output.
// For one that ran and failed, its error is an [Exit].
type Exec func(ctx context.Context, argv ...string) ([]byte, error)

// Exit is a command that ended with a status other than 0.
type Exit struct {
	Code int
	Said string
}

func (e Exit) Error() string { return fmt.Sprintf("exit status %d: %s", e.Code, quote(e.Said)) }

func (exec Exec) bounded(ctx context.Context, argv ...string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	output, err := exec(ctx, argv...)
	switch {
	case err == nil:
		return output, nil
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		return nil, fmt.Errorf("%s did not answer within %s", argv[0], timeout)
	}
	return nil, fmt.Errorf("%s: %w", argv[0], err)
}

// quote is the start of some output, on one line.
func quote[Text string | []byte](output Text) string { return fmt.Sprintf("%.160q", output) }
