package workflows

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/judge"
	"github.com/rejoin/rejoin/internal/kube"
	"github.com/rejoin/rejoin/internal/phrase"
	"github.com/rejoin/rejoin/internal/seq"
	"github.com/rejoin/rejoin/internal/step"
)

// collect runs while the probe still stands. Whatever becomes of it, the verdict is the same.
func (t *trial) collect(ctx workflow.Context, report api.Report) (collected step.Collected) {
	reached := slices.ContainsFunc(t.report.Steps, func(s api.Step) bool { return s.Name == workloadStep && s.State != api.StepPending })
	// After a Reset of a finished run there is nothing left to see, and what was kept must stay.
	if !reached || report.Reason == api.AlreadyRebooted || !changed(ctx, "collects-evidence") {
		return collected
	}
	ending := step.Ending{
		Spec: t.Spec, Keep: !report.Success, RequestedAt: report.RebootRequestedAt.Time, Confirmed: report.BootIDChanged, Boot: report.Evidence.Boot,
	}
	if link, broken := seq.First(report.Evidence.Links, func(l api.Link) bool { return l.Status != api.LinkConnected }); broken {
		ending.Peer = seq.Head(seq.Filter([]string{link.From, link.To}, func(node string) bool { return node != t.request.Node }))
	}
	if rebuilt := report.Evidence.DomainAfter; rebuilt.Name != "" {
		ending.Spec.Subject.Domain = kube.Ref{Kind: kube.KindDomain, Namespace: rebuilt.Namespace, Name: rebuilt.Name}
	}
	collecting := workflow.WithRetryPolicy(described(lasting(ctx), "Collect the evidence"), temporal.RetryPolicy{InitialInterval: 100 * time.Millisecond, MaximumAttempts: 5})
	collected, err := ask(collecting, step.CollectEvidence, ending)
	if err != nil {
		workflow.GetLogger(ctx).Warn("no evidence was collected", "error", err)
	}
	return collected
}

// withEvidence adds what was collected to a report that has its verdict.
func withEvidence(r api.Report, c step.Collected) api.Report {
	e := &r.Evidence
	e.Hardware, e.Kept, e.KeptOn, r.Warnings = c.Hardware, c.Kept, c.KeptOn, append(r.Warnings, c.Warnings...)
	if c.Boot != (api.Boot{}) {
		e.Boot = c.Boot
	}
	if booted := r.Stages.RebootConfirmed; booted.Passed {
		e.Boot.FirmwareSeconds = min(e.Boot.FirmwareSeconds, booted.ElapsedSeconds) // the BMC is asked only now and then
	}
	if words := judge.BootInWords(e.Boot, true); words != "" && r.Reason == api.RebootNotConfirmed && !r.BootIDChanged {
		r.Message += "; " + words
	}
	if c.Kept == "" {
		return r
	}
	command := fmt.Sprintf("rejoin bundle %s --file %s.tar.gz", phrase.Word(r.RunID), r.NodeID)
	if r.Campaign != "" && !r.RebootRequestedAt.IsZero() {
		command = fmt.Sprintf("rejoin bundle %s %s --file %[2]s.tar.gz", phrase.Word(r.Campaign), r.NodeID)
	}
	r.Message += phrase.EvidenceLead + "`" + command + "`"
	for i := range r.Diagnoses {
		d := &r.Diagnoses[i]
		// The clean-up has taken those pods away, or their logs have moved on.
		if d.Log = c.Quotes[d.Component]; strings.HasPrefix(d.Command, "kubectl describe pod ") || strings.HasPrefix(d.Command, "kubectl logs ") || strings.Contains(d.Command, " probe-") {
			d.Command = command
		}
	}
	return r
}
