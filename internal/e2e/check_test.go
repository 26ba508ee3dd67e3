package e2e

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/rejoin/rejoin/internal/lab"
	"github.com/rejoin/rejoin/internal/lab/scenario"
)

const userRange = "openshift.io/sa.scc.uid-range"

type checkedNode struct {
	Node, Verdict string
	FormedSeconds float64 `json:"formed_seconds"`
	Findings      []struct{ Reason, Message string }
	Warnings      []warning
}

// check runs `rejoin check`, which must end with that verdict.
func (b *bench) check(verdict string, args ...string) []checkedNode {
	b.t.Helper()
	var check struct{ Nodes []checkedNode }
	got := b.run(slices.Concat([]string{"check", "-o", "json"}, args)...)
	got.requireExitFor(verdict)
	got.decode(&check)
	return check.Nodes
}

func (n checkedNode) String() string { return fmt.Sprint(n.Findings, n.Warnings) }

// awaitRefusal waits for admission, which reads its rules from caches.
func (b *bench) awaitRefusal(c corev1.Container) {
	b.t.Helper()
	c.Name, c.Image = "any", "any"
	if c.SecurityContext == nil {
		c.SecurityContext = &corev1.SecurityContext{RunAsUser: new(int64(1000620000))}
	}
	c.SecurityContext.RunAsNonRoot, c.SecurityContext.AllowPrivilegeEscalation = new(true), new(false)
	c.SecurityContext.Capabilities = &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}}
	c.SecurityContext.SeccompProfile = &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault}
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "any"}, Spec: corev1.PodSpec{Containers: []corev1.Container{c}}}
	b.eventually("admission refuses a pod", func() bool {
		_, err := b.Lab().As("test").CoreV1().Pods(b.Namespace).Create(b.ctx, pod, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		return apierrors.IsInvalid(err) || apierrors.IsForbidden(err) && !strings.Contains(err.Error(), "service account")
	})
}

// limitCPU gives the probe's namespace a quota, with the status that the lab has no controller for.
func (b *bench) limitCPU(hard string) {
	b.t.Helper()
	quotas := b.Lab().As("test").CoreV1().ResourceQuotas(b.Namespace)
	ensure(b.t, quotas.Create, &corev1.ResourceQuota{ObjectMeta: metav1.ObjectMeta{Name: "compute"}})
	patch := fmt.Appendf(nil, `{"spec": {"hard": {"requests.cpu": %[1]q}}, "status": {"hard": {"requests.cpu": %[1]q}, "used": {"requests.cpu": "0"}}}`, hard)
	for _, subresources := range [][]string{nil, {"status"}} {
		_, err := quotas.Patch(b.ctx, "compute", types.MergePatchType, patch, metav1.PatchOptions{}, subresources...)
		require.NoError(b.t, err)
	}
	b.awaitRefusal(corev1.Container{})
}

// allowUsersAsOpenShiftDoes has the probe's namespace admit only the users of a range.
func (b *bench) allowUsersAsOpenShiftDoes() {
	b.t.Helper()
	client, named := b.Lab().As("test"), metav1.ObjectMeta{Name: b.Namespace}
	_, err := client.CoreV1().Namespaces().Patch(b.ctx, b.Namespace, types.MergePatchType,
		fmt.Appendf(nil, `{"metadata": {"annotations": {%q: "1000620000/10000"}}}`, userRange), metav1.PatchOptions{})
	require.NoError(b.t, err)
	admission := client.AdmissionregistrationV1()
	ensure(b.t, admission.ValidatingAdmissionPolicies().Create, &admissionv1.ValidatingAdmissionPolicy{ObjectMeta: named, Spec: admissionv1.ValidatingAdmissionPolicySpec{
		MatchConstraints: &admissionv1.MatchResources{
			NamespaceSelector: &metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelMetadataName: b.Namespace}},
			ResourceRules: []admissionv1.NamedRuleWithOperations{{RuleWithOperations: admissionv1.RuleWithOperations{
				Operations: []admissionv1.OperationType{admissionv1.Create},
				Rule:       admissionv1.Rule{APIGroups: []string{""}, APIVersions: []string{"v1"}, Resources: []string{"pods"}},
			}}},
		},
		Validations: []admissionv1.Validation{{Expression: "object.spec.containers.all(c, c.securityContext.runAsUser >= 1000620000)", Message: "runAsUser is out of range"}},
	}})
	ensure(b.t, admission.ValidatingAdmissionPolicyBindings().Create, &admissionv1.ValidatingAdmissionPolicyBinding{
		ObjectMeta: named, Spec: admissionv1.ValidatingAdmissionPolicyBindingSpec{PolicyName: named.Name, ValidationActions: []admissionv1.ValidationAction{admissionv1.Deny}},
	})
	b.awaitRefusal(corev1.Container{SecurityContext: &corev1.SecurityContext{RunAsUser: new(int64(1))}})
}

