package cli

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestUntil(t *testing.T) {
	zone := time.FixedZone("", 3600)
	evening := time.Date(2026, 12, 25, 18, 0, 0, 0, zone)
	morning := time.Date(2026, 12, 26, 6, 30, 0, 0, zone)
	for _, text := range []string{"12h30m", "06:30", "6:30", "2026-12-26 06:30", "2026-12-26T05:30:00Z"} {
		d, err := parseDeadline(text, evening)
		require.NoError(t, err, text)
		require.True(t, morning.Equal(d.from(evening)), "%s gave %s", text, d.from(evening))
	}
	for text, complaint := range map[string]string{"8": "such as 8h", "-1h": "such as 8h", "2026-12-24T06:30:00Z": "has passed"} {
		_, err := parseDeadline(text, evening)
		require.ErrorContains(t, err, complaint, text)
	}
}
