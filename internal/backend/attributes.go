package backend

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/operatorservice/v1"
	"go.temporal.io/api/workflowservice/v1"
	"go.uber.org/zap"
	"google.golang.org/grpc/codes"

	"github.com/rejoin/rejoin/api"
)

// keywords are the search attributes by which runs are found.
var keywords = []string{api.NodeAttribute, api.RackAttribute, api.VerdictAttribute}

const (
	attributesTimeout = 20 * time.Second
	// recheckTimeout bounds what a plan waits to hear that they are still there.
	recheckTimeout = 3 * time.Second
)

// attributes is what is known of the keywords, which may be removed at any time.
type attributes struct {
	usable    atomic.Bool
	restoring atomic.Bool
	wedged    atomic.Bool // a run has tried to set one, and they could not be restored
}

// EnsureSearchAttributes reports whether RejoinNode, RejoinRack and
// RejoinVerdict can all be used as keywords, and adds those that are missing if
// the namespace allows it. If it reports false, workflows must set none of
// them: one that sets an unknown attribute never proceeds.
func (b *Backend) EnsureSearchAttributes(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, attributesTimeout)
	defer cancel()
	err := b.ensureKeywords(ctx)
	if err != nil {
		b.log.Debug("search attributes are not available", zap.Error(err))
	}
	b.attributes.usable.Store(err == nil)
	return err == nil
}

// Searchable reports whether a run that starts now may set the search
// attributes. If they have gone since it was last asked, it adds them again.
func (b *Backend) Searchable(ctx context.Context) bool {
	asking, cancel := context.WithTimeout(ctx, recheckTimeout)
	defer cancel()
	if err := b.searchByKeywords(asking); err == nil {
		b.attributes.usable.Store(true)
	} else if statusCode(err) == codes.InvalidArgument {
		return b.attributes.usable.Load() && b.EnsureSearchAttributes(ctx)
	}
	return b.attributes.usable.Load()
}

// unwedge adds the search attributes again, for a run that cannot go on without them.
func (b *Backend) unwedge(ctx context.Context) {
	if b.attributes.restoring.Swap(true) {
		return
	}
	defer b.attributes.restoring.Store(false)
	b.EnsureNodeList(ctx) // a window may be waiting for that one
	restored := b.EnsureSearchAttributes(ctx)
	if known := b.attributes.wedged.Swap(!restored); restored {
		b.log.Warn("a search attribute was removed, and has been added again", zap.String("namespace", b.namespace))
	} else if !known {
		b.log.Error(b.wedgedError().Error())
	}
}

// attributesLost is an error while runs wait for search attributes that only an administrator can add.
func (b *Backend) attributesLost(ctx context.Context) error {
	if b.attributes.wedged.Load() && b.searchByKeywords(ctx) != nil {
		return b.wedgedError()
	}
	b.attributes.wedged.Store(false)
	return nil
}

func (b *Backend) wedgedError() error {
	return fmt.Errorf("runs stand still, since the Temporal namespace %q has lost a search attribute that rejoin cannot add; have %s added with the type Keyword, and they go on", b.namespace, strings.Join(keywords, ", "))
}

func (b *Backend) ensureKeywords(ctx context.Context) error {
	return b.ensure(ctx, keywords, enums.INDEXED_VALUE_TYPE_KEYWORD, b.searchByKeywords)
}

// ensure adds those of some attributes that are missing, and waits until a search by them is valid.
func (b *Backend) ensure(ctx context.Context, names []string, want enums.IndexedValueType, search func(context.Context) error) error {
	operator := b.Client.OperatorService()
	listed, err := operator.ListSearchAttributes(ctx, &operatorservice.ListSearchAttributesRequest{Namespace: b.namespace})
	if err != nil {
		// Temporal Cloud hides the list, but an administrator may have added them.
		return search(ctx)
	}
	missing := map[string]enums.IndexedValueType{}
	for _, name := range names {
		kind, exists := listed.GetCustomAttributes()[name]
		if !exists {
			missing[name] = want
		} else if kind != want {
			return fmt.Errorf("%s is of type %s, not %s", name, kind, want)
		}
	}
	if len(missing) > 0 {
		_, err := operator.AddSearchAttributes(ctx, &operatorservice.AddSearchAttributesRequest{Namespace: b.namespace, SearchAttributes: missing})
		// Unavailable is also the answer when another worker is adding them too.
		if code := statusCode(err); err != nil && code != codes.Unavailable && code != codes.AlreadyExists {
			return err
		}
	}
	// New attributes take some seconds to reach the server's caches.
	for {
		err := search(ctx)
		if statusCode(err) != codes.InvalidArgument || !pause(ctx, 200*time.Millisecond) {
			return err
		}
	}
}

// searchByKeywords runs a query that is valid only if every name is a keyword.
func (b *Backend) searchByKeywords(ctx context.Context) error {
	terms := make([]string, len(keywords))
	for i, name := range keywords {
		terms[i] = name + " STARTS_WITH '-'"
	}
	_, err := b.Client.CountWorkflow(ctx, &workflowservice.CountWorkflowExecutionsRequest{Namespace: b.namespace, Query: strings.Join(terms, " AND ")})
	return err
}
