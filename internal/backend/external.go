package backend

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"strings"
	"time"

	"go.temporal.io/api/serviceerror"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/contrib/envconfig"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"

	"github.com/rejoin/rejoin/internal/telemetry"
)

const externalTimeout = 8 * time.Second

func connectExternal(ctx context.Context, o Options) (*Backend, error) {
	options, err := externalOptions(o)
	if err != nil {
		return nil, &ConfigError{err}
	}
	b := &Backend{namespace: options.Namespace, address: o.Address, ui: o.UIURL, log: o.Log}
	options.ConnectionOptions.DialOptions = append(options.ConnectionOptions.DialOptions, grpc.WithChainUnaryInterceptor(b.overhear))
	if b.Client, err = dialExternal(ctx, options); err != nil {
		return nil, cmp.Or(ctx.Err(), explain(err, options))
	}
	return b, nil
}

// externalOptions adds TLS and credentials from Temporal's standard variables.
func externalOptions(o Options) (client.Options, error) {
	if _, port, err := net.SplitHostPort(o.Address); err != nil || port == "" || strings.ContainsAny(o.Address, "/@ ") {
		return client.Options{}, errors.New("temporal.address must be a host and port with no scheme, such as temporal.example.com:7233; for TLS, set TEMPORAL_TLS=true")
	}
	// A default profile left by the temporal CLI may hold the key of another
	// server, so the file is read only on request.
	options, err := envconfig.LoadClientOptions(envconfig.LoadClientOptionsRequest{
		DisableFile: os.Getenv("TEMPORAL_PROFILE") == "" && os.Getenv("TEMPORAL_CONFIG_FILE") == "",
	})
	if err != nil {
		return options, fmt.Errorf("cannot use the Temporal connection settings: %w; check the TEMPORAL_* variables", err)
	}
	if o.Namespace != "" && o.Namespace != client.DefaultNamespace {
		options.Namespace = o.Namespace
	}
	options.Namespace = cmp.Or(options.Namespace, client.DefaultNamespace)
	options.HostPort = o.Address
	options.Logger = telemetry.TemporalLogger(o.Log)
	options.MetricsHandler = o.Metrics
	return options, nil
}

func dialExternal(ctx context.Context, options client.Options) (client.Client, error) {
	ctx, cancel := context.WithTimeout(ctx, externalTimeout)
	defer cancel()
	c, err := client.DialContext(ctx, options)
	if err != nil {
		return nil, err
	}
	if _, err := c.WorkflowService().DescribeNamespace(ctx, &workflowservice.DescribeNamespaceRequest{Namespace: options.Namespace}); err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

// explain turns a failure to connect into its cause and fix.
func explain(err error, o client.Options) error {
	switch statusCode(err) {
	case codes.NotFound:
		return &ConfigError{fmt.Errorf("the Temporal server at %s has no namespace %q; create it, or set temporal.namespace to one that exists", o.HostPort, o.Namespace)}
	case codes.Unauthenticated, codes.PermissionDenied:
		return &ConfigError{fmt.Errorf("the Temporal server at %s denies access to the namespace %q: %w; check temporal.namespace, and TEMPORAL_API_KEY or the client certificate", o.HostPort, o.Namespace, err)}
	}
	hint := "and if it uses TLS, set TEMPORAL_TLS=true"
	if o.ConnectionOptions.TLS != nil {
		hint = "and the TEMPORAL_TLS_* variables"
	}
	return fmt.Errorf("cannot reach the Temporal server at %s: %w; check temporal.address, that the server is up, %s", o.HostPort, err, hint)
}

// statusCode finds the gRPC code under the SDK's wrapping.
func statusCode(err error) codes.Code {
	for ; err != nil; err = errors.Unwrap(err) {
		if code := serviceerror.ToStatus(err).Code(); code != codes.Unknown {
			return code
		}
	}
	return codes.Unknown
}
