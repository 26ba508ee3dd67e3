package footprint

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/kube"
	"github.com/rejoin/rejoin/internal/maintenance"
)

// A marking is all that the windows over a node have done to it. It lives in
// an annotation of that Node and changes in the same write as the marks, so
// anybody can undo them after any crash.
type marking struct {
	Holds []Hold      `json:"holders"`
	Marks []displaced `json:"marks"`
}

// Hold is one window's part in a node.
type Hold struct {
	api.Holder
	Expires time.Time          `json:"expires"`
	Before  maintenance.Health `json:"before,omitzero"`
}

// Expired reports whether the hold has lapsed.
func (h Hold) Expired() bool { return time.Now().After(h.Expires) }

// displaced is a mark, and the value that it took the place of.
type displaced struct {
	maintenance.Mark
	Prior *string `json:"prior,omitempty"` // nil if there was none
}

func readMarking(node string, annotations map[string]string) (m marking, err error) {
	if text, ok := annotations[maintenance.WindowKey]; ok && json.Unmarshal([]byte(text), &m) != nil {
		return marking{}, fmt.Errorf("the annotation %s of %s is damaged; restore the node's marks by hand, and remove that annotation and label", maintenance.WindowKey, node)
	}
	return m, nil
}

func (m marking) indexOf(holder api.Holder) int {
	return slices.IndexFunc(m.Holds, func(h Hold) bool { return h.Holder == holder })
}

// A nodePatch is a JSON merge patch that applies to one version of a Node only.
type nodePatch struct {
	ResourceVersion string                      `json:"resourceVersion"`
	Labels          map[string]*string          `json:"labels,omitempty"`
	Annotations     map[string]*string          `json:"annotations,omitempty"`
	ManagedFields   []metav1.ManagedFieldsEntry `json:"managedFields,omitempty"`

	node *corev1.Node
	// unfinished asks for another edit after this one.
	unfinished bool
}

func (p *nodePatch) get(m maintenance.Mark) *string {
	values := p.node.Annotations
	if m.Kind == maintenance.Label {
		values = p.node.Labels
	}
	if value, ok := values[m.Key]; ok {
		return &value
	}
	return nil
}

func (p *nodePatch) shows(m maintenance.Mark) bool {
	value := p.get(m)
	return value != nil && *value == m.Value
}

// set removes the mark's key if value is nil.
func (p *nodePatch) set(m maintenance.Mark, value *string) {
	if m.Kind == maintenance.Label {
		p.Labels[m.Key] = value
	} else {
		p.Annotations[m.Key] = value
	}
}

func (p *nodePatch) record(m marking) error {
	text, err := json.Marshal(m)
	p.Labels[maintenance.WindowKey], p.Annotations[maintenance.WindowKey] = new("open"), new(string(text))
	return err
}

// place sets a mark. What it displaces is kept, unless that is an earlier mark.
func (p *nodePatch) place(m *marking, mark maintenance.Mark) {
	i := slices.IndexFunc(m.Marks, func(d displaced) bool { return d.Kind == mark.Kind && d.Key == mark.Key })
	switch {
	case i < 0:
		m.Marks = append(m.Marks, displaced{mark, p.get(mark)})
	case p.shows(m.Marks[i].Mark):
		m.Marks[i].Mark = mark
	default:
		m.Marks[i] = displaced{mark, p.get(mark)}
	}
	p.set(mark, &mark.Value)
}

// restore puts back what each mark displaced, unless somebody has changed it
// since. The API server makes us the manager of any value that we write, so
// those go first, and a last patch that writes none removes our name.
func (p *nodePatch) restore(m marking) {
	ours := slices.DeleteFunc(slices.Clone(m.Marks), func(d displaced) bool {
		return !p.shows(d.Mark) || d.Prior != nil && *d.Prior == d.Value
	})
	for _, d := range ours {
		p.set(d.Mark, d.Prior)
		p.unfinished = p.unfinished || d.Prior != nil
	}
	if p.unfinished {
		return
	}
	p.Labels[maintenance.WindowKey], p.Annotations[maintenance.WindowKey] = nil, nil
	p.ManagedFields = slices.DeleteFunc(slices.Clone(p.node.ManagedFields), func(e metav1.ManagedFieldsEntry) bool {
		return e.Manager == kube.FieldManager && e.Subresource == ""
	})
}

// patchNode changes a Node's marks by compare-and-swap. If another writer gets
// in between, edit sees that write and decides again. A Node that is gone is
// not edited.
func (w *Writer) patchNode(ctx context.Context, name string, edit func(*nodePatch, marking) error) error {
	nodes, again := w.typed.CoreV1().Nodes(), true
	attempt := func() error {
		ctx, cancel := context.WithTimeout(ctx, 20*time.Second)
		defer cancel()
		node, err := nodes.Get(ctx, name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		m, err := readMarking(name, node.Annotations)
		if err != nil {
			return err
		}
		p := &nodePatch{ResourceVersion: node.ResourceVersion, Labels: map[string]*string{}, Annotations: map[string]*string{}, node: node}
		err = edit(p, m)
		if again = p.unfinished; err != nil || len(p.Labels)+len(p.Annotations) == 0 {
			return err
		}
		body, err := json.Marshal(map[string]*nodePatch{"metadata": p})
		if err == nil {
			_, err = nodes.Patch(ctx, name, types.MergePatchType, body, metav1.PatchOptions{FieldManager: kube.FieldManager})
		}
		return err
	}
	for again {
		if err := retry.RetryOnConflict(wait.Backoff{Steps: 12, Duration: 10 * time.Millisecond, Factor: 1.5, Jitter: 1}, attempt); err != nil {
			return ignore(err, apierrors.IsNotFound)
		}
	}
	return nil
}
