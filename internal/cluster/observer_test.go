package cluster

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"

	"github.com/rejoin/rejoin/internal/judge"
	"github.com/rejoin/rejoin/internal/kube"
)

func TestCliquesAreWatchedBesideTheController(t *testing.T) {
	asked := make(chan string)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, "/computedomaincliques") {
			select {
			case asked <- r.URL.Path:
			case <-t.Context().Done():
			}
		}
		w.WriteHeader(http.StatusNotFound)
	}))
	t.Cleanup(server.Close)
	c, err := newClient(&rest.Config{Host: server.URL}, "")
	require.NoError(t, err)

	driver := judge.Install{Namespace: "plugins", Controllers: []kube.Ref{{Namespace: "control"}}}
	c.followDriver(&Observer{ctx: t.Context(), shared: &c.shared, updates: newQueue()}, APIs{Resource: "v1", Cliques: true}, judge.Subject{Node: "n1", Driver: driver})
	assert.Contains(t, <-asked, "/namespaces/control/")
}
