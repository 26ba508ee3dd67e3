package redfish

import (
	"context"
	"crypto/sha256"
	"crypto/tls"
	"encoding/hex"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const forceRestart = `{"ResetType": "ForceRestart"}`

func start(t *testing.T, machine Machine) *BMC {
	machine.Password = "secret"
	bmc, err := Start(machine)
	require.NoError(t, err)
	t.Cleanup(bmc.Close)
	return bmc
}

// call returns status 0 if no answer comes. With a body it is a POST.
func call(ctx context.Context, t *testing.T, bmc *BMC, password, path, body string) (status int, reply string) {
	method := http.MethodGet
	if body != "" {
		method = http.MethodPost
	}
	req, err := http.NewRequestWithContext(ctx, method, bmc.URL+path, strings.NewReader(body))
	require.NoError(t, err)
	req.SetBasicAuth(Username, password)
	client := http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}, DisableKeepAlives: true}}
	resp, err := client.Do(req)
	if err != nil {
		return 0, ""
	}
	defer resp.Body.Close()
	sum := sha256.Sum256(resp.TLS.PeerCertificates[0].Raw)
	assert.Equal(t, bmc.Fingerprint, hex.EncodeToString(sum[:]))
	text, err := io.ReadAll(resp.Body)
	require.NoError(t, err)
	return resp.StatusCode, string(text)
}

func TestTrayListsItsBaseboardFirst(t *testing.T) {
	bmc := start(t, Machine{UUID: "501f2928"})
	_, list := call(t.Context(), t, bmc, "secret", systems+"/", "")
	assert.Regexp(t, "HGX_Baseboard_0.*System_0", list)
	_, host := call(t.Context(), t, bmc, "secret", systems+"/System_0", "")
	assert.Contains(t, host, `"UUID":"501f2928"`)
	_, baseboard := call(t.Context(), t, bmc, "secret", systems+"/HGX_Baseboard_0", "")
	assert.NotContains(t, baseboard, "ComputerSystem.Reset")
	assert.Equal(t, Counts{Reads: 3}, bmc.Counts())
}

func TestWrongPasswordIsCountedAndResetsNothing(t *testing.T) {
	bmc := start(t, Machine{Reset: func(string) { t.Error("the machine was reset") }})
	status, _ := call(t.Context(), t, bmc, "guess", Machine{}.resetTarget(), forceRestart)
	assert.Equal(t, http.StatusUnauthorized, status)
	bmc.RefuseLogins(1)
	for _, want := range []int{http.StatusUnauthorized, http.StatusOK} {
		status, _ = call(t.Context(), t, bmc, "secret", systems, "")
		assert.Equal(t, want, status)
	}
	assert.Equal(t, Counts{FailedLogins: 2, Reads: 1}, bmc.Counts())
}

func TestReplies(t *testing.T) {
	for reply, want := range map[Reply]struct {
		status int
		reset  bool
	}{Accept: {200, true}, Drop: {0, true}, Hang: {0, true}, ServerError: {500, true}, Reject: {400, false}} {
		ctx, giveUp := context.WithCancel(t.Context())
		var reset atomic.Bool
		bmc := start(t, Machine{Reset: func(string) {
			reset.Store(true)
			if reply == Hang {
				giveUp()
			}
		}})
		bmc.SetReply(reply)
		bmc.OnReset(func() { assert.False(t, reset.Load(), "the hook comes first") })
		status, _ := call(ctx, t, bmc, "secret", Machine{}.resetTarget(), forceRestart)
		giveUp()
		assert.Equal(t, want.status, status, "reply %d", reply)
		assert.Equal(t, want.reset, reset.Load(), "reply %d", reply)
		assert.Equal(t, 1, bmc.Counts().Resets)
	}
}

func TestTasks(t *testing.T) {
	var resets atomic.Int32
	bmc := start(t, Machine{Reset: func(string) { resets.Add(1) }})
	for i, c := range []struct {
		reply Reply
		delay time.Duration
		state string
	}{{TaskFails, 0, "Exception"}, {TaskFails, time.Hour, "Running"}, {TaskCompletes, 0, "Completed"}} {
		bmc.SetReply(c.reply)
		bmc.SetDelays(Delays{Task: c.delay})
		status, body := call(t.Context(), t, bmc, "secret", Machine{}.resetTarget(), forceRestart)
		assert.Equal(t, http.StatusAccepted, status)
		assert.Contains(t, body, c.state)
		_, body = call(t.Context(), t, bmc, "secret", task{id: strconv.Itoa(i)}.path(), "")
		assert.Contains(t, body, c.state)
	}
	assert.EqualValues(t, 1, resets.Load())
}

func TestDelaysChangeUnderARequest(t *testing.T) {
	for _, delays := range []Delays{{Handshake: time.Hour}, {Read: time.Hour}} {
		bmc := start(t, Machine{})
		bmc.SetDelays(delays)
		began, held := time.Now(), 100*time.Millisecond
		time.AfterFunc(held, func() { bmc.SetDelays(Delays{}) })
		status, _ := call(t.Context(), t, bmc, "secret", root, "")
		assert.Equal(t, http.StatusOK, status)
		assert.GreaterOrEqual(t, time.Since(began), held)
	}
}
