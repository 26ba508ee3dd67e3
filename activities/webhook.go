package activities

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/rejoin/rejoin/api"
)

// Event is something that a campaign tells its webhook.
type Event string

// The events. Each is told once, or twice if a worker dies while telling it.
const (
	FirstFailure Event = "first_failure"
	Halted       Event = "halted"
	Finished     Event = "finished"
)

// Notice is the body of a webhook's request.
type Notice struct {
	Event   Event       `json:"event"`
	RunID   string      `json:"run_id"`
	Node    string      `json:"node,omitempty"`
	Verdict api.Verdict `json:"verdict,omitempty"`
	Reason  api.Reason  `json:"reason,omitempty"`
	Message string      `json:"message"`
	Summary api.Summary `json:"summary,omitzero"`
	// Text is for a chat's incoming webhook. It has no word from the cluster
	// but a node's name, so nothing in it can be markup or a mention.
	Text string `json:"text"`
}

const (
	webhookTimeout = 5 * time.Second
	webhookTries   = 3
)

// Notify posts a notice, if this worker has a webhook. If that fails it returns
// a warning, in words of its own: any of the HTTP client's could give away the URL.
func (a *Activities) Notify(ctx context.Context, notice Notice) (warnings []api.Warning, err error) {
	url := a.site.config.Webhook.URL.Reveal()
	if url == "" {
		return nil, nil
	}
	body, err := json.Marshal(notice)
	if err != nil {
		return nil, err
	}
	for try := 1; ; try++ {
		trouble, again := post(ctx, url, body)
		if trouble == "" {
			return nil, nil
		}
		if !again || try == webhookTries {
			return []api.Warning{{Code: api.WarnWebhookFailed, Message: fmt.Sprintf("the webhook was not told of the event %s: it %s", notice.Event, trouble)}}, ctx.Err()
		}
		if err := sleep(ctx, time.Duration(try)*200*time.Millisecond); err != nil {
			return nil, err
		}
	}
}

// post says what went wrong, if anything, and whether another try is worth it.
func post(ctx context.Context, url string, body []byte) (trouble string, again bool) {
	ctx, cancel := context.WithTimeout(ctx, webhookTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(body))
	if err != nil {
		return "has no usable URL", false
	}
	request.Header.Set("Content-Type", "application/json")
	stayPut := http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	response, err := stayPut.Do(request)
	if errors.Is(err, context.DeadlineExceeded) {
		return "gave no answer within " + webhookTimeout.String(), false // it may have got the notice
	} else if err != nil {
		return "could not be reached", true
	}
	defer response.Body.Close()
	if code := response.StatusCode; code/100 != 2 {
		return fmt.Sprintf("answered %d %s", code, http.StatusText(code)), code >= 500 || code == http.StatusTooManyRequests
	}
	return "", false
}
