package api

// CheckResult is how one check of the test went. A run passes only if each of
// its checks has passed or is off.
type CheckResult struct {
	// Name is a [Stage], or one of the other checks that docs/verdicts.md lists.
	Name   string      `json:"name"`
	Status CheckStatus `json:"status"`
	// Evidence is what proved or broke the check, what was seen last, or why it is off.
	Evidence string `json:"evidence"`
}

// CheckStatus is the outcome of a check. Any value but these proves nothing.
type CheckStatus string

// The outcomes of a check.
const (
	CheckPass     CheckStatus = "pass"
	CheckFail     CheckStatus = "fail"
	CheckUnproven CheckStatus = "unproven" // not reached, still open, or not observed
	CheckOff      CheckStatus = "off"      // the site does not ask for it
)
