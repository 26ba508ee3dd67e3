package hostqual

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/rejoin/rejoin/internal/phrase"
)

// Condition is the type of the Node condition that [Node.Publish] sets.
const Condition = "NVIDIAIMEXPrepared"

// Status is the condition's status.
type Status string

// Only StatusTrue qualifies a host.
const (
	StatusTrue    Status = "True"
	StatusFalse   Status = "False"
	StatusUnknown Status = "Unknown"
)

// Reason is the condition's reason.
type Reason string

// There is one reason for each status.
const (
	ReasonQualified    Reason = "HostQualified"
	ReasonFailed       Reason = "HostQualificationFailed"
	ReasonDocumentOnly Reason = "DocumentOnly"
)

// Result is the verdict on a host, in the shape of a Node condition. With
// [StatusTrue], Message holds the digest and the host's boot ID verbatim.
type Result struct {
	Condition string    `json:"condition"`
	Status    Status    `json:"status"`
	Reason    Reason    `json:"reason"`
	Message   string    `json:"message"`
	Failures  []Failure `json:"failures,omitempty"`
}

// Failure is one unmet requirement.
type Failure struct {
	// Field is an input, a path in the document, or a live fact ("host.…").
	Field   string `json:"field"`
	Problem string `json:"problem"`
}

func (f Failure) Error() string { return f.Field + ": " + f.Problem }

func failure(field, format string, args ...any) Failure {
	return Failure{Field: field, Problem: fmt.Sprintf(format, args...)}
}

const attestationCaveat = "attestation asserted by the producer, not cryptographically verified"

func qualified(in Inputs, bootID, kubernetes string) Result {
	cluster := "Kubernetes version not checked"
	if kubernetes != "" {
		cluster = "Kubernetes " + quote(kubernetes) + " is new enough"
	}
	message := fmt.Sprintf("host meets %s %s with digest %s in boot %s; %s; %s; multi-node fabric not checked",
		in.Profile, in.ProfileVersion, in.Digest, bootID, cluster, attestationCaveat)
	return Result{Condition: Condition, Status: StatusTrue, Reason: ReasonQualified, Message: message}
}

func documentOnly(in Inputs) Result {
	message := fmt.Sprintf("document meets %s %s with digest %s; live facts not checked; %s",
		in.Profile, in.ProfileVersion, in.Digest, attestationCaveat)
	return Result{Condition: Condition, Status: StatusUnknown, Reason: ReasonDocumentOnly, Message: message}
}

func unqualified(failures []Failure) Result {
	parts := make([]string, len(failures))
	for i, f := range failures {
		parts[i] = f.Error()
	}
	return Result{Condition: Condition, Status: StatusFalse, Reason: ReasonFailed, Message: strings.Join(parts, "; "), Failures: failures}
}

// quote makes foreign text safe to print, and short.
func quote(s string) string { return strconv.Quote(phrase.ClipTo(s, 200)) }
