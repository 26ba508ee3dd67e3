package backend

import (
	"context"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/operatorservice/v1"
	"go.temporal.io/api/workflowservice/v1"
	"google.golang.org/grpc/codes"
)

// nodeList is the search attribute of a workflow that has many nodes.
const nodeList = "RejoinNodes"

// EnsureNodeList is [Backend.EnsureSearchAttributes] for RejoinNodes. A namespace
// that an administrator has prepared may have the others and lack this one.
func (b *Backend) EnsureNodeList(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, attributesTimeout)
	defer cancel()
	search := func() error {
		_, err := b.Client.CountWorkflow(ctx, &workflowservice.CountWorkflowExecutionsRequest{Namespace: b.namespace, Query: nodeList + " = '-'"})
		return err
	}
	operator := b.Client.OperatorService()
	listed, err := operator.ListSearchAttributes(ctx, &operatorservice.ListSearchAttributesRequest{Namespace: b.namespace})
	if err != nil {
		return search() == nil
	}
	if kind, exists := listed.GetCustomAttributes()[nodeList]; !exists {
		_, err = operator.AddSearchAttributes(ctx, &operatorservice.AddSearchAttributesRequest{
			Namespace: b.namespace, SearchAttributes: map[string]enums.IndexedValueType{nodeList: enums.INDEXED_VALUE_TYPE_KEYWORD_LIST},
		})
	} else if kind != enums.INDEXED_VALUE_TYPE_KEYWORD_LIST {
		return false
	}
	if code := statusCode(err); err != nil && code != codes.Unavailable && code != codes.AlreadyExists {
		return false
	}
	for {
		if err := search(); statusCode(err) != codes.InvalidArgument || !pause(ctx, 200*time.Millisecond) {
			return err == nil
		}
	}
}
