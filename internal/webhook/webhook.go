// Package webhook tells a site's webhook how a campaign is going.
package webhook

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/campaign"
	"github.com/rejoin/rejoin/internal/site"
)

const (
	timeout = 5 * time.Second
	tries   = 3
)

// Tell posts a notice, if there is a URL. If that fails it returns
// a warning, in words of its own: any of the HTTP client's could give away the URL.
func Tell(ctx context.Context, url string, notice campaign.Notice) ([]api.Warning, error) {
	if url == "" {
		return nil, nil
	}
	body, err := json.Marshal(compose(notice))
	if err != nil {
		return nil, err
	}
	for try := 1; ; try++ {
		trouble, again := post(ctx, url, body)
		if trouble == "" {
			return nil, nil
		}
		if !again || try == tries {
			return []api.Warning{{Code: api.WarnWebhookFailed, Message: fmt.Sprintf("the webhook was not told of the event %s: it %s", notice.Event, trouble)}}, ctx.Err()
		}
		if err := site.Sleep(ctx, time.Duration(try)*200*time.Millisecond); err != nil {
			return nil, err
		}
	}
}

// post says what went wrong, if anything, and whether another try is worth it.
func post(ctx context.Context, url string, body []byte) (trouble string, again bool) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(body))
	if err != nil {
		return "has no usable URL", false
	}
	request.Header.Set("Content-Type", "application/json")
	stayPut := http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	response, err := stayPut.Do(request)
	if errors.Is(err, context.DeadlineExceeded) {
		return "gave no answer within " + timeout.String(), false // it may have got the notice
	} else if err != nil {
		return "could not be reached", true
	}
	defer response.Body.Close()
	if code := response.StatusCode; code/100 != 2 {
		return fmt.Sprintf("answered %d %s", code, http.StatusText(code)), code >= 500 || code == http.StatusTooManyRequests
	}
	return "", false
}
