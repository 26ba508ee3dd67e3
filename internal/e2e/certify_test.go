package e2e

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

// timeTolerance is well below the seconds that separate a reboot from its
// stages, and above what a watch lags by while other tests load the machine.
const timeTolerance = time.Second

func TestHealthyRebootPassesWithTrueTimes(t *testing.T) {
	t.Parallel()
	b, got := play(t, named(t, "healthy"))

	b.assertTimes(got, b.Target(), timeTolerance)
	assert.Equal(t, "SDN20-02", got.TestID)
	assert.Equal(t, "kubernetes", got.Platform)
	assert.Equal(t, "driverManaged", got.OwnershipMode)
	assert.True(t, got.BootIDChanged)
	assert.Empty(t, got.Warnings)
	assert.Len(t, b.leases("record"), 1)
}
