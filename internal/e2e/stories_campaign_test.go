package e2e

import (
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rejoin/rejoin/internal/lab"
)

var threeBriskTrays = lab.RackSpec{Trays: 3, Timing: briskTrays}

// campaignStories show each rule of a campaign at work.
var campaignStories = map[string]story{
	"campaign-pass": func(t *testing.T) *bench {
		b, _ := twoRacks(t)
		b.serveRelease().qualify("--all").assertFates(t, b.Nodes(), "pass", "pass", "pass", "pass")
		return b
	},
	"campaign-sample": func(t *testing.T) *bench {
		b := newBench(t, lab.RackSpec{Trays: 4, PlainNodes: 1, Timing: briskTrays}).serveRelease()
		require.NoError(t, b.Trays[3].Cordon(b.ctx, lab.Kubectl))
		b.qualify("--all", "--exclude", b.Trays[0].Name, "--sample", "1").
			assertFates(t, b.Nodes(), "excluded excluded", "pass", "excluded not_sampled", "excluded node_cordoned", "excluded not_nvlink")
		return b
	},
	"campaign-paused": func(t *testing.T) *bench {
		b, _ := twoRacks(t)
		id := b.serveRelease().pauseAfter(b.Trays[0], "--parallel", "1").announcedRun()
		b.run("resume", id, "-o", "json").fleet().assertFates(t, b.Nodes(), "pass", "pass", "pass", "pass")
		return b
	},
	"campaign-cancelled-in-a-pause": func(t *testing.T) *bench {
		b := newBench(t, briskRack).serveRelease()
		b.run("cancel", b.pauseAfter(b.Trays[0]).announcedRun(), "-o", "json").fleet().assertFates(t, b.Trays, "pass", "not_run cancelled")
		return b
	},
	"campaign-cancelled": func(t *testing.T) *bench {
		b, _ := twoRacks(t)
		p, boot := b.serveRelease().qualifyUntilDown(b.Trays[1], "--parallel", "1")
		defer boot()
		b.run("cancel", p.announcedRun(), "-o", "json").fleet().
			assertFates(t, b.Nodes(), "pass", "error cancelled", "not_run cancelled", "not_run cancelled")
		return b
	},
	"campaign-failing-tray": func(t *testing.T) *bench {
		b := newBench(t, threeBriskTrays)
		b.Trays[0].Arm(lab.Fault{Discovery: lab.CrashLoop})
		b.config.Timeouts["clique_label_republished"] = 30 * time.Second
		b.serveRelease().qualify("--all").assertFates(t, b.Trays, "fail clique_label_not_republished", "pass", "pass")
		return b
	},
	"campaign-halted-and-retried": func(t *testing.T) *bench {
		b, _ := twoRacks(t)
		hook := httptest.NewServer(http.NotFoundHandler())
		t.Cleanup(hook.Close)
		b.env = []string{"REJOIN_WEBHOOK_URL=" + hook.URL}
		b.meddleWith(b.Trays[1])
		first := b.serveRelease().qualify("--all", "--parallel", "1", "--max-failures", "1")
		first.assertFates(t, b.Nodes(), "pass", "fail intervention", "not_run max_failures", "not_run max_failures")
		b.qualify("--retry-failed", first.RunID).assertFates(t, b.Nodes(), "pass", "pass", "pass", "pass")
		return b
	},
	"campaign-halts-another-rack": func(t *testing.T) *bench {
		b, other := twoRacks(t)
		otherDown, bootOther := b.holdDown(other.Trays[0])
		p, boot := b.serveRelease().qualifyUntilDown(b.Trays[0], "--max-failures", "1")
		otherDown()
		require.NoError(t, b.Trays[0].Cordon(b.ctx, lab.Kubectl))
		require.NoError(t, b.Trays[0].Uncordon(b.ctx, lab.Kubectl))
		boot()
		b.awaitFate(p, b.Trays[1], "not_run max_failures")
		bootOther()
		p.wait().fleet().assertFates(t, b.Nodes(), "fail intervention", "not_run max_failures", "pass", "not_run max_failures")
		return b
	},
	"campaign-tray-stays-down": func(t *testing.T) *bench {
		b := newBench(t, briskRack)
		other := b.addNeighbour(briskRack)
		b.Trays[0].Arm(lab.Fault{OnReset: lab.StaysDown})
		other.Trays[0].BMC.Close()
		b.config.Timeouts["reboot_confirmed"] = 30 * time.Second
		b.serveRelease().qualify("--all").assertFates(t, b.Nodes(), "fail reboot_not_confirmed", "not_run rack_stopped", "error bmc_unreachable", "pass")
		return b
	},
	"campaign-waits-for-a-tenant": func(t *testing.T) *bench {
		b := newBench(t, briskRack).serveRelease()
		p, boot := b.qualifyUntilDown(b.Trays[0])
		leave := b.occupy(b.Rack)
		boot()
		b.awaitFate(p, b.Trays[1], "not_run domain_busy")
		leave()
		p.wait().fleet().assertFates(t, b.Trays, "pass", "pass")
		return b
	},
	"campaign-skips-a-busy-clique": func(t *testing.T) *bench {
		b, other := twoRacks(t)
		b.nameRacks("row", "row", "row", "row")
		leave := b.occupy(b.Rack)
		p := b.serveRelease().startQualify("--all")
		require.NoError(t, other.Trays[1].Await(b.ctx, lab.PowerLost))
		leave()
		p.wait().fleet().assertFates(t, b.Nodes(), "pass", "pass", "pass", "pass")
		return b
	},
	"campaign-shares-a-clique": func(t *testing.T) *bench {
		b := newBench(t, threeBriskTrays)
		b.nameRacks("row a", "row b", "row b")
		b.meddleWith(b.Trays[0])
		b.serveRelease().qualify("--all").assertFates(t, b.Trays, "fail intervention", "pass", "pass")
		return b
	},
	"campaign-expired": func(t *testing.T) *bench {
		b := newBench(t, briskRack).serveRelease()
		b.occupy(b.Rack)
		b.qualify("--all", "--until", "20s").assertFates(t, b.Trays, "not_run domain_busy", "not_run domain_busy")
		return b
	},
	"campaign-tray-cordoned": func(t *testing.T) *bench {
		b := newBench(t, threeBriskTrays).serveRelease()
		p, boot := b.qualifyUntilDown(b.Trays[0])
		require.NoError(t, b.Trays[1].Cordon(b.ctx, lab.Kubectl))
		boot()
		assert.Equal(t, "excluded node_cordoned", p.wait().fleet().fates()[b.Trays[1].Name])
		return b
	},
	"campaign-password-refused": func(t *testing.T) *bench {
		b, other := twoRacks(t)
		last := b.addNeighbour(briskRack)
		b.env = []string{"REJOIN_BMC_PASSWORD_FILE=" + anonymousDir + lab.PasswordFile} // A refusal names the file.
		p, boot := b.serveRelease().qualifyUntilDown(b.Trays[0], "--parallel", "1")
		b.Trays[1].BMC.SetPassword("changed")
		other.Trays[0].BMC.SetPassword("changed")
		boot()
		assert.Equal(t, "not_run bmc_auth", p.wait().fleet().fates()[last.Trays[0].Name])
		return b
	},
	"campaign-member-goes-down": func(t *testing.T) *bench {
		b := newBench(t, threeBriskTrays)
		idle := b.addNeighbour(briskRack)
		p := b.serveRelease().pauseAfter(b.Trays[0], "--exclude", idle.Trays[0].Name, "--exclude", idle.Trays[1].Name)
		b.Trays[2].Arm(lab.Fault{OnReset: lab.StaysDown})
		b.Trays[2].PowerCycle()
		require.NoError(t, b.Trays[2].Await(b.ctx, lab.PowerLost, lab.Unreachable))
		b.run("resume", p.announcedRun(), "-o", "json").fleet().
			assertFates(t, b.Nodes(), "pass", "not_run rack_stopped", "not_run rack_stopped", "excluded excluded", "excluded excluded")
		return b
	},
	"campaign-no-domain": func(t *testing.T) *bench {
		b := stage(t, named(t, "no-status")).serveRelease()
		assert.Equal(t, "not_run domain_not_formed", b.qualify("--all").fates()[b.Trays[1].Name])
		return b
	},
}

