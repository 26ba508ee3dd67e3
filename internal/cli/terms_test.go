package cli

import (
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/spf13/pflag"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/config"
	"github.com/rejoin/rejoin/internal/seq"
	"github.com/rejoin/rejoin/internal/step"
	"github.com/rejoin/rejoin/starter"
)

func names(terms []term) []string { return seq.Map(terms, func(t term) string { return t.name }) }

// A flag that is in no term needs its reason here: why it is honoured both by
// a worker's client and by a command that attaches to a run.
var withoutTerm = map[string][]string{
	"it is compared with the worker's and the run's": {"--config", "--kubeconfig", "--context", "--inventory"},
	"the command itself acts on it":                  {"--state-dir", "--temporal-address", "--output", "--yes", "--dry-run", "--wait", "status --limit", "bundle --file", "bundle --anonymize", "maintain --end"},
	"it says who serves the run, not what that does": {"run --detach", "qualify --detach", "resume --detach"},
	"it is part of the key that finds the run":       {"qualify --rack", "qualify --node", "qualify --selector", "qualify --all", "qualify --retry-failed"},
	"it travels in a request that is always new":     {"maintain --node", "maintain --rack", "maintain --selector", "maintain --for"},
	"the command has no worker and no run":           {"check --members", "check --domain", "check --workload-is-idle", "fleet --rack", "fleet --selector"},
	"it says what a command without a run is to do":  {"check --rack", "check --probe", "clean --abandon"},
	"it is compared with the run's memo":             {"run --note", "qualify --note"},
}

func TestEveryFlagIsHonouredOrCompared(t *testing.T) {
	node := names(nodeTerms(api.NodeRequest{}, api.NodeRequest{}, deadline{}, &starter.Run{}))
	terms := map[string][]string{"run": node, "reboot": node, "qualify": names(fleetTerms(api.FleetRequest{}, api.FleetRequest{}, deadline{}, &starter.Run{}))}
	excused := slices.Concat(slices.Collect(maps.Values(withoutTerm))...)
	root := new(app).root()
	root.PersistentFlags().VisitAll(func(f *pflag.Flag) { assert.Contains(t, excused, "--"+f.Name) })
	for _, cmd := range root.Commands() {
		if cmd.Name() == "verify-host" {
			continue // it knows nothing of Temporal
		}
		cmd.LocalFlags().VisitAll(func(f *pflag.Flag) {
			flag := cmd.Name() + " --" + f.Name
			assert.True(t, slices.Contains(terms[cmd.Name()], "--"+f.Name) || slices.Contains(excused, flag),
				"`%s` could be ignored: give it a term in terms.go, or a reason in withoutTerm", flag)
		})
	}
}

func TestEveryRequestedKeyTravels(t *testing.T) {
	requested := seq.Filter(slices.Collect(maps.Keys(config.Defaults().Values())), func(key string) bool { return config.ScopeOf(key) == config.Requested })
	assert.ElementsMatch(t, requested, seq.Map(timeoutsByKey(new(api.Timeouts)), func(t keyedTimeout) string { return t.key }))
}

func TestChosenDefaultIsNotLeftToTheWorker(t *testing.T) {
	t.Chdir(t.TempDir())
	t.Setenv("REJOIN_SETTLE", "30s")
	c, err := config.Load("", nil)
	require.NoError(t, err)
	assert.Equal(t, api.Timeouts{Settle: api.Duration(30 * time.Second)}, (&app{config: c}).chosenTimeouts())
}

