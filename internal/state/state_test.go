package state

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// holderEnv makes the test binary a process that holds locks in that folder.
const holderEnv = "STATE_TEST_HOLDER"

func TestMain(m *testing.M) {
	if path := os.Getenv(holderEnv); path != "" {
		hold(path)
		return
	}
	os.Exit(m.Run())
}

func hold(path string) {
	d, err := Open(path)
	if err != nil {
		panic(err)
	}
	_, _, _ = d.TryLock("run")
	_, _ = d.Announce("worker")
	_, _ = d.Publish("127.0.0.1:1", "http://127.0.0.1:2")
	runtime.GC() // nothing refers to the locks any more
	runtime.GC()
	fmt.Println("holding")
	_, _ = io.Copy(io.Discard, os.Stdin)
}

func open(t *testing.T) *Dir {
	t.Helper()
	d, err := Open(filepath.Join(t.TempDir(), "a", "state"))
	require.NoError(t, err)
	return d
}

// contents maps all under root to its mode and bytes.
func contents(t *testing.T, root string) map[string]string {
	t.Helper()
	all := map[string]string{}
	require.NoError(t, filepath.Walk(root, func(path string, info fs.FileInfo, err error) error {
		if err == nil {
			data, _ := os.ReadFile(path)
			all[path] = info.Mode().String() + string(data)
		}
		return err
	}))
	return all
}

// database is a file that claims some pages of 512 bytes, and has some.
func database(claims uint32, has int) string {
	h := sqliteHeader{Magic: [16]byte([]byte("SQLite format 3\x00")), PageSize: 512, Pages: claims}
	var b bytes.Buffer
	_ = binary.Write(&b, binary.BigEndian, h)
	return b.String() + strings.Repeat("\x00", 512*has-b.Len())
}

func folder(t *testing.T, files map[string]string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "state")
	require.NoError(t, os.Mkdir(path, 0o755))
	for name, data := range files {
		require.NoError(t, os.WriteFile(filepath.Join(path, name), []byte(data), 0o644))
	}
	return path
}

const ours = `{"rejoin_state_format":1}`

func TestOpenRefusesAndTouchesNothing(t *testing.T) {
	for name, c := range map[string]struct {
		files map[string]string
		want  string
	}{
		"newer":              {map[string]string{markerFile: `{"rejoin_state_format":2}`}, "newer rejoin"},
		"empty marker":       {map[string]string{markerFile: ""}, "names no format version"},
		"another's marker":   {map[string]string{markerFile: `{"format":1}`}, "names no format version"},
		"not ours":           {map[string]string{"thesis.tex": "x"}, `holds "thesis.tex"`},
		"empty database":     {map[string]string{markerFile: ours, databaseFile: ""}, "truncated"},
		"truncated database": {map[string]string{markerFile: ours, databaseFile: database(4, 2)}, "truncated (1024 of 2048 bytes)"},
		"not a database":     {map[string]string{markerFile: ours, databaseFile: strings.Repeat("x", 512)}, "not a SQLite database"},
		"only a log":         {map[string]string{markerFile: ours, databaseFile + "-wal": "x"}, "is missing"},
	} {
		t.Run(name, func(t *testing.T) {
			path := folder(t, c.files)
			before := contents(t, path)
			_, err := Open(path)
			require.ErrorContains(t, err, c.want)
			assert.ErrorContains(t, err, path)
			assert.Equal(t, before, contents(t, path))
		})
	}
}

func TestOpenAcceptsAndMakesPrivate(t *testing.T) {
	for name, files := range map[string]map[string]string{
		"empty":                     nil,
		"a fresh volume":            {"lost+found": ""},
		"killed in first start":     {tempPrefix + "1": "{"},
		"a whole database":          {markerFile: ours, databaseFile: database(2, 2)},
		"killed in a checkpoint":    {markerFile: ours, databaseFile: database(4, 2), databaseFile + "-wal": "x"},
		"an unreadable server.json": {markerFile: ours, serverFile: "{"},
	} {
		t.Run(name, func(t *testing.T) {
			d, err := Open(folder(t, files))
			require.NoError(t, err)
			info, err := os.Stat(d.Path())
			require.NoError(t, err)
			assert.Equal(t, fs.FileMode(0o700), info.Mode().Perm())
		})
	}
}

func TestOpenRefusesAFile(t *testing.T) {
	_, err := Open(open(t).join(markerFile))
	assert.ErrorContains(t, err, "not a directory; point --state-dir")
}

func TestConcurrentFirstStarts(t *testing.T) {
	for range 10 {
		path := filepath.Join(t.TempDir(), "state")
		var wg sync.WaitGroup
		for range 8 {
			wg.Go(func() {
				_, err := Open(path)
				assert.NoError(t, err)
			})
		}
		wg.Wait()
	}
}

