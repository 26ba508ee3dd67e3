package frozen_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rejoin/rejoin/internal/frozen"
)

func TestARecordingIsNeverOverwritten(t *testing.T) {
	path := filepath.Join(t.TempDir(), "abc1234", "pass.json.gz")
	require.NoError(t, frozen.Write(path, []byte("first")))
	require.ErrorIs(t, frozen.Write(path, []byte("second")), os.ErrExist)
	kept, err := frozen.Read(path)
	require.NoError(t, err)
	assert.Equal(t, "first", string(kept))
}

func TestOnlyNewFieldsAreNoChange(t *testing.T) {
	for _, c := range []struct{ recorded, today, want string }{
		{`{"a":[{"b":1}],"c":null}`, `{"c":null,"new":1,"a":[{"b":1,"new":2}]}`, ""},
		{`{"a":[{"b":1}]}`, `{"a":[{"b":2}]}`, "$.a[0].b was 1 and is now 2"},
		{`{"a":null}`, `{}`, "$.a was null and is gone"},
		{`{"a":null}`, `{"a":[]}`, "$.a was null and is now []"},
		{`{"a":{}}`, `{"a":1}`, "$.a was {} and is now 1"},
		{`[1]`, `[1,2]`, "$ was [1] and is now [1,2]"},
		{`1`, `"1"`, `$ was 1 and is now "1"`},
		{`9007199254740993`, `9007199254740992`, "$ was 9007199254740993 and is now 9007199254740992"},
		{`{}`, ``, "today's is not JSON: EOF"},
	} {
		assert.Equal(t, c.want, strings.Join(frozen.Changes([]byte(c.recorded), []byte(c.today)), "; "))
	}
}
