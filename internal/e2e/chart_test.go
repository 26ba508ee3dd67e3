package e2e

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/pflag"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/rejoin/rejoin/internal/cluster"
	"github.com/rejoin/rejoin/internal/config"
	"github.com/rejoin/rejoin/internal/lab"
)

const everyUse = ^cluster.Use(0)

// chartModes are an install with no values, and one with all of them.
var chartModes = map[string][]string{
	"embedded": nil,
	"external": {"--values", "testdata/external-values.yaml"},
}

func TestChartGrantsWhatRejoinNeedsAndNoMore(t *testing.T) {
	t.Parallel()
	homes := cluster.Homes{Locks: leaseNamespace, Probe: "probes", Driver: "dra"}
	for values, uses := range map[string]cluster.Use{
		"probe.namespace=probes":                                                               everyUse &^ (cluster.Asking | cluster.Collecting),
		"probe.namespace=probes,driver.namespace=dra":                                          everyUse &^ cluster.Asking,
		"probe.namespace=probes,driver.namespace=dra,links.enabled=true":                       everyUse,
		"probe.namespace=probes,driver.namespace=dra,windows.enabled=false,logs.enabled=false": everyUse &^ (cluster.Marking | cluster.Asking | cluster.Collecting),
	} {
		assert.ElementsMatch(t, homes.Permissions(uses), grantsOf(t, renderChart(t, "--set", values)), values)
	}
}

func grantsOf(t *testing.T, manifest string) (all []cluster.Permission) {
	for _, role := range slices.Concat(objectsOf[rbacv1.Role](t, manifest, "ClusterRole"), objectsOf[rbacv1.Role](t, manifest, "Role")) {
		for _, rule := range role.Rules {
			require.Len(t, rule.APIGroups, 1)
			if rule.ResourceNames == nil {
				rule.ResourceNames = []string{""}
			}
			for _, resource := range rule.Resources {
				for _, name := range rule.ResourceNames {
					for _, verb := range rule.Verbs {
						kind := schema.GroupResource{Group: rule.APIGroups[0], Resource: resource}
						all = append(all, cluster.Permission{Verb: verb, GroupResource: kind, Namespace: role.Namespace, Name: name})
					}
				}
			}
		}
	}
	return all
}

func TestChartIsAcceptedByHelmAndByTheCluster(t *testing.T) {
	t.Parallel()
	l := sharedLab(t)
	grant(t, l, chartFor(t, "probes", "probes")) // A dry run cannot put a Role in a namespace that it has not really made.
	for mode, flags := range chartModes {
		t.Run(mode, func(t *testing.T) {
			_, err := helm(t, append([]string{"lint", "--strict", chart}, flags...)...)
			require.NoError(t, err)

			namespace, client := "chart-"+mode, l.As("helm")
			ensure(t, client.CoreV1().Namespaces().Create, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{
				Name: namespace, Labels: map[string]string{"pod-security.kubernetes.io/enforce": "restricted"},
			}})
			kubeconfig := filepath.Join(t.TempDir(), "kubeconfig")
			require.NoError(t, l.Admin().WriteKubeconfig(kubeconfig))
			install := append([]string{"install", mode, chart, "--namespace", namespace, "--kubeconfig", kubeconfig}, flags...)
			_, err = helm(t, append(install, "--dry-run=server")...)
			require.NoError(t, err)

			// Helm's dry run checks schemas. Validation and admission see only what is really sent.
			_, err = helm(t, append(install, "--set", "replicas=0")...)
			require.NoError(t, err)
			worker, err := client.AppsV1().Deployments(namespace).Get(t.Context(), mode+"-rejoin", metav1.GetOptions{})
			require.NoError(t, err)
			pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "worker"}, Spec: worker.Spec.Template.Spec}
			_, err = client.CoreV1().Pods(namespace).Create(t.Context(), pod, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
			assert.NoError(t, err, "under the restricted Pod Security level")

			_, err = helm(t, "uninstall", mode, "--namespace", namespace, "--kubeconfig", kubeconfig)
			assert.NoError(t, err)
		})
	}
}