func TestRepeatedCampaign(t *testing.T) {
	has := api.FleetRequest{Exclude: []string{"a", "b"}, Parallel: 2, MaxFailures: 5}
	for name, c := range map[string]struct {
		change            func(*api.FleetRequest)
		given             []string
		running, finished []string
	}{
		"the same":         {change: func(r *api.FleetRequest) { r.Exclude = []string{"b", "a", "b"} }, given: []string{"parallel", "max-failures"}},
		"limits left out":  {change: func(r *api.FleetRequest) { r.Parallel, r.MaxFailures = 0, 3 }},
		"other limits":     {func(r *api.FleetRequest) { r.Parallel, r.MaxFailures = 1, 3 }, []string{"parallel", "max-failures"}, []string{"--parallel", "--max-failures"}, nil},
		"nothing excluded": {func(r *api.FleetRequest) { r.Exclude = nil }, nil, []string{"--exclude"}, []string{"--exclude"}},
		"a longer settle":  {func(r *api.FleetRequest) { r.Timeouts.Settle = api.Duration(time.Hour) }, nil, []string{"settle"}, []string{"settle"}},
	} {
		asked := has
		c.change(&asked)
		for running, want := range map[bool][]string{true: c.running, false: c.finished} {
			got := unmet(fleetTerms(asked, has, deadline{}, &starter.Run{}), running, func(flag string) bool { return slices.Contains(c.given, flag) })
			assert.ElementsMatch(t, want, names(got), "%s, running: %t", name, running)
		}
	}
}

func TestRepeatedUntil(t *testing.T) {
	started := time.Date(2026, 12, 25, 22, 30, 0, 0, time.UTC)
	has := started.Add(8*time.Hour - time.Second)
	for _, c := range []struct {
		text  string
		has   time.Time
		later time.Duration
		want  bool
	}{
		{"8h", has, 0, true},
		{"8h", has, 9 * time.Hour, true},
		{"5s", has, time.Hour, false},
		{"7h59m", has, 0, false},
		{"7h", has, 2 * time.Hour, true},
		{"12h", has, time.Hour, false},
		{"06:30", has.Add(time.Second), time.Hour, true},
		{"06:30", has.Add(time.Second), 9 * time.Hour, true},
		{"06:00", has.Add(time.Second), time.Hour, false},
		{"07:00", has.Add(time.Second), time.Hour, false},
		{"2026-12-26T06:29:59Z", has, 9 * time.Hour, true},
		{"2026-12-26T06:29:58Z", has, time.Hour, false},
	} {
		now := started.Add(c.later)
		d, _ := parseDeadline(c.text, now)
		assert.Equal(t, c.want, d.admits(c.has, started, now), "%s after %s", c.text, c.later)
	}
}

func TestRepeatedSettings(t *testing.T) {
	first, now := setup{Settings: config.Defaults().Values()}, config.Defaults()
	now.Namespace, now.Settle, now.BMC.Timeout, now.Temporal.TaskQueue = "other", 0, time.Hour, "staging"
	for _, c := range []struct {
		queue   string
		running bool
		want    []string
	}{
		{ownQueue("id"), true, []string{"namespace", "settle"}},
		{"staging", true, nil},
		{"staging", false, []string{"namespace", "settle"}},
		{"production", true, []string{"temporal.task_queue"}},
	} {
		terms := settingTerms(now, first, &starter.Run{ID: "id", TaskQueue: c.queue, Running: c.running})
		assert.ElementsMatch(t, c.want, names(unmet(terms, c.running, nil)), "%+v", c)
	}
}

func TestInventoriesAreComparedRowByRow(t *testing.T) {
	a, b := step.Row{Node: "a", Rack: "r1", BMC: "1"}, step.Row{Node: "b", Rack: "r2", BMC: "2"}
	for want, theirs := range map[string][]step.Row{
		"": {b, a},
		"b has the BMC 2 and the rack r2 here, and the BMC 9 and the rack r2 there": {a, {Node: "b", Rack: "r2", BMC: "9"}},
		"b has the BMC 2 and the rack r2 here, and no row there":                    {a},
		"c has no row here, and the BMC none and the rack r3 there":                 {a, b, {Node: "c", Rack: "r3"}},
		"b has another system, serial, username, fingerprint or nvlink there":       {a, {Node: "b", Rack: "r2", BMC: "2", Rest: "x"}},
	} {
		assert.Equal(t, want, firstDifference([]step.Row{a, b}, theirs))
	}
}
