package bmc

import (
	"context"
	"net/http"
	"os"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rejoin/rejoin/internal/config"
)

// stampede identifies each BMC from several callers at once.
func (r *rig) stampede(fakes ...*fake) (failures, failedLogins int) {
	errs := make([]error, 4*len(fakes))
	var callers sync.WaitGroup
	for i := range errs {
		callers.Go(func() { _, errs[i] = r.Identify(r.t.Context(), fakes[i%len(fakes)].machine()) })
	}
	callers.Wait()
	for _, err := range errs {
		if err != nil {
			failures++
		}
	}
	for _, f := range fakes {
		failedLogins += f.failedLogins()
	}
	return failures, failedLogins
}

func TestWrongPasswordCostsOneLogin(t *testing.T) {
	fakes, r := []*fake{serve(t, tray()), serve(t, tray()), serve(t, tray())}, newRig(t)
	r.savePassword("hunter2-wrong")
	failures, logins := r.stampede(fakes...)
	assert.Equal(t, []int{12, 1}, []int{failures, logins})
	r.refuse(fakes[0].machine(), Auth, "to avoid a lock-out")

	r.advance(stopLapsesAfter - time.Second)
	_, logins = r.stampede(fakes...)
	assert.Equal(t, 1, logins)
	r.advance(time.Second)
	_, logins = r.stampede(fakes...)
	assert.Equal(t, 2, logins, "the stop lapses for one more attempt")

	r.savePassword(password)
	failures, _ = r.stampede(fakes...)
	assert.Zero(t, failures, "a corrected password works at once")
}

func TestRefusalThatIsCutShortStillCounts(t *testing.T) {
	var logins atomic.Int32
	f, r := serve(t, tray()), newRig(t)
	f.on(systemsPath, func(w http.ResponseWriter, req *http.Request) {
		logins.Add(1)
		answer(401, "{", "Content-Length", "99")(w, req)
	})
	r.stampede(f)
	assert.EqualValues(t, 1, logins.Load())
	r.refuse(f.machine(), Auth, "to avoid a lock-out")
}

func TestServiceRootBehindALogin(t *testing.T) {
	f, r := serve(t, tray()), newRig(t)
	f.change(func() { f.guarded = true })
	r.savePassword("hunter2-wrong")
	_, logins := r.stampede(f)
	assert.Equal(t, 1, logins)
	r.savePassword(password)
	assert.Equal(t, Accepted, r.reboot(f.machine()).Outcome)
}

func TestUnreachableBMCHoldsUpNobody(t *testing.T) {
	stuck, r := serve(t, tray()), newRig(t, func(c *config.Config) { c.BMC.Timeout = time.Hour })
	asked := make(chan struct{})
	stuck.on("/redfish/v1", func(w http.ResponseWriter, req *http.Request) {
		close(asked)
		hang(w, req)
	})
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	go func() { _, _ = r.Identify(ctx, stuck.machine()) }()
	<-asked
	assert.Equal(t, "System_0", r.identify(serve(t, tray()).machine()).ID)
}

func TestPasswordThatHasWorkedStopsOnOneBMCOnly(t *testing.T) {
	good, bad, r := serve(t, tray()), serve(t, tray()), newRig(t)
	r.identify(good.machine())
	bad.refuseNext(99)
	failures, logins := r.stampede(good, bad)
	assert.Equal(t, []int{4, 2}, []int{failures, logins})
	r.refuse(bad.machine(), Auth, "may be transient")

	bad.refuseNext(0)
	r.advance(stopLapsesAfter)
	r.identify(bad.machine())
}

func TestTrustOutlivesTheWorker(t *testing.T) {
	f, r := serve(t, tray()), newRig(t)
	m := f.machine()
	m.Trusted = true
	f.refuseNext(1)
	r.identify(m)
	assert.Equal(t, time.Minute, r.advance(0))
}

func TestCancellingDoesNotShortenThePause(t *testing.T) {
	f, r := serve(t, tray()), newRig(t)
	r.identify(f.machine())
	f.refuseNext(1)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	after := r.logins.after
	r.logins.after = func(time.Duration) <-chan time.Time { cancel(); return nil }
	_, err := r.Identify(ctx, f.machine())
	require.Equal(t, context.Canceled, err)

	r.logins.after = after
	r.identify(f.machine())
	assert.Equal(t, time.Minute, r.advance(0))
}

func TestPowerStateNeverWaitsOrRetries(t *testing.T) {
	f, r := serve(t, tray()), newRig(t)
	r.identify(f.machine())
	f.refuseNext(99)
	for range 3 {
		_, err := r.PowerState(t.Context(), f.machine())
		assert.ErrorContains(t, err, "401")
	}
	assert.Equal(t, 1, f.failedLogins())
	assert.Zero(t, r.advance(0))
}

func TestRefusedPOSTStopsTheCredential(t *testing.T) {
	f, r := serve(t, tray()).on(resetPath, answer(403, "")), newRig(t)
	earlier := r.identify(f.machine())
	assert.Contains(t, r.reboot(f.machine()).Err.Fix, "right to control power")
	r.refuse(f.machine(), Auth, "to avoid a lock-out")
	assert.Equal(t, NotSent, r.Reset(t.Context(), earlier, allClear).Outcome)
	assert.Len(t, f.received(), 1)
}

func TestWherePasswordsComeFrom(t *testing.T) {
	f, r := serve(t, tray()), newRig(t)
	m := f.machine()
	r.savePassword("\n")
	r.refuse(m, Auth, "is empty")
	r.savePassword("admin\n" + password)
	r.refuse(m, Auth, "more than one line")
	require.NoError(t, os.Remove(r.cfg.BMC.PasswordFile))
	r.refuse(m, Auth, "no such file")
	r.cfg.BMC.Password = config.NewSecret(password)
	r.identify(m)

	r.cfg.BMC.Username, r.cfg.BMC.Password = "other", config.NewSecret("hunter2-wrong")
	m.Entry.Username, m.Entry.PasswordFile = "admin", r.cfg.BMC.PasswordFile
	r.savePassword("\ufeff" + password)
	r.identify(m)

	m.Entry.PasswordFile, m.Entry.PasswordEnv = "", "TRAY_PASSWORD"
	t.Setenv("TRAY_PASSWORD", "")
	r.refuse(m, Auth, "is not set")
	t.Setenv("TRAY_PASSWORD", password)
	r.identify(m)
	assert.Zero(t, f.failedLogins())

	t.Setenv("TRAY_PASSWORD", password+" ")
	assert.Contains(t, r.refuse(m, Auth, "401").Fix, "ends with a space")
}
