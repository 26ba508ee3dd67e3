package kube

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const trayUUID = "501f2928-84ea-8579-cf52-dc2dbd2e4656"

func TestNormalUUID(t *testing.T) {
	key := NormalUUID(trayUUID)
	require.NotEmpty(t, key)
	for _, same := range []string{"28291f50-ea84-7985-cf52-dc2dbd2e4656", " " + strings.ToUpper(trayUUID) + "\n", strings.ReplaceAll(trayUUID, "-", ""), key} {
		assert.Equal(t, key, NormalUUID(same), same)
	}
	assert.NotEqual(t, key, NormalUUID("501f2928-84ea-8579-52cf-dc2dbd2e4656"), "only the first three groups turn")
	for _, unusable := range []string{
		"", "Not Settable", trayUUID[1:], trayUUID + "00",
		"00000000-0000-0000-0000-000000000000", "FFFFFFFF-FFFF-FFFF-FFFF-FFFFFFFFFFFF",
		"03000200-0400-0500-0006-000700080009", "00020003-0004-0005-0006-000700080009",
	} {
		assert.Empty(t, NormalUUID(unusable), unusable)
	}
}

func ExampleNormalUUID() {
	fmt.Println(NormalUUID("0032331A-24D7-EC11-8000-3CECEFCEFEDA") == NormalUUID("1a333200-d724-11ec-8000-3cecefcefeda"))
	// Output: true
}