// withoutDryRuns takes away the rights with which rejoin asks whether its probe would be admitted.
func (b *bench) withoutDryRuns() {
	b.restrict(`- {apiGroups: [""], resources: [pods], verbs: [create]}`, "", `- {apiGroups: [""], resources: [resourcequotas], verbs: [list]}`, "")
}

// https://github.com/aquasecurity/starboard/issues/515
func TestProbeRunsWhereItCanAndIsRefusedAtOnceElsewhere(t *testing.T) {
	t.Parallel()
	b := newBench(t, quickPair())
	b.allowUsersAsOpenShiftDoes()
	b.config.Extra["probe"] = map[string]any{"run_as_user": 1000}
	assert.Regexp(t, "probe_refused.*runAsUser is out of range", b.check("blocked")[0].String())
	b.assertOutcome(b.certify(), scenario.Outcome{Verdict: "blocked", Reason: "probe_refused", Mentions: "runAsUser is out of range"})

	b.config.Extra["probe"] = map[string]any{"image_pull_secrets": []string{"ngc"}}
	b.limitCPU("15m")
	assert.Regexp(t, "probe_refused.*2 pods would exceed the quota compute: they need requests.cpu=20m, and 15m is left", b.check("blocked")[0].String())

	b.limitCPU("1")
	assert.Empty(t, b.check("pass")[0].Warnings)
	boot := b.Target().Hold(lab.Booted)
	run := b.startCertify()
	b.await(lab.PowerLost)
	assert.Equal(t, []corev1.LocalObjectReference{{Name: "ngc"}}, b.Trays[1].Pod(lab.WorkloadPod).Spec.ImagePullSecrets)
	boot()
	got := run.wait().report()
	b.assertOutcome(got, passes)
	assert.Empty(t, got.Warnings)

	b.withoutDryRuns()
	assert.Regexp(t, "probe_untried.*may not create pods", b.check("pass")[0].String())
}

func TestWaitQuotesWhyAPodIsMissing(t *testing.T) {
	t.Parallel()
	b := newBench(t, quickPair())
	b.allowUsersAsOpenShiftDoes()
	b.withoutDryRuns()
	b.config.Extra["probe"], b.config.Timeouts["domain_forms"] = map[string]any{"run_as_user": 1000}, 10*time.Second
	assert.Regexp(t, "domain_not_formed.*FailedCreate: .*runAsUser is out of range", b.check("blocked", "--probe")[0].String())
	b.assertNothingLeft()
}

func TestCheckFormsTheProbeOfARackAndRemovesIt(t *testing.T) {
	t.Parallel()
	b := newBench(t, quickPair())
	other := b.addNeighbour(quickPair())
	// The probe's own requests are below this minimum, so it has to go without.
	least := corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("200m")}
	ensure(t, b.Lab().As("test").CoreV1().LimitRanges(b.Namespace).Create, &corev1.LimitRange{
		ObjectMeta: metav1.ObjectMeta{Name: "least"}, Spec: corev1.LimitRangeSpec{Limits: []corev1.LimitRangeItem{{Type: corev1.LimitTypeContainer, Min: least}}},
	})
	b.awaitRefusal(corev1.Container{Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("1m")}}})
	for _, args := range [][]string{{"--rack", "none"}, {"--rack", ""}, {"--rack", b.Name, b.Target().Name}, {"--probe", "--domain", "a/b", b.Target().Name}} {
		assert.Equal(t, 2, b.run(append([]string{"check"}, args...)...).code, args)
	}
	assert.Zero(t, b.check("pass", "--probe", "--dry-run")[0].FormedSeconds)

	ready := b.Target().Hold(lab.WorkloadReady)
	forming := b.start("check", "--probe", "--rack", b.Name)
	b.await(lab.DaemonReady)
	assert.Len(t, b.check("pass", "--rack", other.Name), 2)
	nodes := b.check("blocked", "--rack", strings.ToUpper(other.Name), "--rack", b.Name)
	assert.Regexp(t, "clique_locked `rejoin check --probe` holds the clique", nodes[0].String())
	assert.Equal(t, "pass", nodes[2].Verdict, "the other rack")
	forming.Signal(os.Interrupt)
	assert.Equal(t, 5, forming.wait().code)
	b.assertNothingLeft()
	ready()

	b.eventually("the driver has let go", func() bool { return b.Target().Domain() == nil && b.Trays[1].Domain() == nil })
	for _, tray := range other.Trays {
		tray.Inject(lab.Fault{IMEX: lab.IMEXFault{Control: lab.PrintsText}})
	}
	probed := b.run("check", "--probe")
	probed.requireExitFor("pass")
	assert.Regexp(t, `(?s)4 ready.*formed a ready domain in 2 cliques.*links_unproven`, probed.stdout)
	b.assertResets()
	b.assertNothingLeft()
	assert.Empty(t, b.leases("record"))
}
