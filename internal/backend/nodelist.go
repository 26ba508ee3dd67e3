package backend

import (
	"context"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/workflowservice/v1"

	"github.com/rejoin/rejoin/api"
)

// EnsureNodeList is [Backend.EnsureSearchAttributes] for RejoinNodes. A namespace
// that an administrator has prepared may have the others and lack this one.
func (b *Backend) EnsureNodeList(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, attributesTimeout)
	defer cancel()
	return b.ensure(ctx, []string{api.NodesAttribute}, enums.INDEXED_VALUE_TYPE_KEYWORD_LIST, func(ctx context.Context) error {
		_, err := b.Client.CountWorkflow(ctx, &workflowservice.CountWorkflowExecutionsRequest{Namespace: b.namespace, Query: api.NodesAttribute + " = '-'"})
		return err
	}) == nil
}
