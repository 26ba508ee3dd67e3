package e2e

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/fleet"
	"github.com/rejoin/rejoin/internal/lab"
	"github.com/rejoin/rejoin/internal/render/gauges"
)

const units = "../../deploy/systemd"

// tool finds a program on PATH. It skips the test if there is none, except in CI.
func tool(t *testing.T, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil && os.Getenv("CI") != "true" {
		t.Skipf("needs %s on PATH", name)
	}
	require.NoError(t, err)
	return path
}

func textOf(t *testing.T, path ...string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(path...))
	require.NoError(t, err)
	return string(text)
}

func TestUnitsAreAcceptedBySystemd(t *testing.T) {
	t.Parallel()
	verify := exec.Command(tool(t, "systemd-analyze"), "verify", "--man=no", "--recursive-errors=no")
	shipped, err := os.ReadDir(units)
	require.NoError(t, err)
	dir := t.TempDir()
	for _, unit := range shipped {
		// It wants the program to exist, and runs none.
		text := strings.ReplaceAll(textOf(t, units, unit.Name()), "/usr/local/bin/rejoin", verify.Path)
		verify.Args = append(verify.Args, filepath.Join(dir, unit.Name()))
		require.NoError(t, os.WriteFile(filepath.Join(dir, unit.Name()), []byte(text), 0o644))
	}
	said, err := verify.CombinedOutput()
	require.NoError(t, err, "%s", said)
	assert.NotContains(t, string(said), "rejoin-", "a mistyped key is only a warning")
}

func nightlyJob(t *testing.T, manifest string) *batchv1.CronJob {
	t.Helper()
	jobs := objectsOf[batchv1.CronJob](t, manifest, "CronJob")
	require.Len(t, jobs, 1)
	return jobs[0]
}

func TestScheduledCommandsPlanACampaign(t *testing.T) {
	t.Parallel()
	b := newBench(t, lab.RackSpec{Trays: 2})
	unit := regexp.MustCompile(`(?m)^ExecStart=\S+ (.*) --state-dir=/var/lib/rejoin$`).FindStringSubmatch(textOf(t, units, "rejoin-qualify.service"))
	job := nightlyJob(t, renderChart(t, "--set", "nightly.enabled=true,nightly.image=kubectl,nightly.args={--max-failures=2}")).Spec.JobTemplate.Spec.Template.Spec.Containers[0].Args
	for says, args := range map[string][]string{"3 failures": strings.Fields(unit[1]), "2 failures": job[slices.Index(job, "--")+2:]} {
		assert.Subset(t, args, []string{"qualify", "--stale", "--yes"})
		r := b.run(append(args, "--dry-run")...)
		assert.Zero(t, r.code, r.stderr)
		assert.Contains(t, r.stdout, "reboot 2 trays")
		assert.Contains(t, strings.Join(strings.Fields(r.stdout), " "), says)
	}
}

