package render

import (
	"slices"
	"strings"

	"github.com/rejoin/rejoin/api"
)

func reportText(r api.Report) (s screen) {
	s.add(columns(reportState(r).tone().strong().of(headline(r)), bold.of(r.NodeID), plain.of(string(r.Reason))))
	s.add(plain.of(r.Message))
	if rebootOnly(r) && reportState(r) == passed {
		s.add(dim.of(certifiesNothing))
	}
	if hasStages(r) {
		s.paragraph(stageTable(r).indent(2))
	}
	for _, d := range r.Diagnoses {
		s.paragraph(diagnosisText(d))
	}
	s.section("Interventions", table(each(r.Interventions, func(i api.Intervention) []line {
		return []line{dim.of(instant(i.At)), plain.of(describeIntervention(i))}
	})))
	if len(r.Findings) == 1 && strings.Contains(r.Message, r.Findings[0].Message) {
		s.add(hint(r.Findings[0].Fix)) // the message has said the rest
	} else {
		s.section("Findings", findingsText(r.Findings))
	}
	s.section("Warnings", warningsText(r.Warnings))
	s.section("Run", factTable(runFacts(r)))
	s.section("Left in the cluster", aftermathText(reportAftermath(r)))
	return s
}

const (
	certifiesNothing = "This is the reboot alone: the node's return was not watched or tested."
	howTimesCount    = "Times count from the reboot request; the last four timeouts, from the confirmed reboot."
)

func stageTable(r api.Report) screen {
	rows := [][]line{heading("  STAGE", "TIME", "TIMEOUT", "EVIDENCE")}
	for _, s := range stagesOf(r) {
		elapsed, evidence := "-", s.Evidence
		if s.Passed || s.ElapsedSeconds > 0 {
			elapsed = measured(s.ElapsedSeconds)
		}
		if s.State != passed && s.State != failed {
			evidence = join(": ", string(s.State), evidence)
		}
		rows = append(rows, []line{
			s.State.marked(string(s.Name)), plain.of(elapsed), dim.of(limit(s.TimeoutSeconds)), plain.of(evidence),
		})
	}
	return append(table(rows, 1, 2), dim.of(howTimesCount).indent(2))
}

func diagnosisText(d api.Diagnosis) screen {
	s := screen{words(bold.of(string(d.Stage)+":"), plain.of(d.Message))}
	return append(s, factTable(diagnosisFacts(d)).indent(2)...)
}

func findingsText(findings []api.Finding) (s screen) {
	for _, f := range findings {
		s.add(words(yellow.of(string(f.Reason)+":"), plain.of(f.Message)), hint(f.Fix))
	}
	return s
}

func hint(fix string) line {
	if fix == "" {
		return nil
	}
	return words(cyan.of("hint:"), plain.of(fix))
}

func warningsText(warnings []api.Warning) screen {
	return each(warnings, func(w api.Warning) line { return words(yellow.of(string(w.Code)+":"), plain.of(w.Message)) })
}

func runFacts(r api.Report) []fact {
	if r.RunID == "" {
		return nil
	}
	facts := []fact{{"ID", r.RunID}, {"cluster", clusterName(r.Evidence.Cluster)}}
	if !r.RebootRequestedAt.IsZero() {
		facts = append(facts, fact{"reboot", join(", ",
			"requested "+instant(r.RebootRequestedAt), labelled("outcome ", string(r.Evidence.Reset.Outcome)),
			labelled("power now ", r.Evidence.BMC.PowerStateAfter))})
	}
	facts = append(facts, fact{"driver", join(", ",
		labelled("daemon ", string(r.OwnershipMode)), labelled("clique label published by ", publisher(r.CliquePublisher)))})
	if r.Running() {
		facts = slices.Concat(facts, steering(r.RunID))
	}
	return known(facts...)
}

// steering says what can be done about a run that goes on.
func steering(runID string) []fact {
	if runID == "" {
		return nil
	}
	return []fact{{"follow", "rejoin status " + runID}, {"stop", "rejoin cancel " + runID}}
}

func aftermathText(a aftermath) (s screen) {
	s.add(each(a.Trouble, yellow.of)...)
	s.add(hint(a.Fix), plain.of(a.Calm))
	return s
}
