package webhook_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/campaign"
	"github.com/rejoin/rejoin/internal/webhook"
)

// A chat's webhook has its secret in its URL.
const url = "http://127.0.0.1/hooks/s3cret"

var notice = campaign.Notice{Event: "finished", RunID: "tonight", Verdict: api.Pass, Message: "4 passed"}

const noticeJSON = `{"event": "finished", "run_id": "tonight", "verdict": "pass", "message": "4 passed", "next": "rejoin report tonight",
	"text": "rejoin: finished with the verdict pass\nCampaign \u0060tonight\u0060\nDetail: \u00604 passed\u0060\nNext: \u0060rejoin report tonight\u0060"}`

// What a hook can do instead of answering with a status.
const (
	refuses = -iota - 1
	hangs
)

// A hook takes the place of the network. It gives its answers in turn, and the last for ever.
type hook struct {
	answers []int
	bodies  []string
}

func install(t *testing.T, answers ...int) *hook {
	h, network := &hook{answers: answers}, http.DefaultTransport
	http.DefaultTransport = h
	t.Cleanup(func() { http.DefaultTransport = network })
	return h
}

func (h *hook) RoundTrip(r *http.Request) (*http.Response, error) {
	var body []byte
	if r.Body != nil {
		defer r.Body.Close()
		body, _ = io.ReadAll(r.Body)
	}
	answer := h.answers[min(len(h.bodies), len(h.answers)-1)]
	h.bodies = append(h.bodies, string(body))
	switch answer {
	case refuses:
		return nil, errors.New("connection refused")
	case hangs:
		<-r.Context().Done()
		return nil, r.Context().Err()
	}
	reply := httptest.NewRecorder()
	reply.Header().Set("Location", "/elsewhere")
	reply.WriteHeader(answer)
	return reply.Result(), nil
}

func TestTroubleIsAWarningThatKeepsTheURLSecret(t *testing.T) {
	for name, c := range map[string]struct {
		url     string
		answers []int
		posts   int
		trouble string
	}{
		"no webhook":               {"", nil, 0, ""},
		"accepted":                 {url, []int{204}, 1, ""},
		"busy, and then accepted":  {url, []int{429, 503, 200}, 3, ""},
		"broken":                   {url, []int{500}, 3, "answered 500 Internal Server Error"},
		"down":                     {url, []int{refuses}, 3, "could not be reached"},
		"revoked":                  {url, []int{404}, 1, "answered 404 Not Found"},
		"redirected":               {url, []int{307, 200}, 1, "answered 307 Temporary Redirect"},
		"silent, and perhaps told": {url, []int{hangs}, 1, "gave no answer within 5s"},
		"mistyped":                 {url + "\n", nil, 0, "has no usable URL"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				h := install(t, c.answers...)
				warnings, err := webhook.Tell(t.Context(), c.url, notice)
				require.NoError(t, err, "a webhook never stops a campaign")
				assert.Len(t, h.bodies, c.posts)
				for _, body := range h.bodies {
					assert.JSONEq(t, noticeJSON, body)
				}
				var want []api.Warning
				if c.trouble != "" {
					want = []api.Warning{{Code: api.WarnWebhookFailed, Message: "the webhook was not told of the event finished: it " + c.trouble}}
				}
				assert.Equal(t, want, warnings)
			})
		})
	}
}

// The error is what makes the next worker send it.
func TestNoticeThatIsInterruptedIsAnError(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		install(t, hangs)
		ctx, stop := context.WithCancel(t.Context())
		time.AfterFunc(time.Second, stop)
		_, err := webhook.Tell(ctx, url, notice)
		require.ErrorIs(t, err, context.Canceled)
		assert.NotContains(t, err.Error(), "s3cret")
	})
}