func TestCronJobIsAcceptedByTheCluster(t *testing.T) {
	t.Parallel()
	const namespace = "chart-nightly"
	assert.NotRegexp(t, "CronJob|monitoring.coreos.com", renderChart(t), "neither is on by default")
	longest := strings.Repeat("r", 53)
	manifest, err := helm(t, "template", longest, chart, "--namespace", namespace, "--set", "nightly.enabled=true,nightly.image=kubectl,nightly.timeZone=Europe/Berlin")
	require.NoError(t, err)
	job, worker := nightlyJob(t, manifest), objectsOf[appsv1.Deployment](t, manifest, "Deployment")[0]
	pod := job.Spec.JobTemplate.Spec.Template
	assert.Subset(t, pod.Spec.Containers[0].Args, []string{"deployment/" + worker.Name, "--container=" + worker.Spec.Template.Spec.Containers[0].Name})
	assert.False(t, labels.SelectorFromSet(worker.Spec.Selector.MatchLabels).Matches(labels.Set(pod.Labels)), "kubectl could pick the job's own pod")

	client := sharedLab(t).As("helm")
	ensure(t, client.CoreV1().Namespaces().Create, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{
		Name: namespace, Labels: map[string]string{"pod-security.kubernetes.io/enforce": "restricted"},
	}})
	ensure(t, client.CoreV1().ServiceAccounts(namespace).Create, objectsOf[corev1.ServiceAccount](t, manifest, "ServiceAccount")...)
	ensure(t, client.RbacV1().Roles(namespace).Create, slices.DeleteFunc(objectsOf[rbacv1.Role](t, manifest, "Role"),
		func(r *rbacv1.Role) bool { return r.Namespace != namespace })...)
	ensure(t, client.RbacV1().RoleBindings(namespace).Create, slices.DeleteFunc(objectsOf[rbacv1.RoleBinding](t, manifest, "RoleBinding"),
		func(r *rbacv1.RoleBinding) bool { return r.Namespace != namespace })...)

	dryRun := metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}}
	_, err = client.BatchV1().CronJobs(namespace).Create(t.Context(), job, dryRun)
	require.NoError(t, err)
	_, err = client.CoreV1().Pods(namespace).Create(t.Context(), &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "nightly"}, Spec: pod.Spec}, dryRun)
	require.NoError(t, err, "under the restricted Pod Security level")

	may := func(asked authorizationv1.ResourceAttributes) bool {
		asked.Namespace = namespace
		review, err := client.AuthorizationV1().SubjectAccessReviews().Create(t.Context(), &authorizationv1.SubjectAccessReview{
			Spec: authorizationv1.SubjectAccessReviewSpec{User: "system:serviceaccount:" + namespace + ":" + pod.Spec.ServiceAccountName, ResourceAttributes: &asked},
		}, metav1.CreateOptions{})
		return err == nil && review.Status.Allowed
	}
	for _, asked := range []authorizationv1.ResourceAttributes{
		{Verb: "get", Group: "apps", Resource: "deployments", Name: worker.Name},
		{Verb: "list", Resource: "pods"},
		{Verb: "create", Resource: "pods", Subresource: "exec"},
	} {
		require.Eventually(t, func() bool { return may(asked) }, patience, pollInterval, "%+v", asked)
	}
	assert.False(t, may(authorizationv1.ResourceAttributes{Verb: "get", Resource: "secrets"}))
}

// monitoring is an object of the Prometheus Operator.
type monitoring struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              map[string]any `json:"spec"`
}

func TestAlertsAreAcceptedByPrometheusAndFire(t *testing.T) {
	t.Parallel()
	promtool, dir := tool(t, "promtool"), t.TempDir()
	manifest := renderChart(t, "--set", "alerts.enabled=true,alerts.labels.release=monitoring")
	rule, monitor := objectsOf[monitoring](t, manifest, "PrometheusRule")[0], objectsOf[monitoring](t, manifest, "ServiceMonitor")[0]
	assert.Equal(t, "monitoring monitoring", rule.Labels["release"]+" "+monitor.Labels["release"])
	rules, err := json.Marshal(rule.Spec)
	require.NoError(t, err)
	assert.Contains(t, string(rules), `job=\"`+objectsOf[corev1.Service](t, manifest, "Service")[0].Name+`\"`)

	for name, text := range map[string]string{"rules.yaml": string(rules), "plain.yaml": textOf(t, chart, "alerts.yaml"), "test.yaml": textOf(t, "testdata/alerts-test.yaml")} {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	for _, args := range []string{"check rules --lint-fatal rules.yaml plain.yaml", "test rules test.yaml"} {
		cmd := exec.Command(promtool, strings.Fields(args)...)
		cmd.Dir = dir
		said, err := cmd.CombinedOutput()
		assert.NoError(t, err, "%s", said)
	}
}

func TestAlertsReadGaugesThatTheWorkerServes(t *testing.T) {
	var served strings.Builder
	require.NoError(t, gauges.Fleet(&served, fleet.Report{Racks: []fleet.Rack{{Name: "r1"}}, Nodes: []fleet.Node{{
		Node: "n1", Rack: "r1", Flags: []fleet.Flag{{Name: "not_ready"}}, Attempts: []fleet.Attempt{{Verdict: api.Fail}},
	}}}))
	names := regexp.MustCompile(`rejoin_\w+`).FindAllString(textOf(t, chart, "alerts.yaml"), -1)
	require.NotEmpty(t, names)
	for _, name := range names {
		assert.Contains(t, served.String(), "# TYPE "+name+" gauge")
	}
}
