package render_test

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/render/live"
)

// ownSequence matches all the control sequences that the live view may send.
var ownSequence = regexp.MustCompile("\r\x1b\\[([0-9]+)A|\x1b\\[[0-9;]+m|\x1b\\[K| \x1b\\[J\r")

func sized(cols, rows int) func() (int, int) { return func() (int, int) { return cols, rows } }

// terminal keeps what a terminal would show, its scroll-back included.
type terminal struct {
	lines  []string
	row    int
	typed  string // on the cursor's row, since the cursor came there
	writes int
}

func (term *terminal) Write(p []byte) (int, error) {
	term.writes++
	text := string(p)
	for {
		at := ownSequence.FindStringSubmatchIndex(text)
		if at == nil {
			term.put(text)
			return len(p), nil
		}
		term.put(text[:at[0]])
		switch text[at[1]-1] {
		case 'A':
			up, _ := strconv.Atoi(text[at[2]:at[3]])
			term.row, term.typed = term.row-up, ""
		case '\r':
			term.lines, term.typed = append(term.lines[:term.row], term.typed), ""
		case 'K':
			term.lines[term.row] = term.typed
		}
		text = text[at[1]:]
	}
}

// put overwrites, and leaves the rest of a longer line standing.
func (term *terminal) put(text string) {
	for i, part := range strings.Split(text, "\n") {
		if i > 0 {
			term.row, term.typed = term.row+1, ""
		}
		if term.row == len(term.lines) {
			term.lines = append(term.lines, "")
		}
		term.typed += part
		old := []rune(term.lines[term.row])
		term.lines[term.row] = term.typed + string(old[min(len(old), len([]rune(term.typed))):])
	}
}

func (term *terminal) String() string { return strings.Join(term.lines, "\n") }

func onTerminal(t *testing.T, cols, rows int) (*live.Display, *terminal) {
	t.Setenv("TERM", "xterm")
	t.Setenv("NO_COLOR", "")
	term := &terminal{}
	return live.New(term, sized(cols, rows)), term
}

func TestLiveRedrawsInPlaceUnderTheLogs(t *testing.T) {
	display, term := onTerminal(t, 100, 30)
	display.Run(passing("gb200-r1-07"), after(100).Time)
	display.Notice("no worker is polling")
	fmt.Fprint(display, "first log line\nsecond ")
	display.Run(midway("gb200-r1-07"), after(400).Time)
	fmt.Fprint(display, "log line\n")
	golden(t, "live-run", term.String())

	writes := term.writes
	display.Run(midway("gb200-r1-07"), after(400).Time)
	require.Equal(t, writes, term.writes, "the same view is not drawn again")

	display.Notice("")
	require.NotContains(t, term.String(), "no worker")

	fmt.Fprint(display, "unfinished")
	display.Close()
	display.Run(midway("gb200-r1-07"), after(401).Time)
	display.Close()
	fmt.Fprint(display, "late\n")
	require.Equal(t, "first log line\nsecond log line\nunfinished\nlate\n", term.String())
}

func TestTimesMoveOnWithoutNews(t *testing.T) {
	ticked, shown := onTerminal(t, 120, 40)
	ticked.Run(midway("a"), after(300).Time)
	before := shown.String()
	ticked.Tick(after(360).Time)

	told, want := onTerminal(t, 120, 40)
	told.Run(midway("a"), after(360).Time)
	require.Equal(t, want.String(), shown.String())
	require.NotEqual(t, before, shown.String())
}

func TestLiveFitsAnyTerminal(t *testing.T) {
	r, c := midway("gb200-r1-07"), underway(40)
	step(&r, "domain_ready").Detail = strings.Repeat("节", 200)
	for _, cols := range []int{1, 2, 11, 40, 81} {
		for _, rows := range []int{1, 2, 3, 8, 24} {
			display, term := onTerminal(t, cols, rows)
			display.Notice("no worker is polling")
			for _, show := range []func(){func() { display.Run(r, after(400).Time) }, func() { display.Campaign(c, after(400).Time) }} {
				show()
				require.LessOrEqual(t, len(term.lines), rows)
				for _, line := range term.lines {
					require.Less(t, len([]rune(line))+strings.Count(line, "节"), cols, line)
				}
			}
		}
	}
}

