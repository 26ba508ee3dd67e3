package render_test

import (
	"encoding/json"
	"encoding/xml"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/render"
	"github.com/rejoin/rejoin/internal/render/live"
)

func TestClean(t *testing.T) {
	for text, want := range map[string]string{
		`plain "text" \ <b> é 节点 ✓`:  `plain "text" \ <b> é 节点 ✓`,
		"\x1b[2J\x1b]0;title\a":      `\x1b[2J\x1b]0;title\a`,
		"one\r\ntwo\tthree\x00\x7f":  `one\r\ntwo\tthree\x00\x7f`,
		"\u009b31m \u0085 \u2028":    `\u009b31m \u0085 \u2028`,
		"\u202eSSAP\u2066\u200f":     `\u202eSSAP\u2066\u200f`,
		"\x9b\xff \ufffd \uffff":     `\x9b\xff ` + "\ufffd" + ` \uffff`,
		"hidden\U000e0041 \ufeffbom": `hidden\U000e0041 \ufeffbom`,
	} {
		require.Equal(t, want, render.Clean(text))
		require.Equal(t, want, render.Clean(want))
	}
}

const (
	hostileRunes = "\x1b\a\x00\r\u009b\u202e\uffff"
	hostile      = `"'><script>alert(1)</script>]]>` + hostileRunes + "\nFORGED \xff"
)

// stringFields lists every string in v by its path. It gives each empty list an
// element, and of a longer one takes the first.
func stringFields(v reflect.Value, path string, found map[string]reflect.Value) {
	switch v.Kind() {
	case reflect.String:
		found[path] = v
	case reflect.Slice:
		if v.Len() == 0 {
			v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		}
		stringFields(v.Index(0), path+"[0]", found)
	case reflect.Struct:
		if v.Type() == reflect.TypeFor[api.Time]() {
			return
		}
		for i := range v.NumField() {
			stringFields(v.Field(i), path+"."+v.Type().Field(i).Name, found)
		}
	case reflect.Map, reflect.Pointer, reflect.Interface, reflect.Array:
		if v.Type() == reflect.TypeFor[*int]() || v.Type() == reflect.TypeFor[map[string]string]() { // those have a test of their own
			return
		}
		panic(path + " is of a kind that the renderer does not clean yet")
	}
}

// eachFieldHostile calls check once for every string field of v, with hostile
// text in that field alone, so that all the others still steer the output.
func eachFieldHostile[T result](v T, check func(path string, v T)) {
	fields := map[string]reflect.Value{}
	stringFields(reflect.ValueOf(&v).Elem(), fmt.Sprintf("%T", v), fields)
	for path, field := range fields {
		before := field.String()
		field.SetString(hostile)
		check(path, v)
		field.SetString(before)
	}
}

func requireInert(t *testing.T, out, where string) {
	t.Helper()
	require.True(t, utf8.ValidString(out), where)
	require.False(t, strings.ContainsAny(out, hostileRunes), where)
	require.False(t, strings.Contains(out, "\nFORGED"), where)
}

func requireStaysText[T result](t *testing.T, v T, markup bool) {
	t.Helper()
	eachFieldHostile(v, func(path string, v T) {
		for _, format := range formats {
			out, where := printed(t, format, v), fmt.Sprintf("%s as %s", path, format)
			requireInert(t, out, where)
			switch {
			case format == render.JSON || format == render.ISVCTL:
				require.True(t, json.Valid([]byte(out)), where)
			case markup && format == render.JUnit:
				require.NoError(t, xml.Unmarshal([]byte(out), new(junitFile)), where)
				fallthrough
			case markup && format == render.HTML:
				require.False(t, strings.Contains(out, "<script"), where)
				require.False(t, strings.Contains(out, `"'>`), where)
			}
		}
	})
}

// oneTray is a campaign that is small, and has something in every list.
func oneTray(r api.Report) api.Campaign {
	c := fleet(4)
	c.Nodes, c.Failures, c.NotRun = []api.Report{r}, c.Failures[:1], c.NotRun[:1]
	c.Racks = []api.Rack{{Name: "r2", Verdict: api.Fail, Trays: []string{r.NodeID, c.Excluded[0].Node, c.NotRun[0].Node}}}
	return c
}

func TestEveryStringStaysText(t *testing.T) {
	const node = "gb200-r2-04"
	r := labelMissing(node)
	r.Checks = checked(r).Checks[len(api.AllStages()):] // the first is the one that turns hostile
	requireStaysText(t, r, true)
	requireStaysText(t, oneTray(r), true)
	requireStaysText(t, plan(node, busy), false)
	requireStaysText(t, api.Check{Nodes: []api.Plan{plan(node, busy), plan("gb200-r2-05", busy)}}, false)
}

func TestEveryStringStaysTextInTheLiveView(t *testing.T) {
	t.Setenv("TERM", "xterm")
	check := func(path string, show func(*live.Display)) {
		for _, size := range []func() (int, int){nil, sized(500, 50)} {
			var out strings.Builder
			display := live.New(&out, size)
			show(display)
			display.Notice(hostile)
			requireInert(t, ownSequence.ReplaceAllString(out.String(), ""), path)
		}
	}
	now := after(400).Time
	eachFieldHostile(midway("gb200-r1-03"), func(path string, r api.Report) {
		check(path, func(l *live.Display) { l.Run(r, now) })
	})
	c := underway(1)
	slices.Reverse(c.Nodes) // the tray in progress comes first
	eachFieldHostile(c, func(path string, c api.Campaign) {
		check(path, func(l *live.Display) { l.Campaign(c, now) })
	})
}

func TestHostileTextIsShownNotDropped(t *testing.T) {
	r := labelMissing("gb200-r1-07")
	r.Message = "<script>\x1b[2J\u202e"
	require.Contains(t, printed(t, render.Text, r), `<script>\x1b[2J\u202e`)
	require.Contains(t, printed(t, render.HTML, r), `&lt;script&gt;\x1b[2J\u202e`)
	require.Contains(t, printed(t, render.JUnit, r), `&lt;script&gt;\x1b[2J\u202e`)

	// isvctl prints these two as it gets them.
	step := decodeStep(t, printed(t, render.ISVCTL, r))
	require.Contains(t, step.Error, `<script>\x1b[2J\u202e`)
	require.Contains(t, step.Message, `<script>\x1b[2J\u202e`)

	var back api.Report
	require.NoError(t, json.Unmarshal([]byte(printed(t, render.JSON, r)), &back))
	require.Equal(t, r, back)
}

func TestPrintingLeavesTheReportAlone(t *testing.T) {
	r := labelMissing("gb200-r1-07")
	r.Diagnoses[0].Events[0] = hostile
	printed(t, render.HTML, r)
	require.Equal(t, hostile, r.Diagnoses[0].Events[0])
}
