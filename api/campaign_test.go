package api_test

import (
	"encoding/json"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rejoin/rejoin/api"
)

func TestPackedIsPlainUntilItIsLong(t *testing.T) {
	for n, opensWith := range map[int]byte{2: '[', 100_000: '"'} {
		list := api.Packed[string](slices.Repeat([]string{"node-01"}, n))
		text, err := json.Marshal(list)
		require.NoError(t, err)
		require.Equal(t, opensWith, text[0])
		var back api.Packed[string]
		require.NoError(t, json.Unmarshal(text, &back))
		require.Equal(t, list, back)
	}
}

func TestCampaignRequestsSayWhatIsWrong(t *testing.T) {
	for input, complaints := range map[string]struct{ rack, fleet string }{
		`"r1"`:                               {},
		`{"rack": "r1", "sample": 2}`:        {},
		`{"all": true}`:                      {rack: `unknown field "all"`},
		`{}`:                                 {"no rack was named", "nothing was selected"},
		`7`:                                  {"cannot be a JSON number", "cannot be a JSON number"},
		`{"rack": "r1", "all": true}`:        {`unknown field "all"`, "more than one selection"},
		`{"rack": "r1", "sample": -1}`:       {"negative", "negative"},
		`{"rack": "r1", "exclude": "n1"}`:    {"cannot be a JSON string", "cannot be a JSON string"},
		`{"rack": "r1", "exclude": ["a b"]}`: {"not a node name", "not a node name"},
		`{"rack": "r1", "assignment": {}}`:   {"only a campaign", "unknown field"},
	} {
		check := func(request interface{ Validate() error }, complaint string) {
			require.NoError(t, json.Unmarshal([]byte(input), request))
			if complaint == "" {
				require.NoError(t, request.Validate(), input)
			} else {
				require.ErrorContains(t, request.Validate(), complaint, input)
			}
		}
		check(new(api.RackRequest), complaints.rack)
		check(new(api.FleetRequest), complaints.fleet)
	}
}
