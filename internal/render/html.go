package render

import (
	"bytes"
	"embed"
	"fmt"
	"html/template"
	"io"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/rejoin/rejoin/api"
)

//go:embed html
var htmlFiles embed.FS

// pages is parsed on first use, which most commands never reach.
var pages = sync.OnceValues(func() (*template.Template, error) {
	return template.New("").Funcs(template.FuncMap{
		"anchor":       anchor,
		"class":        func(s state) string { return strings.ReplaceAll(string(s), " ", "-") },
		"diagnosis":    diagnosisFacts,
		"instant":      instant,
		"intervention": describeIntervention,
		"limit":        limit,
		"measured":     measured,
		"nodes":        nodeList,
		"plural":       plural,
		"title":        stageTitle,
	}).ParseFS(htmlFiles, "html/*")
})

func writeHTML[T reportPage | campaignPage](w io.Writer, name string, page T) error {
	templates, err := pages()
	if err != nil {
		return fmt.Errorf("reading the HTML templates: %w", err)
	}
	var out bytes.Buffer // half a page would look like a whole one
	if err := templates.ExecuteTemplate(&out, name+".html", page); err != nil {
		return fmt.Errorf("writing the result as HTML: %w", err)
	}
	_, err = out.WriteTo(w)
	return err
}

func anchor(kind, name string) string { return kind + "-" + url.QueryEscape(name) }

func stageTitle(name api.Stage) string {
	words := strings.ReplaceAll(string(name), "_", " ")
	if slices.Contains(api.AllStages(), name) {
		return strings.ToUpper(words[:1]) + words[1:]
	}
	return words
}

// masthead is the top of a page: the verdict, and what it is about.
type masthead struct {
	Kind     string
	State    state
	Headline string
	Subject  string
	Message  string
	Meaning  string
	Counts   []stateCount // of a campaign's trays
	Facts    []fact
}

// meaning explains a verdict to a reader who has never run the tool.
func meaning(s state) string {
	switch s {
	case passed:
		return "Rebooted out of band, and back in a ready compute domain with no help."
	case failed:
		return "The platform did not recover unaided."
	case blocked:
		return "Nothing was rebooted: it was not safe, or not ready."
	case skipped:
		return "The test does not apply."
	case incomplete:
		return "No tray failed, but not every tray passed, so nothing is certified as a whole."
	case waiting:
		return "This is a partial report of a run that has not finished."
	default:
		return "The test could not act or observe. This says nothing about the platform."
	}
}

type reportPage struct {
	Head      masthead
	Run       runDetail
	Timeline  []stageBar
	Axis      []tick
	Members   []string
	Aftermath aftermath
}

// runDetail is a report with all that a page shows of it.
type runDetail struct {
	api.Report
	State  state
	Stages []stage // none if no stage was reached
	Facts  []fact
}

func detailOf(r api.Report) runDetail {
	d := runDetail{Report: r, State: reportState(r), Facts: evidenceFacts(r)}
	if hasStages(r) {
		d.Stages = stagesOf(r)
	}
	return d
}

func reportPageOf(r api.Report) reportPage {
	page := reportPage{Run: detailOf(r), Members: r.Evidence.Members, Aftermath: reportAftermath(r)}
	page.Head = masthead{
		Kind: "SDN20-02 · Node reboot and rejoin", State: page.Run.State, Headline: sentenceCase(headline(r)),
		Subject: r.NodeID, Message: r.Message, Meaning: meaning(page.Run.State),
		Facts: known(fact{"reason", string(r.Reason)}, fact{"cluster", clusterName(r.Evidence.Cluster)},
			fact{"started", instant(r.StartedAt)}, fact{"run", r.RunID}),
	}
	if rebootOnly(r) {
		page.Head.Kind, page.Head.Meaning, page.Members = "Out-of-band reboot", certifiesNothing, nil
	}
	if len(page.Run.Stages) > 0 {
		scale := scaleOf(slices.Max(each(page.Run.Stages, func(s stage) float64 { return s.ElapsedSeconds })))
		page.Timeline, page.Axis = scale.gantt(page.Run.Stages), scale.ticks()
	}
	return page
}

func sentenceCase(word string) string { return word[:1] + strings.ToLower(word[1:]) }

// evidenceFacts is what an auditor needs to check a verdict.
func evidenceFacts(r api.Report) []fact {
	e := r.Evidence
	workload := e.Workload
	if e.WorkloadDeclaredIdle {
		workload = join(", ", workload, "declared idle by the operator")
	}
	return known(
		fact{"run", r.RunID},
		fact{"cluster UID", e.Cluster.UID},
		fact{"reboot by", rebootMethod(e.BMC)},
		fact{"identity", identity(e.BMC)},
		fact{"reboot requested", join(", ", instant(r.RebootRequestedAt), string(e.Reset.Outcome), e.Reset.Detail)},
		fact{"power afterwards", e.BMC.PowerStateAfter},
		fact{"boot ID before", e.BootIDBefore},
		fact{"boot ID after", e.BootIDAfter},
		fact{"clique", e.Clique},
		fact{"members", memberList(e.Members)},
		fact{"workload", workload},
		fact{"domain before", describeDomain(e.DomainBefore)},
		fact{"domain after", describeDomain(e.DomainAfter)},
		fact{"IMEX daemon", string(r.OwnershipMode)},
		fact{"label publisher", publisher(r.CliquePublisher)},
		fact{"driver image", e.Versions.DriverImage},
		fact{"versions", join(", ", labelled("GPU driver ", e.Versions.GPUDriver), labelled("kernel ", e.Versions.Kernel),
			labelled("Kubernetes ", e.Versions.Kubernetes), e.Versions.ResourceAPI, labelled("rejoin ", e.Versions.Rejoin))},
		fact{"settle", limit(time.Duration(e.Timeouts.Settle).Seconds())},
		fact{"host contract", e.HostContract},
	)
}

func describeDomain(d api.Domain) string {
	if d == (api.Domain{}) {
		return ""
	}
	return join(", ", join("/", d.Namespace, d.Name), d.Status, plural(d.Members, "member"),
		labelled("this node at ", d.TargetAddress), labelled("UID ", d.UID))
}
