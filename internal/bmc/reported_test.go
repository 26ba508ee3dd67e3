package bmc

import (
	"crypto/tls"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// Each test here is a bug that was reported against another Redfish client.

// https://github.com/dsx-ai-factory/libredfish/pull/89
func TestBaseboardListedFirst(t *testing.T) {
	f := serve(t, tray().with(systemsPath, "Members", []link{{boardPath}, {hostPath}}))
	newRig(t).reboot(f.machine())
	assert.Equal(t, resetPath, f.received()[0].path)
}

// https://github.com/stmcginnis/gofish/pull/510
func TestNoIfMatchAndNoSecondPOSTAfter412(t *testing.T) {
	f := serve(t, tray()).on(hostPath, answer(200, tray()[hostPath], "ETag", `"1"`)).on(resetPath, answer(412, ""))
	assert.Contains(t, newRig(t).reboot(f.machine()).Err.Fix, "If-Match")
	require.Len(t, f.received(), 1)
	assert.Empty(t, f.received()[0].header.Values("If-Match"))
}

// https://github.com/metal-stack/go-hal/issues/57
func TestUUIDByteOrderChangesWithTheBIOS(t *testing.T) {
	f := serve(t, tray().with(hostPath, "UUID", "28291F50-EA84-7985-CF52-DC2DBD2E4656"))
	assert.Equal(t, ProofUUID, newRig(t).identify(f.machine()).Proof)
}

// https://github.com/dsx-ai-factory/nv-redfish/pull/83
func TestDPUWithAnEmptyUUID(t *testing.T) {
	newRig(t).refuse(serve(t, tray().with(hostPath, "UUID", "")).machine(), Mismatch, "System_0 (UUID none")
}

// https://github.com/harvester/harvester/issues/4025
func TestServersThatShareAUUID(t *testing.T) {
	r, m := newRig(t), serve(t, tray()).machine()
	m.UUIDShared = true
	assert.Contains(t, r.refuse(m, Mismatch, "shares its UUID").Fix, "serial column")
	m.Entry.Serial = "SN-1"
	assert.Equal(t, ProofSerial, r.identify(m).Proof)
}

// https://github.com/quadsproject/badfish/issues/40
func TestPowerStaysOnAndNothingEscalates(t *testing.T) {
	f, r := serve(t, tray()), newRig(t)
	assert.Equal(t, Accepted, r.reboot(f.machine()).Outcome)
	state, err := r.PowerState(t.Context(), f.machine())
	require.NoError(t, err)
	assert.Equal(t, "On", state)
	assert.Len(t, f.received(), 1)
}

// https://github.com/ibm-openbmc/bmcweb/pull/157
func TestFirmwareDroppedForceRestart(t *testing.T) {
	f := serve(t, tray()).on(resetPath, answer(400, `{"error": {"code": "Base.1.8.1.ActionParameterUnknown"}}`))
	assert.Contains(t, newRig(t).reboot(f.machine()).Err.Message, "ActionParameterUnknown")
	assert.Len(t, f.received(), 1, "GracefulRestart is on offer, and is not tried")
}

// https://github.com/DMTF/Redfishtool/issues/55
func TestTaskIsAcceptedEvenIfItVanishes(t *testing.T) {
	f := serve(t, tray()).on(resetPath, answer(202, "", "Location", "/redfish/v1/TaskService/Tasks/404"))
	assert.Equal(t, Accepted, newRig(t).reboot(f.machine()).Outcome)
	assert.Len(t, f.received(), 1)
}

// https://github.com/dsx-ai-factory/infra-controller/pull/5349
func TestGB200RefusesAGoodPassword(t *testing.T) {
	f, r := serve(t, tray()), newRig(t)
	r.identify(f.machine())
	for range 2 { // each success earns the second chance anew
		f.refuseNext(1)
		r.identify(f.machine())
	}
	assert.Equal(t, 2*time.Minute, r.advance(0))
	f.refuseNext(2)
	r.refuse(f.machine(), Auth, "may be transient")
}

// https://github.com/dsx-ai-factory/infra-controller/issues/1292
func TestEveryCallerSharesTheStop(t *testing.T) {
	f, r := serve(t, tray()), newRig(t)
	r.savePassword("hunter2-wrong")
	r.refuse(f.machine(), Auth, "401")
	_, err := r.PowerState(t.Context(), f.machine())
	assert.ErrorContains(t, err, "to avoid a lock-out")
	assert.Equal(t, 1, f.failedLogins())
}

// https://github.com/mrlhansen/idrac_exporter/issues/204
func TestOnlyRSAKeyExchange(t *testing.T) {
	f := serveTLS(t, tray(), &tls.Config{MaxVersion: tls.VersionTLS12, CipherSuites: []uint16{tls.TLS_RSA_WITH_AES_128_GCM_SHA256}})
	assert.Contains(t, newRig(t).refuse(f.machine(), Unreachable, "handshake failure").Fix, "ECDHE")
	assert.Empty(t, f.received())
}