func TestAnyIDHasAReportOfItsOwn(t *testing.T) {
	long := strings.Repeat("é", 500)
	ids := []string{
		"certify-node-01-20261225T020000Z", "", ".", "..", "../format", "/a", "a/b", "a%2Fb", "a b", "a+b",
		"a\x00\n", "\xff", "-rf", "a~b", "a.json", tempPrefix, long + "1", long + "2", fileName(long + "1"),
	}
	d := open(t)
	for _, id := range ids {
		_, err := d.LoadReport(id)
		require.ErrorIs(t, err, fs.ErrNotExist, "%q", id)
		require.NoError(t, d.SaveReport(id, []byte("old")))
		require.NoError(t, d.SaveReport(id, []byte("of "+id)))
	}
	for _, id := range ids {
		data, err := d.LoadReport(id)
		require.NoError(t, err)
		assert.Equal(t, "of "+id, string(data))
	}
	for path, content := range contents(t, filepath.Dir(d.Path())) {
		if content[0] != 'd' && path != d.join(markerFile) {
			assert.Equal(t, d.join(reportsDir), filepath.Dir(path))
			assert.Equal(t, "-rw-------", content[:10])
		}
	}
	assert.FileExists(t, d.join(reportsDir, ids[0]+".json"))

	require.NoError(t, os.WriteFile(d.join(reportsDir, "my notes.json"), nil, 0o600))
	listed, err := d.ReportIDs()
	require.NoError(t, err)
	assert.ElementsMatch(t, ids, listed)
}

func TestReportOfAnotherEndingIsKeptBeside(t *testing.T) {
	d := open(t)
	first, second := []byte(`{"finished_at": "2026-12-25T02:00:00Z"}`), []byte(`{"finished_at": "2026-12-26T02:00:00Z"}`)
	for _, report := range [][]byte{first, first, second} {
		require.NoError(t, d.SaveReport("tonight", report))
	}
	ids, err := d.ReportIDs()
	require.NoError(t, err)
	require.Equal(t, []string{"tonight", "tonight@20261225T020000.000Z"}, ids)
	for i, want := range [][]byte{second, first} {
		got, err := d.LoadReport(ids[i])
		require.NoError(t, err)
		require.Equal(t, want, got)
	}
}

func TestAResultIsOwedUntilDelivered(t *testing.T) {
	d := open(t)
	require.NoError(t, d.Owe("run/node-01", "first"))
	require.NoError(t, d.Owe("run/node-02", "second"))
	require.NoError(t, d.Delivered("run/node-01"))
	require.NoError(t, d.Delivered("run/node-01"))

	d, err := Open(d.Path())
	require.NoError(t, err)
	_, ok, err := d.Owed("run/node-01")
	require.NoError(t, err)
	assert.False(t, ok)
	id, ok, err := d.Owed("run/node-02")
	require.NoError(t, err)
	assert.True(t, ok)
	assert.Equal(t, "second", id)
}

func TestPresentUntilTheLastOneLeaves(t *testing.T) {
	d := open(t)
	first, err := d.Announce("worker")
	require.NoError(t, err)
	second, err := d.Announce("worker")
	require.NoError(t, err)
	first()
	first()
	assert.True(t, d.Present("worker"))
	assert.False(t, d.Present("other"))
	second()
	assert.False(t, d.Present("worker"))
	assert.NoFileExists(t, d.join(locksDir, "worker"))
}

func TestProbingDisturbsNobody(t *testing.T) {
	d := open(t)
	require.NoError(t, os.WriteFile(d.join(locksDir, "dead"), nil, 0o600))
	done := make(chan struct{})
	var wg sync.WaitGroup
	defer wg.Wait()
	defer close(done)
	for range 3 {
		wg.Go(func() {
			for {
				select {
				case <-done:
					return
				default:
					d.Present("x")
					assert.False(t, d.Present("dead"))
					runtime.Gosched()
				}
			}
		})
	}
	for range 30 {
		require.NoError(t, os.WriteFile(d.join(locksDir, "x"), nil, 0o600))
		release, ok, err := d.TryLock("x")
		require.NoError(t, err)
		require.True(t, ok)
		release()
		release, err = d.Announce("x")
		require.NoError(t, err)
		release()
	}
}

func TestLocksDieWithTheirProcess(t *testing.T) {
	d := open(t)
	holder := exec.Command(os.Args[0])
	holder.Env = append(os.Environ(), holderEnv+"="+d.Path())
	stdin, err := holder.StdinPipe()
	require.NoError(t, err)
	defer stdin.Close()
	stdout, err := holder.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, holder.Start())
	require.True(t, bufio.NewScanner(stdout).Scan())

	_, ok, err := d.TryLock("run")
	require.NoError(t, err)
	assert.False(t, ok)
	assert.True(t, d.Present("worker"))
	server, up := d.Server()
	assert.True(t, up)
	assert.Equal(t, holder.Process.Pid, server.PID)

	require.NoError(t, holder.Process.Kill())
	_ = holder.Wait()

	release, ok, err := d.TryLock("run")
	require.NoError(t, err)
	assert.True(t, ok)
	release()
	assert.False(t, d.Present("worker"))
	_, up = d.Server()
	assert.False(t, up)
}
