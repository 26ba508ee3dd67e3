package api_test

import (
	"encoding/json"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rejoin/rejoin/api"
)

func TestNodeRequestInput(t *testing.T) {
	for input, complaint := range map[string]string{
		`"node-01"`:           "",
		`" node-01 "`:         "",
		`{"node": "node-01"}`: "",
		`{"node": "node-01", "domain": "train/llm", "timeouts": {"settle": "5s"}}`: "",

		`null`:                           "no node was named",
		`{"nodes": "node-01"}`:           `unknown field "nodes"`,
		`{"node": "a", "bmc": "x"}`:      `unknown field "bmc"`,
		`["node-01"]`:                    "the input cannot be a JSON array",
		`{"node": 1}`:                    "the input node cannot be a JSON number",
		`"a,spec.nodeName!=b"`:           "is not a node name",
		`{"node": "a", "domain": "llm"}`: "NAMESPACE/NAME",
		`{"node": "a", "timeouts": {"settle": 30}}`:        "30 is not a duration",
		`{"node": "a", "workload_is_idle": true}`:          "name that domain",
		`{"node": "a", "domain": "x/y", "members": ["b"]}`: "not both",
	} {
		var request api.NodeRequest
		require.NoError(t, json.Unmarshal([]byte(input), &request))
		if complaint != "" {
			require.ErrorContains(t, request.Validate(), complaint, input)
			continue
		}
		require.NoError(t, request.Validate(), input)
		require.Equal(t, "node-01", request.Node)
	}
}

func TestUntilIsATimeOrADuration(t *testing.T) {
	for until, want := range map[string]time.Duration{`"8h"`: 8 * time.Hour, `"2026-12-26T06:30:00+01:00"`: 0, `null`: 0} {
		var node api.NodeRequest
		var rack api.RackRequest
		require.NoError(t, json.Unmarshal([]byte(`{"node": "a", "until": `+until+`}`), &node))
		require.NoError(t, json.Unmarshal([]byte(`{"rack": "a", "until": `+until+`}`), &rack))
		require.NoError(t, errors.Join(node.Validate(), rack.Validate()), until)
		require.Equal(t, []time.Duration{want, want}, []time.Duration{time.Duration(node.Permission), time.Duration(rack.Fleet().Permission)}, until)
	}
	for _, until := range []string{`"06:30"`, `"2026-12-26 06:30"`, `"0s"`, `"-1h"`, `""`, `8`} {
		var request api.FleetRequest
		require.NoError(t, json.Unmarshal([]byte(`{"all": true, "until": `+until+`}`), &request))
		require.Regexp(t, `^until cannot be `+until+`: write a duration such as "8h" .* such as "2026-12-26T06:30:00\+01:00"$`, request.Validate())
	}
	var request api.FleetRequest
	require.NoError(t, json.Unmarshal([]byte(`{"until": "8h", "al": true}`), &request))
	require.ErrorContains(t, request.Validate(), `unknown field "al"`)
}

func TestReportOpensWithTheStepContract(t *testing.T) {
	data, err := json.Marshal(api.NewReport("run", "node-01"))
	require.NoError(t, err)
	require.Regexp(t, `^{"success":false,"platform":"kubernetes","node_id":"node-01","reboot_confirmed":false,`+
		`"boot_id_changed":false,"post_reboot":{"node_registered":false,`, string(data))
}

func TestTimeHasMillisecondsOrIsNull(t *testing.T) {
	times := []api.Time{{}, api.At(time.Date(2026, 12, 25, 3, 0, 41, 100e6, time.FixedZone("", 3600)))}
	data, err := json.Marshal(times)
	require.NoError(t, err)
	require.Equal(t, `[null,"2026-12-25T02:00:41.100Z"]`, string(data))

	var back []api.Time
	require.NoError(t, json.Unmarshal(data, &back))
	require.True(t, back[0].IsZero())
	require.True(t, back[1].Equal(times[1].Time))
}
