package cli

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"os"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/render"
	"github.com/rejoin/rejoin/internal/render/view"
	"github.com/rejoin/rejoin/internal/seq"
	"github.com/rejoin/rejoin/starter"
)

func printResult(p render.Printer, result starter.Result) error {
	if result.Campaign != nil {
		return p.Campaign(*result.Campaign)
	}
	if result.Window != nil {
		return p.Window(*result.Window)
	}
	return p.Report(*result.Report)
}

// print writes the command's one result.
func (a *app) print(result starter.Result) error {
	a.live.Close()
	a.printed = true
	if err := printResult(a.printer, a.annotated(result)); err != nil {
		return trouble{api.Finding{Reason: api.EvidenceUnavailable, Message: "the report could not be written: " + err.Error(), Fix: a.command("report", runIDOf(result)) + " prints it again"}}
	}
	return nil
}

// verdictOf is the verdict as it prints, which is no pass that the report does not prove.
func verdictOf(result starter.Result) api.Verdict {
	if result.Campaign != nil {
		return view.OfCampaign(*result.Campaign).Verdict
	}
	if result.Report != nil {
		return view.OfReport(*result.Report).Verdict
	}
	return result.Verdict()
}

func runIDOf(result starter.Result) string {
	if result.Campaign != nil {
		return result.Campaign.RunID
	}
	if result.Window != nil {
		return result.Window.RunID
	}
	return result.Report.RunID
}

func clusterOf(result starter.Result) api.Cluster {
	if result.Campaign != nil {
		return result.Campaign.Cluster
	}
	if result.Window != nil {
		return result.Window.Cluster
	}
	return result.Report.Evidence.Cluster
}

func (a *app) exitAs(result starter.Result) error {
	if a.quoted && result.Report != nil {
		a.sayCause(view.OfReport(*result.Report))
	}
	return a.exit(verdictOf(result), result.Reason())
}

// sayCause repeats on stderr why a run did not pass, unless that is where its report went.
func (a *app) sayCause(r view.Run) {
	if r.State == view.Passed || sameFile(a.stdout, a.stderr) {
		return
	}
	a.say("rejoin: %s: %s", r.Reason, view.Join("; ", r.Message, r.Fate()))
	for _, fix := range seq.Distinct(r.Findings, func(f api.Finding) string { return f.Fix }) {
		a.say("hint: %s", fix)
	}
}

func sameFile(a, b *os.File) bool {
	first, err := a.Stat()
	second, _ := b.Stat()
	return err == nil && os.SameFile(first, second)
}

// deliver prints a result and ends the command with its exit code.
func (a *app) deliver(result starter.Result) error {
	if err := a.print(result); err != nil {
		return err
	}
	return a.exitAs(result)
}

// deliverFinal is deliver for a finished run, which is then no longer owed.
func (a *app) deliverFinal(id string, result starter.Result) error {
	a.keep(id, result)
	if err := a.print(result); err != nil {
		return err
	}
	if err := a.settle(id); err != nil {
		a.say("warning: the same command will print this result again: %v", err)
	}
	return a.exitAs(result)
}

// keep saves a result in the state folder.
func (a *app) keep(id string, result starter.Result) {
	var text bytes.Buffer
	err := printResult(render.Printer{W: &text, Format: render.JSON}, result)
	if err == nil {
		err = a.state.SaveReport(id, text.Bytes())
	}
	if err != nil {
		a.say("warning: the report was not saved in the state folder: %v", err)
	}
}

// kept reads what keep, or a worker, has saved.
func (a *app) kept(id string) (result starter.Result, err error) {
	text, err := a.state.LoadReport(id)
	if err != nil {
		return result, err
	}
	var kind struct{ Schema string }
	switch err = json.Unmarshal(text, &kind); kind.Schema {
	case api.ReportSchema, api.RebootSchema:
		err = json.Unmarshal(text, &result.Report)
	case api.CampaignSchema:
		err = json.Unmarshal(text, &result.Campaign)
	case api.WindowSchema:
		err = json.Unmarshal(text, &result.Window)
	default:
		err = cmp.Or(err, fmt.Errorf("its schema is %q, which is none that this rejoin knows", kind.Schema))
	}
	if err != nil {
		return starter.Result{}, fmt.Errorf("the saved report of %s cannot be read: %w", id, err)
	}
	return result, nil
}

func (a *app) printJSON(value any) error {
	encoder := json.NewEncoder(a.stdout)
	encoder.SetIndent("", "  ")
	return encoder.Encode(value)
}

func (a *app) textOrJSON() error {
	if format := a.printer.Format; format != render.Text && format != render.JSON {
		return fmt.Errorf("this command has nothing to print as %s\nhint: use -o text or -o json", format)
	}
	return nil
}
