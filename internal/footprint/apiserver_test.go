package footprint_test

import (
	"encoding/json"
	"errors"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/footprint"
)

var (
	ours   = api.Holder{Workflow: "certify-a", Token: "token-a"}
	theirs = api.Holder{Workflow: "certify-b", Token: "token-b"}
)

func nobody(api.Holder) bool { return false }

func only(dead api.Holder) func(api.Holder) bool {
	return func(h api.Holder) bool { return h == dead }
}

// inCluster runs a test on an empty cluster, and on a clock of its own that
// starts at 2000-01-01T00:00:00Z.
func inCluster(t *testing.T, test func(t *testing.T, s *apiServer, w *footprint.Writer)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		s := &apiServer{t: t, objects: map[address]*unstructured.Unstructured{}}
		config := &rest.Config{Host: "http://127.0.0.1", Transport: s, QPS: -1, ContentConfig: rest.ContentConfig{ContentType: "application/json"}}
		test(t, s, footprint.New(kubernetes.NewForConfigOrDie(config), dynamic.NewForConfigOrDie(config)))
	})
}

// apiServer is a Kubernetes API in memory, behind the real clients. Unlike
// client-go's fakes it refuses a write to any version but the latest, which is
// all that keeps two runs apart. It has no controllers, and no watches.
type apiServer struct {
	t *testing.T

	mu      sync.Mutex
	objects map[address]*unstructured.Unstructured
	version int
	writes  []string // as "PUT leases"
	traps   []trap
}

type address struct{ resource, namespace, name string }

// A trap takes the place of one request. It calls serve to let that through.
type trap struct {
	request string
	spring  func(serve func()) error
}

var kinds = map[string]string{
	"leases": "Lease", "nodes": "Node", "namespaces": "Namespace", "pods": "Pod", "daemonsets": "DaemonSet", "computedomains": "ComputeDomain",
}

var errCut = errors.New("the connection was cut")

func (s *apiServer) on(request string, spring func(serve func()) error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.traps = append(s.traps, trap{request, spring})
}

// before lets a rival act just before the next such request arrives.
func (s *apiServer) before(request string, rival func()) {
	s.on(request, func(serve func()) error { rival(); serve(); return nil })
}

// drop loses the next such request, and dropReply only its answer.
func (s *apiServer) drop(request string) { s.on(request, func(func()) error { return errCut }) }

func (s *apiServer) dropReply(request string) {
	s.on(request, func(serve func()) error { serve(); return errCut })
}

func (s *apiServer) trapFor(request string) func(serve func()) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	i := slices.IndexFunc(s.traps, func(t trap) bool { return t.request == request })
	if i < 0 {
		return func(serve func()) error { serve(); return nil }
	}
	spring := s.traps[i].spring
	s.traps = slices.Delete(s.traps, i, i+1)
	return spring
}

func (s *apiServer) RoundTrip(r *http.Request) (*http.Response, error) {
	if err := r.Context().Err(); err != nil {
		return nil, err
	}
	var body map[string]any
	if r.Body != nil {
		defer r.Body.Close()
		if err := json.NewDecoder(r.Body).Decode(&body); err != nil && !errors.Is(err, io.EOF) {
			return nil, err
		}
	}
	at, reply := addressOf(r.URL.Path), httptest.NewRecorder()
	err := s.trapFor(r.Method + " " + at.resource)(func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		reply.Header().Set("Content-Type", "application/json")
		answer, refusal := s.serve(r, at, &unstructured.Unstructured{Object: body})
		if refusal != nil {
			refusal.ErrStatus.APIVersion, refusal.ErrStatus.Kind = "v1", "Status"
			reply.WriteHeader(int(refusal.ErrStatus.Code))
			answer = refusal.ErrStatus
		} else if r.Method != http.MethodGet {
			s.writes = append(s.writes, r.Method+" "+at.resource)
		}
		_ = json.NewEncoder(reply).Encode(answer)
	})
	if err != nil {
		return nil, err
	}
	return reply.Result(), nil
}

func addressOf(url string) (at address) {
	parts := strings.Split(url, "/")
	parts = parts[slices.IndexFunc(parts, func(part string) bool { return kinds[part] != "" }):]
	if len(parts) > 2 {
		at.namespace, parts = parts[1], parts[2:]
	}
	at.resource, at.name = parts[0], path.Join(parts[1:]...)
	return at
}

