// Package html lays out a result as one page that has no script and loads nothing.
package html

import (
	"bytes"
	"embed"
	"html/template"
	"net/url"
	"slices"
	"strings"
	"sync"
	"unicode"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/phrase"
	"github.com/rejoin/rejoin/internal/render/view"
	"github.com/rejoin/rejoin/internal/seq"
)

//go:embed templates
var files embed.FS

// templates is parsed on first use, which most commands never reach.
var templates = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("").Funcs(template.FuncMap{
		"anchor": anchor, "class": func(s view.State) string { return strings.ReplaceAll(string(s), " ", "-") }, "title": title[string],
		"stage": title[api.Stage], "stages": api.AllStages, "untested": view.Untested,
		"cluster": view.Cluster, "diagnosis": view.Diagnosis, "intervention": view.Intervention,
		"instant": view.Instant, "limit": view.Limit, "measured": view.Measured, "plural": view.Plural,
		"tallies": view.Tallies, "counted": view.Counted, "tag": view.Tag, "cause": phrase.Cause, "evidence": phrase.Evidence,
	}).ParseFS(files, "templates/*"))
})

// Report is the page of a run on one node.
func Report(r view.Run) ([]byte, error) {
	var longest float64
	for _, c := range r.Checks {
		longest = max(longest, c.ElapsedSeconds)
	}
	return page("report.html", timedRun{Run: r, scale: scaleOf(longest)})
}

// Campaign is the page of a campaign. The slowest stage that passed sets its
// scale: on that of a timeout, all the trays that passed would look alike.
func Campaign(c view.Campaign) ([]byte, error) {
	var longest float64
	for _, t := range c.Trays {
		for _, check := range t.Checks {
			if check.Passed {
				longest = max(longest, check.ElapsedSeconds)
			}
		}
	}
	return page("campaign.html", timedCampaign{c, scaleOf(longest)})
}

// Fleet is the page of what is certified, with a place to sign.
func Fleet(f view.Fleet) ([]byte, error) { return page("fleet.html", f) }

func page(name string, data any) ([]byte, error) {
	var out bytes.Buffer
	err := templates().ExecuteTemplate(&out, name, data)
	return out.Bytes(), err
}

type timedRun struct {
	view.Run
	scale
	ID   string // of what a click on a tray unfolds
	Slow bool
}

type timedCampaign struct {
	view.Campaign
	scale
}

func (c timedCampaign) TraysOf(k view.Rack) []timedRun {
	return seq.Map(k.Trays, func(r view.Run) timedRun {
		slow := slices.ContainsFunc(c.Outliers, func(o api.Outlier) bool { return o.Node == r.NodeID })
		return timedRun{r, c.scale, anchor("tray", r.NodeID), slow}
	})
}

func (c timedCampaign) Attempt(r view.Run) timedRun {
	return timedRun{r, c.scale, anchor("earlier", r.NodeID+"-"+r.RunID), false}
}

func anchor(kind, name string) string { return kind + "-" + url.QueryEscape(name) }

// title makes "Domain ready" of "domain_ready", and "Pass" of "PASS".
func title[S ~string](name S) string {
	words := strings.ToLower(strings.ReplaceAll(string(name), "_", " "))
	if words == "" || words[0] > unicode.MaxASCII {
		return words
	}
	return strings.ToUpper(words[:1]) + words[1:]
}
