//go:build slim

package embedded

import (
	"context"
	"errors"
)

// Start fails, since this build has no server.
func Start(context.Context, Options) (*Server, error) {
	return nil, &SetupError{errors.New("this is the slim build of rejoin, which has no Temporal server of its own; name one with --temporal-address, or use the full build")}
}
