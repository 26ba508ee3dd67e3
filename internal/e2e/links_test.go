package e2e

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rejoin/rejoin/internal/lab"
	"github.com/rejoin/rejoin/internal/lab/controlplane"
)

type link struct{ From, To, Status string }

func linksProved(b *bench, got report) {
	assert.Equal(b.t, "pass", got.statuses()["peers_connected"])
	links := evidence[[]link](b.t, got, "links")
	assert.Len(b.t, links, 2*(len(b.Trays)-1))
	assert.False(b.t, slices.ContainsFunc(links, func(l link) bool { return l.Status != lab.Connected }), "%v", links)
}

func linksUnproven(b *bench, got report) {
	assert.Equal(b.t, "unproven", got.statuses()["peers_connected"])
	assert.NotContains(b.t, got.Evidence, "links")
}

func (r report) check(name string) checkResult {
	return r.Checks[slices.IndexFunc(r.Checks, func(c checkResult) bool { return c.Name == name })]
}

func TestLinksAreProvedByThreeFixedCommands(t *testing.T) {
	t.Parallel()
	b := newBench(t, lab.RackSpec{Timing: lab.Timing{Quick: true}})
	b.proxy(controlplane.Hidden{})
	assert.Regexp(t, `IMEX links +will be proved`, b.run("check").stdout)
	assert.Empty(t, b.Target().Commands(), "a plan runs nothing")

	got := b.certify()
	b.assertOutcome(got, passes)
	linksProved(b, got)
	commands := map[string]bool{}
	for _, tray := range b.Trays {
		for _, argv := range tray.Commands() {
			commands[strings.Join(argv, " ")] = true
			assert.True(t, argv[0] != "nvidia-smi" || tray == b.Target())
		}
	}
	assert.Len(t, commands, 3, "%v", commands)
	for _, key := range []string{"gpus_before", "gpus_after"} {
		gpus := evidence[struct {
			GPUs []struct {
				Clique  string
				LinksUp int `json:"links_up"`
			}
		}](t, got, key).GPUs
		require.Len(t, gpus, 4)
		assert.Equal(t, b.Clique, gpus[3].Clique)
		assert.Equal(t, 18, gpus[3].LinksUp)
	}
	assert.Regexp(t, b.Target().Name+` .* certified .* proved `, b.run("fleet").stdout)
	assert.Equal(t, 4, strings.Count(b.run("report", got.RunID, "-o", "html").stdout, `<td class="cell pass"`))
}

func TestLinksWhereExecIsForbidden(t *testing.T) {
	t.Parallel()
	b := newBench(t, quickPair())
	b.restrict("[pods/exec]", "[pods/status]")
	checked := b.run("check")
	assert.Zero(t, checked.code)
	assert.Regexp(t, `(?s)IMEX links +will not be proved.*links_unproven.*pods/exec`, checked.stdout)

	got := b.certify()
	b.assertOutcome(got, passes)
	linksUnproven(b, got)
	assert.Equal(t, []string{"links_unproven"}, got.warningCodes())
	assert.Regexp(t, b.Target().Name+` .* certified .* unproven `, b.run("fleet").stdout)
	assert.NotContains(t, b.output("report", got.RunID, "-o", "junit"), "<error")

	b.config.Extra["links"] = "required"
	assert.Regexp(t, b.Target().Name+` .* stale .*links is required`, b.run("fleet").stdout)
	b.run("check").requireExitFor("blocked")
	got = b.certify(b.Trays[1].Name)
	assert.Equal(t, "blocked links_unproven", got.Verdict+" "+got.Reason)
	b.assertResets(b.Target())
}

func TestLinksOffRunsNothing(t *testing.T) {
	t.Parallel()
	spec := quickPair()
	spec.Fault.IMEX.ConnectsAfter = time.Hour
	b := newBench(t, spec)
	b.config.Extra["links"] = "off"

	got := b.certify()
	b.assertOutcome(got, passes)
	assert.Equal(t, "off", got.statuses()["peers_connected"])
	assert.Empty(t, got.Warnings)
	assert.Empty(t, b.Target().Commands())
}

func TestCampaignSetsAsideATrayThatConnectsToNobody(t *testing.T) {
	t.Parallel()
	b := newBench(t, lab.RackSpec{Timing: lab.Timing{Quick: true}})
	b.config.Timeouts["domain_forms"] = 20 * time.Second
	b.Trays[2].Inject(lab.Fault{IMEX: lab.IMEXFault{Says: lab.Recovering, Hears: lab.Recovering}})

	got := b.run("qualify", "--rack", b.Name, "--yes")
	got.requireExitFor("incomplete")
	assert.Contains(t, got.stdout, b.Trays[2].Name+" kept the probe from forming, and was set aside: 4 of its IMEX links")
	assert.Contains(t, got.stdout, "proved on 2 trays")
	b.assertResets(b.Trays[:2]...)

	assert.Contains(t, got.stdout, " "+b.Trays[2].Name+" --file ")
	files := b.bundle("latest", b.Trays[2].Name)
	assert.Contains(t, strings.Join(files.matching("logs/*/compute-domains.log"), ""), "on "+b.Trays[2].Name, "its own plugin's log")
}
