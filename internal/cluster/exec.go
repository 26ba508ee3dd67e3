package cluster

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/tools/remotecommand"
	"k8s.io/client-go/util/exec"
	"k8s.io/streaming/pkg/httpstream"

	"github.com/rejoin/rejoin/internal/imex"
	"github.com/rejoin/rejoin/internal/kube"
)

// outputLimit is four times the table of a domain of 72 nodes.
const outputLimit = 2 << 20

var errFlood = fmt.Errorf("it printed more than %d MiB", outputLimit>>20)

// Daemon is the way to run commands in a daemon's pod.
func (c *Client) Daemon(pod kube.Ref) imex.Exec {
	return func(ctx context.Context, argv ...string) ([]byte, error) {
		executor, err := c.executor(pod, &corev1.PodExecOptions{Container: kube.DaemonContainer, Command: argv, Stdout: true, Stderr: true})
		if err != nil {
			return nil, err
		}
		// What client-go would log of a stream that is cut short, the error says.
		ctx, stop := context.WithCancelCause(logr.NewContext(ctx, logr.Discard()))
		defer stop(nil)
		stdout, stderr, ended := &capped{stop: stop}, &capped{stop: stop}, make(chan error, 1)
		go func() {
			ended <- executor.StreamWithContext(ctx, remotecommand.StreamOptions{Stdout: stdout, Stderr: stderr})
		}()
		select {
		case err = <-ended:
		case <-ctx.Done(): // which an upgrade that is never answered does not heed
		}
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		if exit, ran := errors.AsType[exec.CodeExitError](err); ran {
			return nil, imex.Exit{Code: exit.Code, Said: string(stderr.text) + string(stdout.text)}
		} else if err != nil {
			return nil, err
		}
		return stdout.text, nil
	}
}

// executor speaks WebSocket, or else SPDY, as kubectl does.
func (c *Client) executor(pod kube.Ref, options *corev1.PodExecOptions) (remotecommand.Executor, error) {
	url := c.Typed.CoreV1().RESTClient().Post().Namespace(pod.Namespace).Resource("pods").Name(pod.Name).
		SubResource("exec").VersionedParams(options, scheme.ParameterCodec).URL()
	webSocket, err := remotecommand.NewWebSocketExecutor(c.config, http.MethodGet, url.String())
	if err != nil {
		return nil, err
	}
	spdy, err := remotecommand.NewSPDYExecutor(c.config, http.MethodPost, url)
	if err != nil {
		return nil, err
	}
	return remotecommand.NewFallbackExecutor(webSocket, spdy, func(err error) bool {
		return httpstream.IsUpgradeFailure(err) || httpstream.IsHTTPSProxyError(err)
	})
}

// capped is output that stops its command at the limit.
type capped struct {
	text []byte
	stop context.CancelCauseFunc
}

func (c *capped) Write(p []byte) (int, error) {
	if len(c.text)+len(p) > outputLimit {
		c.stop(errFlood)
		return 0, errFlood
	}
	c.text = append(c.text, p...)
	return len(p), nil
}

// MayExec reports whether this client may run commands in a namespace's pods,
// by either protocol. If the cluster will not say, its refusal will.
func (c *Client) MayExec(ctx context.Context, namespace string) bool {
	for _, p := range (Homes{Driver: namespace}).Permissions(Asking) {
		if allowed, err := c.may(ctx, p); allowed || err != nil {
			return true
		}
	}
	return false
}
