// Package footprint makes, and removes, all that rejoin writes to a cluster:
// the probe workload, the lock on a clique, a node's reboot record with its
// attempts, and the marks of a maintenance window.
//
// Every write can be repeated, since a worker may die before it learns how the
// first one went. None touches what is under test: nothing here cordons,
// evicts or restarts, nor sets a label that a stage reads.
package footprint

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/util/retry"

	"github.com/rejoin/rejoin/internal/kube"
)

// Namespace holds the locks and the reboot records. It cannot be configured,
// so that two configurations cannot miss each other.
const Namespace = "rejoin"

const (
	managedByLabel = "app.kubernetes.io/managed-by"
	kindLabel      = "rejoin/kind"
	cliqueLabel    = "rejoin/clique"
	holderKey      = "rejoin/holder"
)

var (
	creating = metav1.CreateOptions{FieldManager: kube.FieldManager}
	updating = metav1.UpdateOptions{FieldManager: kube.FieldManager}
)

// Writer writes to one cluster.
type Writer struct {
	typed   kubernetes.Interface
	dynamic dynamic.Interface
}

// New returns a Writer that uses the given clients.
func New(typed kubernetes.Interface, untyped dynamic.Interface) *Writer {
	return &Writer{typed: typed, dynamic: untyped}
}

func (w *Writer) leases() coordinationclient.LeaseInterface {
	return w.typed.CoordinationV1().Leases(Namespace)
}

// EnsureNamespace makes a namespace if it is absent.
func (w *Writer) EnsureNamespace(ctx context.Context, name string) error {
	namespaces := w.typed.CoreV1().Namespaces()
	_, err := namespaces.Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		_, err = namespaces.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}, creating)
	}
	return ignore(err, apierrors.IsAlreadyExists)
}

// swap changes a Lease by compare-and-swap, making it if it is absent. If
// another writer gets in between, edit sees that write and decides again.
func (w *Writer) swap(ctx context.Context, name string, edit func(*coordinationv1.Lease) (write bool, err error)) error {
	raced := func(err error) bool {
		return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) || apierrors.IsNotFound(err)
	}
	return retry.OnError(wait.Backoff{Steps: 10, Duration: 10 * time.Millisecond, Factor: 1.5, Jitter: 1}, raced, func() error {
		lease, err := w.leases().Get(ctx, name, metav1.GetOptions{})
		absent := apierrors.IsNotFound(err)
		if absent {
			lease = &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Name: name}}
		} else if err != nil {
			return err
		}
		if write, err := edit(lease); err != nil || !write {
			return err
		}
		if !absent {
			_, err = w.leases().Update(ctx, lease, updating)
			return err
		}
		if err := w.EnsureNamespace(ctx, Namespace); err != nil {
			return err
		}
		_, err = w.leases().Create(ctx, lease, creating)
		return err
	})
}

// mark labels an object as ours, of a kind and for a clique.
func mark(object *metav1.ObjectMeta, kind, clique string) {
	metav1.SetMetaDataLabel(object, managedByLabel, kube.FieldManager)
	metav1.SetMetaDataLabel(object, kindLabel, kind)
	metav1.SetMetaDataLabel(object, cliqueLabel, clique)
}

func ofKind(kind string) metav1.ListOptions {
	return metav1.ListOptions{LabelSelector: kindLabel + "=" + kind}
}

func annotate[T any](object *metav1.ObjectMeta, key string, value T) error {
	text, err := json.Marshal(value)
	metav1.SetMetaDataAnnotation(object, key, string(text))
	return err
}

// annotation reads what annotate wrote, or the zero value if there is nothing.
func annotation[T any](object metav1.Object, key string) (value T, err error) {
	text, ok := object.GetAnnotations()[key]
	if ok && json.Unmarshal([]byte(text), &value) != nil {
		return value, fmt.Errorf("the annotation %s of %s/%s is damaged; once no run is using that object, mend the annotation or delete the object", key, object.GetNamespace(), object.GetName())
	}
	return value, nil
}

// digest shortens any text to something that can stand in a name.
func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:6])
}

func ignore(err error, harmless func(error) bool) error {
	if harmless(err) {
		return nil
	}
	return err
}
