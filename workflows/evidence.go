package workflows

import (
	"slices"
	"strings"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/judge"
	"github.com/rejoin/rejoin/internal/phrase"
	"github.com/rejoin/rejoin/internal/seq"
	"github.com/rejoin/rejoin/internal/step"
)

// forEvidence says what to read while the probe still stands, if the run came so far.
// Whatever becomes of that, the verdict is the same.
func (t *trial) forEvidence(report api.Report) *step.Ending {
	over := report.Reason == api.AlreadyRebooted
	if !over && !slices.ContainsFunc(t.report.Steps, func(s api.Step) bool { return s.Name == workloadStep && s.State != api.StepPending }) {
		return nil
	}
	ending := step.Ending{Spec: t.Spec, Keep: !report.Success, Over: over, RequestedAt: report.RebootRequestedAt.Time, Boot: report.Evidence.Boot}
	ending.Down = !ending.RequestedAt.IsZero() && !report.BootIDChanged
	if link, broken := seq.First(report.Evidence.Links, func(l api.Link) bool { return l.Status != api.LinkConnected }); broken {
		ending.Peer = seq.Head(seq.Filter([]string{link.From, link.To}, func(node string) bool { return node != t.request.Node }))
	}
	if rebuilt := report.Evidence.DomainAfter; rebuilt.Name != "" {
		ending.Spec.Subject.Domain.Namespace, ending.Spec.Subject.Domain.Name = rebuilt.Namespace, rebuilt.Name
	}
	return &ending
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
	command := phrase.Bundle(r.NodeID, r.RunID)
	if r.Campaign != "" && !r.RebootRequestedAt.IsZero() {
		command = phrase.Bundle(r.NodeID, r.Campaign, r.NodeID)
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
