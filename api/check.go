package api

// CheckResult is how one check of the test went. A run passes only if each of
// its checks has passed or is off. The one exception is [PeersConnected], which
// a pass may leave unproven if it carries the warning [WarnLinksUnproven].
type CheckResult struct {
	// Name is a [Stage], or one of the other checks that docs/verdicts.md lists.
	Name   string      `json:"name"`
	Status CheckStatus `json:"status"`
	// Evidence is what proved or broke the check, what was seen last, or why it is off.
	Evidence string `json:"evidence"`
	// These two are set for a check that is timed like a stage, and is none.
	ElapsedSeconds float64 `json:"elapsed_seconds,omitempty"`
	TimeoutSeconds float64 `json:"timeout_seconds,omitempty"`
}

// PeersConnected is the check that the node's IMEX daemon and those of its
// peers are connected. It is timed like a stage, and is not among [AllStages].
const PeersConnected Stage = "peers_connected"

// CheckStatus is the outcome of a check. Any value but these proves nothing.
type CheckStatus string

// The outcomes of a check.
const (
	CheckPass     CheckStatus = "pass"
	CheckFail     CheckStatus = "fail"
	CheckUnproven CheckStatus = "unproven" // not reached, still open, or not observed
	CheckOff      CheckStatus = "off"      // the site does not ask for it
)
