package site

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/rejoin/rejoin/internal/kube"
)

func TestOnlyAnOverlappingReadOfAnOlderLeaseIsDropped(t *testing.T) {
	at := func(second int64) time.Time { return time.Unix(1e9+second, 0) }
	var h heartbeats
	h.note("n1", kube.Lease{RenewedAt: at(0), WrittenAt: at(0)}, at(1), at(3))

	h.note("n1", kube.Lease{RenewedAt: at(-10), WrittenAt: at(-10)}, at(2), at(4))
	assert.Zero(t, h.byNode["n1"].After, "that is no renewal")

	h.note("n1", kube.Lease{RenewedAt: at(10), WrittenAt: at(-3600)}, at(11), at(12))
	assert.Equal(t, at(1), h.byNode["n1"].After, "the API server's clock was set back")
}
