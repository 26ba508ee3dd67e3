package lab

import (
	"crypto/tls"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rejoin/rejoin/internal/lab/redfish"
)

func TestResetsCountsANeighboursSwitchTray(t *testing.T) {
	l := &Lab{password: "secret"}
	neighbour := &Rack{Name: "r2", lab: l}
	rack := &Rack{Name: "r1", lab: l, neighbours: []*Rack{neighbour}}
	bmc, err := neighbour.AddBMC(redfish.SwitchTray)
	require.NoError(t, err)
	defer bmc.Close()

	target := bmc.URL + "/redfish/v1/Systems/System_0/Actions/ComputerSystem.Reset"
	req, err := http.NewRequestWithContext(t.Context(), http.MethodPost, target, strings.NewReader(`{"ResetType": "ForceRestart"}`))
	require.NoError(t, err)
	req.SetBasicAuth(redfish.Username, l.password)
	resp, err := (&http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}, DisableKeepAlives: true}).RoundTrip(req)
	require.NoError(t, err)
	defer resp.Body.Close()

	assert.Equal(t, map[string]int{bmc.URL: 1}, rack.Resets())
}
