package hostqual

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/version"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"github.com/rejoin/rejoin/internal/phrase"
)

const (
	fieldManager   = "rejoin"
	requestTimeout = 15 * time.Second
	maxMessage     = 2 << 10
)

// Node is the Node object of the host. Its methods need no more than a
// kubelet may do: get its own Node, patch its status, and read /version.
type Node struct {
	name   string
	client coreclient.CoreV1Interface
}

// NewNode addresses a Node, which need not exist yet.
func NewNode(config *rest.Config, name string) (*Node, error) {
	if problems := rest.IsValidPathSegmentName(name); name == "" || len(problems) > 0 {
		return nil, fmt.Errorf("%s is not a node name", quote(name))
	}
	config = rest.CopyConfig(config)
	config.Timeout, config.UserAgent = requestTimeout, fieldManager
	client, err := coreclient.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	return &Node{name: name, client: client}, nil
}

// Await returns once the Node exists. It waits out an API server that is away,
// for at most limit, but not one that refuses the credentials.
func (n *Node) Await(ctx context.Context, limit time.Duration) error {
	for deadline := time.Now().Add(limit); ; {
		_, err := n.client.Nodes().Get(ctx, n.name, metav1.GetOptions{})
		switch {
		case err == nil:
			return nil
		case apierrors.IsUnauthorized(err), apierrors.IsForbidden(err):
			return fmt.Errorf("these credentials may not read node %s: %w", n.name, err)
		case !pause(ctx, min(time.Second, time.Until(deadline))):
			return fmt.Errorf("node %s was not seen within %s: %w", n.name, limit, err)
		}
	}
}

// ClusterVersion returns the API server's version, which is never empty.
func (n *Node) ClusterVersion(ctx context.Context) (string, error) {
	var info version.Info
	body, err := n.client.RESTClient().Get().AbsPath("/version").DoRaw(ctx)
	if err == nil {
		err = json.Unmarshal(body, &info)
	}
	if err == nil && info.GitVersion == "" {
		err = errors.New("the answer names none")
	}
	if err != nil {
		return "", fmt.Errorf("cannot read the cluster's version: %w", err)
	}
	return info.GitVersion, nil
}

// Publish sets the condition to a result of [Verify], and touches nothing else
// on the Node.
func (n *Node) Publish(ctx context.Context, r Result) error {
	if r.Status != StatusTrue && r.Status != StatusFalse {
		return errors.New("only a verdict on a host can be published")
	}
	node, err := n.client.Nodes().Get(ctx, n.name, metav1.GetOptions{})
	if err != nil {
		return fmt.Errorf("cannot read node %s: %w", n.name, err)
	}
	patch, err := conditionPatch(r, node.Status.Conditions, metav1.Now())
	if err != nil {
		return err
	}
	options := metav1.PatchOptions{FieldManager: fieldManager}
	if _, err := n.client.Nodes().Patch(ctx, n.name, types.StrategicMergePatchType, patch, options, "status"); err != nil {
		return fmt.Errorf("cannot patch the status of node %s: %w", n.name, err)
	}
	return nil
}

// conditionPatch relies on the API server, which merges conditions by type.
func conditionPatch(r Result, current []corev1.NodeCondition, now metav1.Time) ([]byte, error) {
	next := corev1.NodeCondition{
		Type:               Condition,
		Status:             corev1.ConditionStatus(r.Status),
		Reason:             string(r.Reason),
		Message:            phrase.ClipTo(r.Message, maxMessage),
		LastHeartbeatTime:  now,
		LastTransitionTime: now,
	}
	for _, old := range current {
		if old.Type == next.Type && old.Status == next.Status {
			next.LastTransitionTime = old.LastTransitionTime
		}
	}
	return json.Marshal(map[string]any{"status": map[string]any{"conditions": []corev1.NodeCondition{next}}})
}
