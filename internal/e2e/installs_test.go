package e2e

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/rejoin/rejoin/internal/lab"
	"github.com/rejoin/rejoin/internal/lab/controlplane"
	"github.com/rejoin/rejoin/internal/lab/scenario"
)

func TestEveryDriverAndResourceAPI(t *testing.T) {
	t.Parallel()
	noCliqueCRD, noCRDs := []string{"computedomaincliques"}, []string{"computedomaincliques", "nodefeatures"}
	for _, c := range []struct {
		driver lab.Driver
		api    string
		absent []string
	}{
		{lab.Driver{Generation: lab.V25_3, KeepsCDI: true, FeatureFile: true}, "v1beta1", noCRDs},
		{lab.Driver{Generation: lab.V25_3, KeepsCDI: true, Operator: true}, "v1beta2", noCliqueCRD},
		{lab.Driver{Generation: lab.V25_8, KeepsCDI: true}, "v1beta2", noCliqueCRD},
		{lab.Driver{Generation: lab.V25_8, KeepsCDI: true, Operator: true}, "v1", noCliqueCRD},
		{lab.Driver{Generation: lab.V25_12, KeepsCDI: true}, "v1beta1", nil},
		{lab.Driver{Generation: lab.V25_12, KeepsCDI: true, Operator: true, NoCliques: true}, "v1", nil},
		{lab.Driver{Generation: lab.V0_4, Namespace: "accelerators"}, "v1", nil},
		{lab.Driver{Generation: lab.V0_4, Operator: true}, "v1beta2", nil},
		{lab.Driver{Generation: lab.V0_5, Publisher: lab.DriverPlugin}, "v1beta1", nil},
		{lab.Driver{Generation: lab.V0_5, Operator: true, Publisher: lab.BothPublishers}, "v1", nil},
	} {
		installer := map[bool]string{false: "helm", true: "operator"}[c.driver.Operator]
		t.Run(fmt.Sprintf("%s-%s-%s", c.driver.Generation, installer, c.api), func(t *testing.T) {
			t.Parallel()
			spec := quickPair()
			spec.Driver = c.driver
			b := newBench(t, spec)
			b.proxy(controlplane.Hidden{ResourceAPI: c.api, Resources: c.absent})
			got := b.certify()
			b.assertOutcome(got, passes)
			assert.Equal(t, c.driver.KeepsCDI, slices.Contains(got.warningCodes(), "old_driver"))
			versions := evidence[map[string]string](t, got, "versions")
			assert.Equal(t, c.api, versions["resource_api"])
			assert.Contains(t, versions["driver_image"], ":v"+string(c.driver.Generation))
		})
	}
}

func TestAdoptedDomainOfEveryOwner(t *testing.T) {
	t.Parallel()
	for owner, kind := range map[lab.Owner]string{
		lab.DaemonSet: "daemonset", lab.Deployment: "deployment", lab.StatefulSet: "statefulset", lab.Job: "job", lab.TrainingJob: "trainingjob",
	} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			spec := quickPair()
			spec.Tenant = &lab.Tenant{Owner: owner}
			b := newBench(t, spec)
			got := b.certify(b.Target().Name, "--domain", b.TenantDomain())
			b.assertOutcome(got, passes)
			assert.Equal(t, kind+" "+b.TenantDomain(), evidence[string](t, got, "workload"))
			assert.NotNil(t, b.Target().Domain(), "the tenant's domain is not ours to remove")
		})
	}
}

func TestAdoptedWorkloadThatCouldGoElsewhereIsRefused(t *testing.T) {
	t.Parallel()
	b := newBench(t, lab.RackSpec{Tenant: &lab.Tenant{Owner: lab.Deployment, Trays: 2, Unpinned: true}})
	member := b.Target()
	if member.Pod(lab.WorkloadPod) == nil {
		member = b.Trays[1]
	}
	got := b.certify(member.Name, "--domain", b.TenantDomain())
	assert.Equal(t, "workload_not_pinned", got.Reason, got.Message)
	b.assertResets()
	b.assertNothingLeft()
}

func TestAdoptedWorkloadWithGPUsMustBeDeclaredIdle(t *testing.T) {
	t.Parallel()
	spec := quickPair()
	spec.Tenant = &lab.Tenant{GPUs: true}
	b := newBench(t, spec)
	args := []string{b.Target().Name, "--domain", b.TenantDomain()}
	b.assertOutcome(b.certify(args...), scenario.Outcome{Verdict: "blocked", Reason: "domain_busy", Mentions: "own pods hold GPUs"})

	got := b.certify(append(args, "--workload-is-idle")...)
	b.assertOutcome(got, passes)
	assert.True(t, evidence[bool](t, got, "workload_declared_idle"))
}

func TestMembersLeaveABusyTrayOut(t *testing.T) {
	t.Parallel()
	s := named(t, "busy-peer")
	s.Rack.Timing.Quick = true
	b := stage(t, s)
	target, idle := b.Target().Name, b.Trays[2].Name
	got := b.certify(target, "--members", target+","+idle)
	b.assertOutcome(got, passes)
	assert.Equal(t, []string{target, idle}, evidence[[]string](t, got, "members"))
}