func TestChartConfiguresTheWorker(t *testing.T) {
	t.Parallel()
	for mode, flags := range chartModes {
		manifest := renderChart(t, flags...)
		worker := objectsOf[appsv1.Deployment](t, manifest, "Deployment")[0]
		container, cfg := worker.Spec.Template.Spec.Containers[0], configOf(t, manifest)

		paths := []string{cfg.Inventory, cfg.StateDir, cfg.BMC.PasswordFile, cfg.BMC.CAFile}
		for _, variable := range container.Env {
			paths = append(paths, variable.Value)
		}
		for _, path := range slices.DeleteFunc(paths, func(p string) bool { return !strings.HasPrefix(p, "/") }) {
			assert.True(t, slices.ContainsFunc(container.VolumeMounts, func(m corev1.VolumeMount) bool { return m.MountPath == filepath.Dir(path) }),
				"%s: %s is on no volume", mode, path)
		}
		assert.Equal(t, ":9090", cfg.Metrics.Listen)

		embedded := mode == "embedded"
		assert.Equal(t, embedded, cfg.Temporal.Address == "")
		assert.Equal(t, embedded, worker.Spec.Strategy.Type == appsv1.RecreateDeploymentStrategyType)
		assert.Equal(t, embedded, len(objectsOf[corev1.PersistentVolumeClaim](t, manifest, "PersistentVolumeClaim")) == 1)
		assert.Equal(t, embedded, !cfg.Maintenance.Skip, "windows are off in the external values")
		assert.Equal(t, embedded, cfg.Settle == config.Defaults().Settle, "the external values set it under config")
	}
}

func configOf(t *testing.T, manifest string) *config.Config {
	file := filepath.Join(t.TempDir(), "rejoin.yaml")
	require.NoError(t, os.WriteFile(file, []byte(objectsOf[corev1.ConfigMap](t, manifest, "ConfigMap")[0].Data["rejoin.yaml"]), 0o600))
	cfg, err := config.Load(file, pflag.NewFlagSet("", pflag.ContinueOnError))
	require.NoError(t, err)
	return cfg
}

func TestChartsWorkerRunsAsAUserThatItsNamespaceAllows(t *testing.T) {
	t.Parallel()
	l, kubeconfig := sharedLab(t), filepath.Join(t.TempDir(), "kubeconfig")
	require.NoError(t, l.Admin().WriteKubeconfig(kubeconfig))
	ensure(t, l.As("helm").CoreV1().Namespaces().Create, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{
		Name: "chart-ranged", Annotations: map[string]string{userRange: "1000620000/10000"},
	}})
	for flags, want := range map[string]*int64{
		"":                           new(int64(65532)),
		"--set runAsUser=1000700000": new(int64(1000700000)),
		"--api-versions security.openshift.io/v1":                              nil,
		"--namespace chart-ranged --dry-run=server --kubeconfig " + kubeconfig: new(int64(1000620000)),
	} {
		manifest, err := helm(t, append([]string{"template", "ranged", chart, "--set", "createNamespaces=false"}, strings.Fields(flags)...)...)
		require.NoError(t, err)
		pod := objectsOf[appsv1.Deployment](t, manifest, "Deployment")[0].Spec.Template.Spec.SecurityContext
		assert.Equal(t, []*int64{want, want, want}, []*int64{pod.RunAsUser, pod.RunAsGroup, pod.FSGroup}, flags)
	}
}

func TestChartRefusesWrongValues(t *testing.T) {
	t.Parallel()
	for values, complaint := range map[string]string{
		"links.enabled=true":             "needs driver.namespace",
		"nightly.enabled=true":           "needs nightly.image",
		"nightly.until=06:30":            "until",
		"replicas=2":                     "has one replica",
		"temporal.apiKeySecret=key":      "set temporal.address",
		"temporal.server=temporal:7233":  "server",
		"temporal.address=http://a:7233": "address",
	} {
		_, err := helm(t, "template", chart, "--set", values)
		assert.ErrorContains(t, err, complaint, values)
	}
}

func TestChartFindsTheDriversNamespace(t *testing.T) {
	t.Parallel()
	b := newBench(t, lab.RackSpec{Trays: 2})
	kubeconfig := filepath.Join(t.TempDir(), "kubeconfig")
	require.NoError(t, b.Lab().Admin().WriteKubeconfig(kubeconfig))
	manifest, err := helm(t, "template", "found", chart, "--kubeconfig", kubeconfig, "--dry-run=server", "--set", "links.enabled=true")
	require.NoError(t, err)

	granted := map[string][]string{}
	for _, permission := range grantsOf(t, manifest) {
		granted[permission.Resource] = append(granted[permission.Resource], permission.Namespace)
	}
	assert.Contains(t, granted["pods/log"], b.DriverNamespace)
	require.Len(t, granted["pods/exec"], 2, "two verbs, in one of the lab's many drivers' namespaces")
	assert.Regexp(t, "dra-driver|gpu-operator", granted["pods/exec"][0])
}

func TestChartPutsTrustedCertificatesBesideTheInventory(t *testing.T) {
	t.Parallel()
	maps := objectsOf[corev1.ConfigMap](t, renderChart(t, "--set", "inventory.csv=rows,inventory.known=pins"), "ConfigMap")
	assert.Equal(t, map[string]string{"inventory.csv": "rows", "known-bmcs": "pins"}, maps[len(maps)-1].Data)
}