func (s *apiServer) serve(r *http.Request, at address, body *unstructured.Unstructured) (any, *apierrors.StatusError) {
	resource := schema.GroupResource{Resource: at.resource}
	if r.Method == http.MethodPost {
		at.name = body.GetName()
	}
	stored := s.objects[at]
	stale := func(version string) bool { return version != "" && version != stored.GetResourceVersion() }
	wanted, _, _ := unstructured.NestedString(body.Object, "preconditions", "resourceVersion")
	switch {
	case r.URL.Query().Has("watch"):
		return nil, apierrors.NewMethodNotSupported(resource, "watch")
	case at.name == "":
		return s.list(at, r.URL.Query().Get("labelSelector"))
	case r.Method == http.MethodPost && stored != nil:
		return nil, apierrors.NewAlreadyExists(resource, at.name)
	case r.Method == http.MethodPost && at.namespace != "" && s.objects[address{"namespaces", "", at.namespace}] == nil:
		return nil, apierrors.NewNotFound(schema.GroupResource{Resource: "namespaces"}, at.namespace)
	case r.Method == http.MethodPost:
		body.SetUID(types.UID("uid-" + strconv.Itoa(s.version)))
		return s.store(at, body), nil
	case stored == nil:
		return nil, apierrors.NewNotFound(resource, at.name)
	case stale(body.GetResourceVersion()) || stale(wanted):
		return nil, apierrors.NewConflict(resource, at.name, errors.New("the object has been modified"))
	case r.Method == http.MethodPut:
		return s.store(at, body), nil
	case r.Method == http.MethodPatch:
		merge(stored.Object, body.Object)
		return s.store(at, stored), nil
	case r.Method == http.MethodDelete && len(stored.GetFinalizers()) == 0:
		delete(s.objects, at)
	}
	return stored, nil
}

func (s *apiServer) list(in address, selection string) (any, *apierrors.StatusError) {
	selector, err := labels.Parse(selection)
	if err != nil {
		return nil, apierrors.NewBadRequest(err.Error())
	}
	items := []*unstructured.Unstructured{}
	for _, at := range slices.SortedFunc(maps.Keys(s.objects), func(a, b address) int { return strings.Compare(a.name, b.name) }) {
		if at.resource == in.resource && (in.namespace == "" || at.namespace == in.namespace) && selector.Matches(labels.Set(s.objects[at].GetLabels())) {
			items = append(items, s.objects[at])
		}
	}
	return map[string]any{"kind": kinds[in.resource] + "List", "items": items}, nil
}

func (s *apiServer) store(at address, object *unstructured.Unstructured) *unstructured.Unstructured {
	s.version++
	object.SetNamespace(at.namespace)
	object.SetResourceVersion(strconv.Itoa(s.version))
	s.objects[at] = object
	return object
}

// merge applies a JSON merge patch.
func merge(into, patch map[string]any) {
	for key, value := range patch {
		switch value := value.(type) {
		case nil:
			delete(into, key)
		case map[string]any:
			if _, nested := into[key].(map[string]any); !nested {
				into[key] = map[string]any{}
			}
			merge(into[key].(map[string]any), value)
		default:
			into[key] = value
		}
	}
}

// apply is somebody else's write: a merge patch that makes the object if need be.
func (s *apiServer) apply(at address, patch string) {
	s.t.Helper()
	var fields map[string]any
	require.NoError(s.t, json.Unmarshal([]byte(patch), &fields))
	s.mu.Lock()
	defer s.mu.Unlock()
	object := s.objects[at]
	if object == nil {
		object = new(unstructured.Unstructured)
		object.SetName(at.name)
	}
	merge(object.Object, fields)
	s.store(at, object)
}

func (s *apiServer) annotate(at address, key, value string) {
	s.t.Helper()
	patch, err := json.Marshal(map[string]metav1.ObjectMeta{"metadata": {Annotations: map[string]string{key: value}}})
	require.NoError(s.t, err)
	s.apply(at, string(patch))
}

func (s *apiServer) remove(at address) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.objects, at)
}

func (s *apiServer) has(at address) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.objects[at] != nil
}

// get returns a copy of an object that must exist.
func (s *apiServer) get(at address) *unstructured.Unstructured {
	s.t.Helper()
	s.mu.Lock()
	defer s.mu.Unlock()
	require.Contains(s.t, s.objects, at)
	return s.objects[at].DeepCopy()
}

// written returns the writes of clients since it was last called.
func (s *apiServer) written() (writes []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	writes, s.writes = s.writes, nil
	return writes
}
