package e2e

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rejoin/rejoin/internal/lab"
)

// restrict gives the bench an account of its own, whose roles are the chart's
// after some replacements.
func (b *bench) restrict(oldNew ...string) {
	b.t.Helper()
	name := "rejoin-" + b.Name
	manifest, err := helm(b.t, "template", name, chart, "--namespace", workerNamespace, "--set", "links.enabled=true,probe.namespace="+b.Namespace+",driver.namespace="+b.DriverNamespace)
	require.NoError(b.t, err)
	for pair := range slices.Chunk(oldNew, 2) {
		require.Contains(b.t, manifest, pair[0])
	}
	grant(b.t, b.Lab(), strings.NewReplacer(oldNew...).Replace(manifest))
	b.access.Token = tokenOf(b.t, b.Lab(), name)
}

// forbiddenFindings returns the messages of `rejoin check`, which must all be of missing permissions.
func (b *bench) forbiddenFindings(args ...string) (messages []string) {
	b.t.Helper()
	var check struct {
		Nodes []struct {
			Findings []struct{ Reason, Message, Fix string }
		}
	}
	got := b.run(slices.Concat([]string{"check", "-o", "json"}, args)...)
	got.decode(&check)
	got.requireExitFor("error")
	for _, finding := range check.Nodes[0].Findings {
		assert.Equal(b.t, "forbidden", finding.Reason)
		assert.NotEmpty(b.t, finding.Fix)
		messages = append(messages, finding.Message)
	}
	return messages
}

func TestRunIsRefusedForAPermissionThatItWouldNeedLater(t *testing.T) {
	t.Parallel()
	b := newBench(t, lab.RackSpec{Trays: 2})
	b.restrict(
		"[pods, events], verbs: [list, watch]", "[pods, events], verbs: [list]",
		"[daemonsets], verbs: [create, delete]", "[daemonsets], verbs: [create]",
	)
	user := "system:serviceaccount:rejoin-system:rejoin-" + b.Name
	want := []string{
		"across the cluster, " + user + " may not: watch pods, events",
		"in the namespace " + b.Namespace + ", " + user + " may not: delete daemonsets.apps",
	}
	assert.Equal(t, want, b.forbiddenFindings())
	assert.Equal(t, want, b.forbiddenFindings(b.Target().Name))

	got := b.certify()
	assert.Equal(t, "forbidden", got.Reason)
	assert.Equal(t, strings.Join(want, "; "), got.Message)
	assert.Zero(t, b.run("reboot", b.Target().Name, "--dry-run").code, "the reboot alone needs neither")
	b.assertResets()
	b.assertNothingLeft()
}

func TestCheckNamesEveryPermissionWhenItCanReadNothing(t *testing.T) {
	t.Parallel()
	b := newBench(t, lab.RackSpec{Trays: 2})
	b.eventually("the namespace has its default account", func() bool {
		_, err := b.Lab().As("test").CoreV1().ServiceAccounts(workerNamespace).Get(b.ctx, "default", metav1.GetOptions{})
		return err == nil
	})
	b.access.Token = tokenOf(t, b.Lab(), "default")

	assert.Len(t, b.forbiddenFindings(b.Target().Name), 4, "one for each role")
	text := b.run("check").stdout
	for _, missing := range []string{
		"get namespaces/kube-system, nodes", "watch nodes, pods", "resourceslices.resource.k8s.io",
		"update leases.coordination.k8s.io", "in the namespace kube-node-lease", "delete daemonsets.apps, computedomains.resource.nvidia.com, pods",
	} {
		assert.Contains(t, text, missing)
	}
}

func TestAbsentProbeNamespace(t *testing.T) {
	t.Parallel()
	l := sharedLab(t)
	b := newBench(t, lab.RackSpec{Trays: 2})
	b.restrict("resourceNames: [kube-system], ", "")
	b.config.Namespace = "absent"
	assert.Contains(t, b.forbiddenFindings(), "the namespace absent does not exist, and rejoin may not create it")

	b.access = l.Admin()
	assert.Regexp(t, "probe_untried.*does not exist yet", b.check("pass")[0].String(), "an administrator's run would create it")
	_, err := l.As("test").CoreV1().Namespaces().Get(b.ctx, "absent", metav1.GetOptions{})
	assert.ErrorContains(t, err, "not found")
}

func TestRunWithWindowsSwitchedOff(t *testing.T) {
	t.Parallel()
	b := newBench(t, lab.RackSpec{Trays: 2, Timing: lab.Timing{Quick: true}})
	b.restrict("[nodes], verbs: [patch]", "[nodes], verbs: [get]")
	b.config.Extra["maintenance"] = map[string]any{"labels": []string{"example.com/hands-off=true"}, "skip": true}

	got := b.certify()
	b.assertOutcome(got, named(t, "healthy").Want)
	require.Len(t, got.Warnings, 1)
	assert.Contains(t, got.Warnings[0].Message, "maintenance.skip is set")
}
