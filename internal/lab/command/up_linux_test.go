package command

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/rejoin/rejoin/internal/lab"
	"github.com/rejoin/rejoin/internal/lab/child"
)

const actAsLab = "REJOIN_LAB_TEST_MAIN"

// TestMain lets the test binary stand in for rejoin-lab.
func TestMain(m *testing.M) {
	if os.Getenv(actAsLab) != "" {
		os.Exit(Main(os.Args[1:], os.Stdout, os.Stderr))
	}
	os.Exit(m.Run())
}

// startUp runs `rejoin-lab up` and returns once it has printed a line.
func startUp(t *testing.T, dir string, args ...string) (process *child.Process, pid int, line string) {
	if testing.Short() {
		t.Skip("needs a control plane")
	}
	out, in, err := os.Pipe()
	require.NoError(t, err)
	t.Cleanup(func() { out.Close() })
	var stderr strings.Builder
	cmd := exec.Command(os.Args[0], append([]string{"up", "--dir", dir}, args...)...)
	cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), actAsLab+"=1"), in, &stderr
	process, err = child.Start(cmd)
	require.NoError(t, err)
	t.Cleanup(process.Kill)
	in.Close()
	if line, err = bufio.NewReader(out).ReadString('\n'); err != nil {
		t.Fatalf("exit %d: %s", process.ExitCode(), &stderr)
	}
	return process, cmd.Process.Pid, line
}

// status returns a live process's parent. A zombie is not alive.
func status(statFile string) (parent int, alive bool) {
	stat, err := os.ReadFile(statFile)
	if err != nil {
		return 0, false
	}
	var state string
	_, err = fmt.Sscan(string(stat[strings.LastIndexByte(string(stat), ')')+1:]), &state, &parent)
	return parent, err == nil && state != "Z"
}

func TestKilledLabLeavesNoProcess(t *testing.T) {
	dir := t.TempDir()
	process, pid, line := startUp(t, dir, "--racks", "2", "--trays", "2")
	assert.Contains(t, line, "4 nodes, scenario healthy")
	inventory, err := os.ReadFile(filepath.Join(dir, "inventory.csv"))
	require.NoError(t, err)
	assert.Regexp(t, `^node,bmc,rack,fingerprint\ngb200-r1-01,https://127.0.0.1:\d+,r1,\w{64}\n(.*\n){2}gb200-r2-02,.*\n$`, string(inventory))

	var second strings.Builder
	assert.Equal(t, exitFailure, Main([]string{"up", "--dir", dir}, &second, &second))
	assert.Contains(t, second.String(), "already running")

	all, err := filepath.Glob("/proc/[0-9]*/stat")
	require.NoError(t, err)
	var children []string
	for _, file := range all {
		if parent, alive := status(file); alive && parent == pid {
			children = append(children, file)
		}
	}
	require.Len(t, children, 3, "API server, controller manager and scheduler")

	process.Kill()
	for _, file := range children {
		assert.Eventually(t, func() bool { _, alive := status(file); return !alive }, time.Minute, 20*time.Millisecond, file)
	}
}

func TestCommandSeesTheFilesAndSetsTheExitCode(t *testing.T) {
	dir := t.TempDir()
	process, _, line := startUp(t, dir, "--inert", "2", "--", "sh", "-c", `cd "$0" && echo $(ls kubeconfig bmc-password) $(grep settle rejoin.yaml); exit 7`, dir)
	assert.Equal(t, "bmc-password kubeconfig settle: 3s\n", line)
	assert.Equal(t, 7, process.ExitCode())
}

func TestRepairReachesARunningLab(t *testing.T) {
	dir := t.TempDir()
	repair := func(nodes ...string) (int, string) {
		var output strings.Builder
		return Main(append([]string{"repair", "--dir", dir}, nodes...), &output, &output), output.String()
	}
	refused := func(complaint string, nodes ...string) {
		t.Helper()
		code, output := repair(nodes...)
		assert.Equal(t, exitFailure, code)
		assert.Contains(t, output, complaint)
	}
	refused("no lab is ready")
	process, _, _ := startUp(t, dir, "--trays", "2", "--quick", "--scenario", "no-label-before")
	config, err := clientcmd.BuildConfigFromFlags("", filepath.Join(dir, lab.KubeconfigFile))
	require.NoError(t, err)
	clique := func() string {
		node, err := kubernetes.NewForConfigOrDie(config).CoreV1().Nodes().Get(t.Context(), firstTray, metav1.GetOptions{})
		require.NoError(t, err)
		return node.Labels[lab.LabelClique]
	}
	require.Empty(t, clique())

	code, output := repair()
	assert.Zero(t, code)
	assert.Equal(t, "gb200-r1-01 is repaired\n", output)
	assert.NotEmpty(t, clique())

	refused(`no tray "gb200-r1-03"`, "gb200-r1-03")
	process.Kill()
	refused("no lab is ready")
}
