package step

import (
	"errors"

	"go.temporal.io/sdk/temporal"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/finding"
	"github.com/rejoin/rejoin/internal/judge"
)

// The types of an activity's failure.
const (
	stopped = "Stopped"
	missed  = "NotMet"
)

// Failure gives an error of [finding.Stop] the form that a history keeps, and
// that Temporal does not retry. It returns any other error as it is.
func Failure(err error) error {
	findings := finding.Of(err)
	if findings == nil {
		return err
	}
	return temporal.NewApplicationErrorWithOptions(finding.Lead(findings).Message, stopped, temporal.ApplicationErrorOptions{
		NonRetryable: true,
		Details:      []any{findings},
		Category:     temporal.ApplicationErrorCategoryBenign, // the report tells of it, not the log
	})
}

// Findings returns what an error of [finding.Stop] carries, in either form, or else nil.
func Findings(err error) (findings []api.Finding) {
	if app, ok := errors.AsType[*temporal.ApplicationError](err); ok && app.Type() == stopped && app.Details(&findings) == nil {
		return findings
	}
	return finding.Of(err)
}

// Miss is how a wait ends that did not see what it waited for, so that the
// Temporal UI shows it red. The run goes on, with the ledger in its details.
func Miss(why string, seen judge.Ledger) error {
	return temporal.NewApplicationErrorWithOptions(why, missed, temporal.ApplicationErrorOptions{
		NonRetryable: true, Details: []any{seen}, Category: temporal.ApplicationErrorCategoryBenign,
	})
}

// Missed returns the ledger of a [Miss].
func Missed(err error) (seen judge.Ledger, is bool) {
	app, ok := errors.AsType[*temporal.ApplicationError](err)
	is = ok && app.Type() == missed && app.Details(&seen) == nil
	return seen, is
}