func twoRacks(t *testing.T) (_ *bench, other *lab.Rack) {
	b := newBench(t, briskRack)
	return b, b.addNeighbour(briskRack)
}

// nameRacks gives each row of the inventory a rack.
func (b *bench) nameRacks(names ...string) {
	for i, name := range names {
		b.config.Inventory[i].Rack = name
	}
}

// occupy has a tenant take a GPU of a rack's second tray.
func (b *bench) occupy(rack *lab.Rack) (leave func()) {
	require.NoError(b.t, rack.Trays[1].RunPod(b.ctx, lab.Pod{Name: "llm-0", GPU: lab.ByResource}))
	return func() {
		now := metav1.DeleteOptions{GracePeriodSeconds: new(int64(0))}
		require.NoError(b.t, b.Lab().As("test").CoreV1().Pods(rack.TenantNamespace).Delete(b.ctx, "llm-0", now))
	}
}

// qualifyUntilDown starts a campaign, on all unless args select a rack, and holds a tray mid-reboot.
func (b *bench) qualifyUntilDown(tray *lab.Tray, args ...string) (_ *process, boot func()) {
	b.t.Helper()
	if !slices.Contains(args, "--rack") {
		args = append(args, "--all")
	}
	down, boot := b.holdDown(tray)
	p := b.startQualify(args...)
	down()
	return p, boot
}

func (b *bench) pauseAfter(tray *lab.Tray, args ...string) *process {
	b.t.Helper()
	p, boot := b.qualifyUntilDown(tray, args...)
	require.Zero(b.t, b.run("pause", p.announcedRun()).code)
	rack := b.execution(p).child()
	b.eventually("the rack has its orders", func() bool { return strings.Contains(rack.history(rack.id, "").String(), `paused\":true`) })
	boot()
	b.eventually("the rack has given back its probe and lock", func() bool { return len(b.leftovers()) == 0 })
	return p
}

func (b *bench) awaitFate(campaign *process, tray *lab.Tray, fate string) {
	b.t.Helper()
	b.eventually(tray.Name+" is "+fate, func() bool {
		so, _ := b.statusOf(campaign.announcedRun())
		return so.fates()[tray.Name] == fate
	})
}
