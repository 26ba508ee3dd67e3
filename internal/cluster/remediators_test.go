package cluster

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"

	"github.com/rejoin/rejoin/internal/kube"
	"github.com/rejoin/rejoin/internal/maintenance"
)

const sentinelRules = `
[[rule-sets]]
name = "stock"
[[rule-sets.match.all]]
kind = "HealthEvent"
expression = "event.isFatal"
[[rule-sets.match.all]]
kind = "Node"
expression = "opt-out"

[[rule-sets]]
name = "either"
enabled = true
[[rule-sets.match.any]]
kind = "Node"
expression = "opt-out"

[[rule-sets]]
name = "off"
enabled = false
`

const (
	deploymentsPath = "/apis/apps/v1/deployments"
	configMapsPath  = "/api/v1/namespaces/nvs/configmaps/"
)

// sentinelCluster has NVSentinel, with its breaker under the older name, and refuses some paths.
func sentinelCluster(t *testing.T, refusals map[string]int) *Client {
	rules, err := json.Marshal(sentinelRules)
	require.NoError(t, err)
	const configMap = `{"kind": "ConfigMap", "apiVersion": "v1", "data": `
	objects := map[string]string{
		deploymentsPath: `{"kind": "DeploymentList", "apiVersion": "apps/v1", "items": [
			{"metadata": {"namespace": "nvs", "name": "fq", "labels": {"app.kubernetes.io/name": "fault-quarantine"}}}]}`,
		"/apis/apps/v1/daemonsets":                          `{"kind": "DaemonSetList", "apiVersion": "apps/v1"}`,
		configMapsPath + "fault-quarantine":                 configMap + `{"config.toml": ` + string(rules) + `}}`,
		configMapsPath + "fault-quarantine-circuit-breaker": configMap + `{"status": "CLOSED"}}`,
		"/apis/nvsentinel.dgxc.nvidia.com":                  `{"versions": [{"version": "v1"}]}`,
		"/apis/nvsentinel.dgxc.nvidia.com/v1":               `{"resources": [{"name": "maintenancerequests"}]}`,
		"/apis/nvsentinel.dgxc.nvidia.com/v1/maintenancerequests": `{"kind": "MaintenanceRequestList", "apiVersion": "nvsentinel.dgxc.nvidia.com/v1", "items": [
			{"metadata": {"name": "asked"}, "spec": {"healthEvent": {"nodeName": "n3"}}}]}`,
		"/apis/janitor.dgxc.nvidia.com":          `{"versions": [{"version": "v1alpha1"}]}`,
		"/apis/janitor.dgxc.nvidia.com/v1alpha1": `{"resources": [{"name": "rebootnodes"}]}`,
		"/apis/janitor.dgxc.nvidia.com/v1alpha1/rebootnodes": `{"kind": "RebootNodeList", "apiVersion": "janitor.dgxc.nvidia.com/v1alpha1", "items": [
			{"metadata": {"name": "open"}, "spec": {"nodeName": "n1"}, "status": {"conditions": [{"type": "SignalSent", "status": "True"}]}},
			{"metadata": {"name": "done"}, "spec": {"nodeName": "n2"}, "status": {"completionTime": "2026-12-25T02:00:00Z"}}]}`,
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch path := r.URL.Path; {
		case refusals[path] != 0:
			w.WriteHeader(refusals[path])
		case objects[path] == "":
			w.WriteHeader(http.StatusNotFound)
		default:
			w.Header().Set("Content-Type", "application/json")
			_, _ = w.Write([]byte(objects[path]))
		}
	}))
	t.Cleanup(server.Close)
	c, err := newClient(&rest.Config{Host: server.URL}, "")
	require.NoError(t, err)
	return c
}

func TestNVSentinelIsReadFromItsOwnObjects(t *testing.T) {
	found, err := sentinelCluster(t, nil).Remediators(t.Context())
	require.NoError(t, err)
	assert.Empty(t, found.Unread)
	assert.Equal(t, maintenance.Sentinel{
		RuleSets: []maintenance.RuleSet{{Name: "stock", NodeRules: []string{"opt-out"}}, {Name: "either"}},
		Breaker:  maintenance.Breaker{Status: "CLOSED"},
	}, found.Sentinel)
	assert.Equal(t, []maintenance.Repair{
		{Ref: kube.Ref{Kind: "RebootNode", Name: "open"}, Node: "n1", Open: true, Signalled: true},
		{Ref: kube.Ref{Kind: "RebootNode", Name: "done"}, Node: "n2"},
		{Ref: kube.Ref{Kind: "MaintenanceRequest", Name: "asked"}, Node: "n3", Open: true, HandsOver: true},
	}, found.Repairs)
}

func TestUnreadRemediatorIsUnknownAndNeverAbsent(t *testing.T) {
	for _, path := range []string{deploymentsPath, configMapsPath + "circuit-breaker"} {
		for _, status := range []int{http.StatusForbidden, http.StatusGatewayTimeout} {
			found, passing := sentinelCluster(t, map[string]int{path: status}).Remediators(t.Context())
			assert.NotEmpty(t, found.StopsReboots(), "%d at %s", status, path)
			assert.True(t, found.Protect(nil, nil).Monitored, "%d at %s", status, path)
			assert.Equal(t, status != http.StatusForbidden, passing != nil, "%d at %s", status, path)
		}
	}
}

func TestHealthChecksAreKnownByTheirReasons(t *testing.T) {
	node := &corev1.Node{Status: corev1.NodeStatus{Conditions: []corev1.NodeCondition{
		{Type: corev1.NodeReady, Status: corev1.ConditionTrue, Reason: "KubeletReady"},
		{Type: "GpuMemWatch", Status: corev1.ConditionFalse, Reason: "GpuMemWatchIsHealthy"},
		{Type: "SysLogsXIDError", Status: corev1.ConditionTrue, Reason: "SysLogsXIDErrorIsNotHealthy", Message: "ErrorCode:145 GPU:0 link;ErrorCode:79 GPU:1 gone;"},
	}}}
	assert.Equal(t, []kube.HealthCheck{{Name: "GpuMemWatch"}, {Name: "SysLogsXIDError", Faulty: true, Codes: []string{"145", "79"}}}, healthChecks(node))
}
