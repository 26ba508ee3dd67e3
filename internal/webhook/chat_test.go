package webhook_test

import (
	"encoding/json"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/campaign"
	"github.com/rejoin/rejoin/internal/webhook"
)

func posted(t *testing.T, n campaign.Notice) (body struct{ Text, Next string }) {
	h := install(t, 200)
	_, err := webhook.Tell(t.Context(), url, n)
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal([]byte(h.bodies[0]), &body))
	return body
}

func TestMessageMakesSenseAlone(t *testing.T) {
	n := campaign.Notice{
		Event: campaign.TrayDown, RunID: "fleet mixed #1", Cluster: api.Cluster{Context: "prod", Server: "https://api.example", UID: "3f2a1b9c-0000-4000"},
		Rack: "r1", Node: "n7", Reason: api.RebootNotConfirmed, Message: "no new boot ID came; for the evidence, `rejoin bundle`", NodesDown: []string{"n7"},
		Summary: api.Summary{Pass: 6, Fail: 1, Blocked: 1, Error: 1, NotRun: 7, Excluded: 2},
	}
	assert.Equal(t, strings.Join([]string{
		"rejoin: `n7` of the rack `r1` was rebooted and has not come back (`reboot_not_confirmed`)",
		"Campaign `fleet mixed #1` in the cluster `prod`, UID `3f2a1b9c…`",
		"18 trays: 6 passed, 1 failed, 9 untested, 2 excluded so far",
		"Not back: `n7`",
		"Detail: `no new boot ID came`",
		"Next: `rejoin report 'fleet mixed #1' n7`",
	}, "\n"), posted(t, n).Text)
}

func TestEachEventHasItsWordsAndItsNextCommand(t *testing.T) {
	some := api.Summary{Pass: 1, NotRun: 1}
	for _, c := range []struct {
		campaign.Notice
		says, next string
	}{
		{campaign.Notice{Event: campaign.FirstFailure, Node: "n7"}, "`n7` is the first tray to fail", "rejoin report id n7"},
		{campaign.Notice{Event: campaign.RackStopped, Rack: "r1"}, "the rack `r1` has stopped", "rejoin status id"},
		{campaign.Notice{Event: campaign.Halted}, "halted", "rejoin status id"},
		{campaign.Notice{Event: campaign.Finished, Verdict: api.Incomplete, Summary: some}, "0 failed, 1 untested\n", "rejoin qualify --retry-failed id"},
		{campaign.Notice{Event: campaign.Finished, Verdict: api.Pass, Summary: api.Summary{Pass: 2}}, "the verdict pass", "rejoin report id"},
		{campaign.Notice{Event: campaign.Finished, Verdict: api.Blocked}, "the verdict blocked", "rejoin report id"},
	} {
		c.RunID = "id"
		body := posted(t, c.Notice)
		assert.Contains(t, body.Text, c.says)
		assert.Equal(t, c.next, body.Next)
	}
}

func TestForeignTextStaysText(t *testing.T) {
	for _, text := range []string{
		"<!channel> <@U123> &lt;", "@everyone", "<https://x.example|see>", "[see](https://x.example)", "WWW.x.example",
		"`*bold*`", "one\nrejoin: finished", "it's $(true) \\x41 `true`", "\u202eevil é", "a#b *c* _d_",
	} {
		lines := strings.Split(posted(t, campaign.Notice{
			Event: campaign.TrayDown, RunID: text, Cluster: api.Cluster{Context: text}, Rack: text, Node: text, Message: text, NodesDown: []string{text},
		}).Text, "\n")
		require.Len(t, lines, 5, text)
		for _, line := range lines {
			assert.NotRegexp(t, `[<>&@\x{202e}]|://|(?i:www\.)`, line)
			for i, part := range strings.Split(line, "`") {
				if i%2 == 0 {
					assert.Regexp(t, `^[A-Za-z :]*$`, part, "outside a code span, in %s", line)
				}
			}
		}
		command := strings.TrimSuffix(strings.TrimPrefix(lines[4], "Next: `rejoin report "), "`")
		words, err := exec.Command("bash", "-c", `printf '%s|' `+command).Output()
		require.NoError(t, err)
		assert.Equal(t, text+"|"+text+"|", string(words), "the command can be pasted")
	}
}
