package backend

import (
	"context"
	"fmt"
	"strings"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/operatorservice/v1"
	"go.temporal.io/api/workflowservice/v1"
	"go.uber.org/zap"
	"google.golang.org/grpc/codes"
)

// keywords are the search attributes by which runs are found.
var keywords = []string{"RejoinNode", "RejoinRack", "RejoinVerdict"}

const attributesTimeout = 20 * time.Second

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
	return err == nil
}

func (b *Backend) ensureKeywords(ctx context.Context) error {
	operator := b.Client.OperatorService()
	listed, err := operator.ListSearchAttributes(ctx, &operatorservice.ListSearchAttributesRequest{Namespace: b.namespace})
	if err != nil {
		// Temporal Cloud hides the list, but an administrator may have added them.
		return b.searchByKeywords(ctx)
	}
	missing := map[string]enums.IndexedValueType{}
	for _, name := range keywords {
		kind, exists := listed.GetCustomAttributes()[name]
		if !exists {
			missing[name] = enums.INDEXED_VALUE_TYPE_KEYWORD
		} else if kind != enums.INDEXED_VALUE_TYPE_KEYWORD {
			return fmt.Errorf("%s is of type %s, not Keyword", name, kind)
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
		err := b.searchByKeywords(ctx)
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
