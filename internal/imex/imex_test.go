package imex

import (
	"context"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/kube"
)

const (
	byName = `{"nodes": {
		"7": {"status": "READY", "host": "compute-domain-daemon-7555db58d7-0007", "hostName": "192.0.2.10", "version": "570.172", "changed": true,
			"connections": {"1": {"host": "compute-domain-daemon-7555db58d7-0001", "status": "RECOVERING"}, "7": {"status": "CONNECTED"}}},
		"2": {"status": "UNAVAILABLE", "host": "compute-domain-daemon-7555db58d7-0002", "hostName": "N/A", "version": ""}},
		"timestamp": "9/4/2026 00:37:39.905", "status": "DEGRADED"}`
	byAddress = `{"nodes": {"0": {"status": "READY", "host": "192.0.2.11", "connections": {"1": {"host": "2001:DB8:0::1", "status": "CONNECTED"}}}}}`

	fabric = "GPU-a, 580.95.05, Completed, Success, 0a-b, 7\nGPU-b, 580.95.05, In Progress, N/A, N/A, N/A\n"
	nvlink = "GPU 0: NVIDIA GB200 (UUID: GPU-a)\n\t Link 0: 53.125 GB/s\n\t Link 1: <inactive>\n\t Link 2: 50 GB/s\n" +
		"GPU 1: NVIDIA GB200 (UUID: GPU-b)\nNVML: Unable to retrieve NVLink information as all links are inActive\n"
)

func TestRowIsFoundByIndexOrByAddress(t *testing.T) {
	table, err := parseLinks([]byte(byName))
	require.NoError(t, err)
	row, found := table.RowOf(kube.Entry{Index: new(int64(7)), IP: "192.0.2.99"})
	require.True(t, found)
	link, _ := row.LinkTo(kube.Entry{Index: new(int64(1))})
	assert.Equal(t, []string{"READY", "570.172", "RECOVERING"}, []string{row.Status, row.Version, link.Status})
	_, found = table.RowOf(kube.Entry{IP: "192.0.2.10"})
	assert.False(t, found, "an entry with no index")

	table, err = parseLinks([]byte(byAddress))
	require.NoError(t, err)
	_, found = table.RowOf(kube.Entry{Index: new(int64(0)), IP: "192.0.2.10"})
	assert.False(t, found, "where addresses are listed, an index means nothing")
	row, _ = table.RowOf(kube.Entry{Index: new(int64(5)), IP: "192.0.2.11"})
	link, _ = row.LinkTo(kube.Entry{IP: "2001:db8::1"})
	assert.Equal(t, api.LinkConnected, link.Status)
}

func TestWhatIsNoTableIsQuoted(t *testing.T) {
	for _, output := range []string{"", "null", "{}", `{"nodes": []}`, `{"nodes": {"one": {}}}`, byName[:200], "warning\n" + byName, "\x1b[2J" + strings.Repeat("x", 1e6)} {
		_, err := parseLinks([]byte(output))
		require.ErrorContains(t, err, "printed no table")
		assert.Less(t, len(err.Error()), 300)
		assert.NotContains(t, err.Error(), "\x1b")
	}
}

func TestOldPathIsTriedOnlyAfterAnExit(t *testing.T) {
	ask := func(first error) (asked []string, err error) {
		_, err = Exec(func(_ context.Context, argv ...string) ([]byte, error) {
			if asked = append(asked, strings.Join(argv, " ")); len(asked) == 1 {
				return nil, first
			}
			return []byte(byAddress), nil
		}).Links(t.Context())
		return asked, err
	}
	asked, err := ask(Exit{Code: 255})
	require.NoError(t, err)
	assert.Equal(t, []string{"nvidia-imex-ctl -c /imexd/imexd.cfg -N -j -H", "nvidia-imex-ctl -c /etc/nvidia-imex/config.cfg -N -j -H"}, asked)
	asked, err = ask(errors.New("refused"))
	assert.EqualError(t, err, "nvidia-imex-ctl: refused")
	assert.Len(t, asked, 1)
}

func TestCommandThatHangsIsGivenUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began, hangs := time.Now(), Exec(func(ctx context.Context, _ ...string) ([]byte, error) {
			<-ctx.Done()
			return nil, ctx.Err()
		})
		assert.Equal(t, api.GPUs{Unread: "nvidia-smi did not answer within 5s"}, hangs.GPUs(t.Context()))
		assert.Equal(t, timeout, time.Since(began))
	})
}

func gpusFrom(fabric, nvlink string) api.GPUs {
	return Exec(func(_ context.Context, argv ...string) ([]byte, error) {
		if argv[1] == "nvlink" {
			return []byte(nvlink), nil
		}
		return []byte(fabric), nil
	}).GPUs(context.Background())
}

func TestGPUs(t *testing.T) {
	assert.Equal(t, api.GPUs{GPUs: []api.GPU{
		{UUID: "GPU-a", FabricState: "Completed", FabricStatus: "Success", Clique: "0a-b.7", LinksUp: new(2), LinksDown: []int{1}},
		{UUID: "GPU-b", FabricState: "In Progress", FabricStatus: "N/A", LinksUp: new(0)},
	}}, gpusFrom(fabric, nvlink))
	assert.Equal(t, api.GPUs{Unread: `nvidia-smi printed "No devices were found"`}, gpusFrom(fabric+"No devices were found", nvlink))

	odd := gpusFrom(fabric, nvlink+"Link 3: sleeping")
	assert.Equal(t, `nvidia-smi printed "Link 3: sleeping"`, odd.Unread)
	assert.Nil(t, odd.GPUs[0].LinksUp, "a short count would read as a link down")
}

// A link is proved only by that word, spelt out in the output or escaped there.
func FuzzLinks(f *testing.F) {
	f.Add([]byte(byName))
	f.Add([]byte(byAddress))
	f.Fuzz(func(t *testing.T, output []byte) {
		table, err := parseLinks(output)
		if err != nil {
			require.Less(t, len(err.Error()), 2000)
			require.NotContains(t, err.Error(), "\n")
			return
		}
		require.NotEmpty(t, table)
		for _, row := range table {
			for _, link := range row.Links {
				require.True(t, link.Status != api.LinkConnected || strings.Contains(string(output), `"CONNECTED"`) || strings.Contains(string(output), `\u`))
			}
		}
	})
}

func FuzzGPUs(f *testing.F) {
	f.Add(fabric, nvlink)
	f.Add(fabric, nvlink+"Link 1: <inactive>\nLink 1: <inactive>\n")
	f.Fuzz(func(t *testing.T, fabric, nvlink string) {
		got := gpusFrom(fabric, nvlink)
		require.True(t, len(got.GPUs) > 0 || got.Unread != "", "it says nothing at all")
		require.LessOrEqual(t, len(got.GPUs), mostGPUs)
		require.Less(t, len(got.Unread), 2000)
		for _, gpu := range got.GPUs {
			require.True(t, gpu.LinksUp == nil || got.Unread == "", "links are counted from output that is not understood")
			require.True(t, gpu.LinksUp == nil || *gpu.LinksUp+len(gpu.LinksDown) <= 100, "more links than numbers for them")
			seen := map[int]bool{}
			for _, link := range gpu.LinksDown {
				require.False(t, seen[link], "a link is counted twice")
				seen[link] = true
			}
		}
	})
}
