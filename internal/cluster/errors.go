package cluster

import (
	"context"
	"errors"
	"io"
	"net"
	"net/url"

	"golang.org/x/net/http2"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	utilnet "k8s.io/apimachinery/pkg/util/net"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/finding"
)

// Refused reports whether the API would refuse the same request again.
func Refused(err error) bool {
	return apierrors.IsForbidden(err) || apierrors.IsInvalid(err) || apierrors.IsBadRequest(err)
}

// Stale is an error that says why what the API has shown is not current.
type Stale string

func (s Stale) Error() string { return string(s) }

// Explain turns a failed request into the finding that a run ends with. It
// reports false for an error that is not the API's, nor that of the way to it.
func (c *Client) Explain(err error) (api.Finding, bool) {
	switch {
	case apierrors.IsForbidden(err):
		return api.Finding{Reason: api.Forbidden, Message: err.Error(), Fix: "`rejoin check` names every missing permission"}, true
	case Refused(err):
		return api.Finding{Reason: api.Forbidden, Message: err.Error(), Fix: "see which admission policy refuses it"}, true
	case apierrors.IsUnauthorized(err):
		return api.Finding{Reason: api.Forbidden, Message: c.server + " does not accept the kubeconfig's credentials", Fix: "log in again, and check that kubectl works"}, true
	}
	return finding.New(api.ClusterUnreachable, "check --kubeconfig and --context, and that `kubectl get nodes` works from here",
		"the Kubernetes API at %s does not answer as it should: %v", c.server, err), unanswered(err)
}

// unanswered covers an error status, a failed or timed-out connection, a body
// that was cut short, and a watch that has fallen behind.
func unanswered(err error) bool {
	return is[*apierrors.StatusError](err) || is[*url.Error](err) || is[*net.OpError](err) || is[http2.StreamError](err) || is[Stale](err) ||
		errors.Is(err, context.DeadlineExceeded) || errors.Is(err, io.ErrUnexpectedEOF) || utilnet.IsProbableEOF(err) || utilnet.IsHTTP2ConnectionLost(err)
}

func is[E error](err error) bool {
	_, ok := errors.AsType[E](err)
	return ok
}