func TestAShortTerminalShowsWhatMatters(t *testing.T) {
	display, term := onTerminal(t, 100, 4)
	display.Run(midway("gb200-r1-07"), after(400).Time)
	require.Regexp(t, `^gb200-r1-07 .*\n.* clique_label_republished .*\n.* domain_ready .*\n$`, term.String())

	c := underway(40)
	c.Nodes[3*29] = labelMissing("gb200-r30-01")
	display, term = onTerminal(t, 120, 8)
	display.Campaign(c, after(400).Time)
	golden(t, "live-campaign", term.String())

	c.Paused = true
	display.Campaign(c, after(400).Time)
	require.Regexp(t, `^PAUSED`, term.String())
}

func TestTimeLeft(t *testing.T) {
	title := func(c api.Campaign) string {
		display, term := onTerminal(t, 120, 24)
		display.Campaign(c, after(74.7).Time)
		return term.lines[0]
	}
	// A tray takes 374.7 s: fifteen to come, and 300 s of the current one.
	c := underway(3)
	require.Contains(t, title(c), "about 1h38m left")

	// With one rack at a time, the 15 trays of each of the other two come on top.
	c.Nodes[5], c.Nodes[8] = passing("gb200-r2-03"), passing("gb200-r3-03")
	require.Contains(t, title(c), "about 4h46m left")

	c.NodesDown = []string{"gb200-r2-03", "gb200-r3-03"}
	require.Contains(t, title(c), "about 1h38m left")

	c.Nodes = slices.DeleteFunc(c.Nodes, func(r api.Report) bool { return !r.Running() })
	require.NotContains(t, title(c), "left")
}

func TestLiveHonoursTheEnvironment(t *testing.T) {
	shown := func(term, noColor string) string {
		t.Setenv("TERM", term)
		t.Setenv("NO_COLOR", noColor)
		var out strings.Builder
		live.New(&out, sized(80, 24)).Run(midway("a"), after(400).Time)
		return out.String()
	}
	require.Regexp(t, colour, shown("xterm", ""))
	require.NotRegexp(t, colour, shown("xterm", "1"))
	require.NotContains(t, shown("dumb", ""), "\x1b")
}

func TestAPipeGetsEachChangeOnce(t *testing.T) {
	var out strings.Builder
	display := live.New(&out, nil)
	regressed := midway("gb200-r1-07")
	step(&regressed, "daemon_rescheduled").State = api.StepRunning
	regressed.Diagnoses[0].LastState = "CrashLoopBackOff, 8 restarts"
	for i, r := range []api.Report{midway("gb200-r1-07"), regressed, labelMissing("gb200-r1-07")} {
		for again := range 3 {
			display.Run(r, after(float64(400+400*i+again)).Time)
		}
	}
	display.Close()
	golden(t, "pipe-run", out.String())

	out.Reset()
	display, c := live.New(&out, nil), underway(1)
	for i, change := range []func(){
		func() {}, func() { c.Paused = true }, func() { c.Nodes[2] = labelMissing("gb200-r1-03") }, func() { c.Paused = false },
		func() { c.Excluded, c.NotRun, c.Racks[0].Verdict = c.NotRun, nil, api.Fail },
	} {
		change()
		display.Campaign(c, after(float64(400+400*i)).Time)
		display.Campaign(c, after(float64(401+400*i)).Time)
	}
	golden(t, "pipe-campaign", out.String())

	out.Reset()
	for _, notice := range []string{"no worker is polling", "no worker is polling", "", "no worker is polling"} {
		display.Notice(notice)
	}
	require.Regexp(t, `^(\S+Z no worker is polling\n){2}$`, out.String())
}

func TestLiveLosesNoLogLineUnderConcurrentUse(t *testing.T) {
	display, term := onTerminal(t, 80, 24)
	var wg sync.WaitGroup
	for range 4 {
		wg.Go(func() {
			for i := range 25 {
				display.Run(midway("a"), after(float64(400+i)).Time)
				display.Notice(strconv.Itoa(i))
				fmt.Fprintln(display, "log")
			}
		})
	}
	wg.Wait()
	display.Close()
	require.Equal(t, strings.Repeat("log\n", 100), term.String())
}
