//go:build !slim

package embedded

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	health "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"
)

const (
	// visitEnv makes the test binary a client of that address.
	visitEnv = "EMBEDDED_TEST_VISIT"
	// hostEnv makes it start a server, and stop it.
	hostEnv = "EMBEDDED_TEST_HOST"

	// These users need not exist.
	stranger, colleague = 54321, 54322
)

func TestMain(m *testing.M) {
	if address := os.Getenv(visitEnv); address != "" {
		_ = json.NewEncoder(os.Stdout).Encode(visit(address))
		return
	}
	if os.Getenv(hostEnv) != "" {
		hostBriefly()
		return
	}
	os.Exit(m.Run())
}

func hostBriefly() {
	dir, err := os.MkdirTemp("", "embedded")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(dir)
	s, err := Start(context.Background(), Options{Database: filepath.Join(dir, "temporal.db")})
	if err != nil {
		panic(err)
	}
	s.Stop()
}

// answers are what a port says to a gRPC call, a gRPC stream and a browser.
type answers struct {
	Call, Stream codes.Code
	Message      string
	Status       int
	Page         string
}

func visit(address string) (got answers) {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	conn, err := grpc.NewClient("passthrough:///"+address, grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy())
	if err != nil {
		panic(err)
	}
	defer conn.Close()
	_, err = health.NewHealthClient(conn).Check(ctx, new(health.HealthCheckRequest))
	got.Call, got.Message = status.Code(err), status.Convert(err).Message()
	stream, err := health.NewHealthClient(conn).Watch(ctx, new(health.HealthCheckRequest))
	if err == nil {
		_, err = stream.Recv()
	}
	got.Stream = status.Code(err)

	// The UI answers this from the frontend, over a connection of its own.
	browser := http.Client{Timeout: patience}
	if response, err := browser.Get("http://" + address + "/api/v1/namespaces/default/workflows/certify-me"); err == nil {
		defer response.Body.Close()
		page, _ := io.ReadAll(response.Body)
		got.Status, got.Page = response.StatusCode, string(page)
	}
	return got
}

func requireRoot(t *testing.T) {
	t.Helper()
	if os.Geteuid() != 0 {
		t.Skip("only root can run a process as another user")
	}
}

// runAs runs the test binary with one variable, and returns what it prints.
func runAs(t *testing.T, uid uint32, variable string) []byte {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "/proc/self/exe") // its folder is root's alone
	cmd.Dir, cmd.Env, cmd.Stderr = "/", []string{variable}, t.Output()
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: uid, Gid: uid}}
	printed, err := cmd.Output()
	require.NoError(t, err)
	return printed
}

func visitAs(t *testing.T, uid uint32, address string) (got answers) {
	t.Helper()
	require.NoError(t, json.Unmarshal(runAs(t, uid, visitEnv+"="+address), &got))
	return got
}

// ownListeners returns the address of every TCP socket that this process listens on.
func ownListeners(t *testing.T) (addresses []string) {
	t.Helper()
	fds, err := filepath.Glob("/proc/self/fd/*")
	require.NoError(t, err)
	own := map[string]bool{}
	for _, fd := range fds {
		target, _ := os.Readlink(fd)
		own[target] = true
	}
	const listen tcpState = "0A"
	for _, table := range []string{"tcp", "tcp6"} {
		rows, _ := os.ReadFile("/proc/self/net/" + table)
		for row := range strings.Lines(string(rows)) {
			if s, ok := parseSocket(row); ok && s.state == listen && own[fmt.Sprintf("socket:[%d]", s.inode)] {
				require.True(t, s.local.Addr().IsLoopback(), "%s is open to other hosts", s.local)
				addresses = append(addresses, s.local.String())
			}
		}
	}
	return addresses
}

func TestEveryPortServesOnlyWhoIsAllowed(t *testing.T) {
	requireRoot(t)
	s, c := start(t, Options{Database: newPath(t), UIListen: anyPort, AllowUsers: func() []int { return []int{colleague} }})
	startWorkflow(t, c, "certify-me")
	ui, addresses := strings.TrimPrefix(s.UI(), "http://"), ownListeners(t)
	require.Subset(t, addresses, []string{s.Address(), ui})
	require.Greater(t, len(addresses), 2, "the internal ports are found too")

	const advice = "this Temporal server can reboot nodes, so rejoin does not serve the user 54321; ask the user root, who started it, to add 54321 to temporal.allow_users and to start it again"
	for _, address := range addresses {
		assert.Equal(t, answers{codes.PermissionDenied, codes.PermissionDenied, advice, http.StatusForbidden, advice + "\n"}, visitAs(t, stranger, address), address)

		if got := visitAs(t, colleague, address); address == ui {
			assert.Equal(t, http.StatusOK, got.Status)
			assert.Contains(t, got.Page, "Example")
		} else {
			assert.Equal(t, answers{}, got, address)
		}
	}

	s.Stop()
	assert.Empty(t, ownListeners(t))
}

// serveGuarded answers 200 to whoever gets in.
func serveGuarded(t *testing.T, a access) (address string) {
	t.Helper()
	l := listen(t, anyPort)
	server := &http.Server{Handler: http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})}
	go func() { _ = server.Serve(guarded{l, a}) }()
	t.Cleanup(func() { _ = server.Close() })
	return l.Addr().String()
}

func TestRootAndTheStarterNeedNoListing(t *testing.T) {
	requireRoot(t)
	address := serveGuarded(t, access{kernel: thisKernel, starter: colleague})
	assert.Equal(t, http.StatusOK, visitAs(t, 0, address).Status)
	assert.Equal(t, http.StatusOK, visitAs(t, colleague, address).Status)
	assert.Equal(t, http.StatusForbidden, visitAs(t, stranger, address).Status)
}

func TestAUserWithNoNameCanStartTheServer(t *testing.T) {
	requireRoot(t)
	runAs(t, colleague, hostEnv+"=1")
}

func TestAPeerWhoCannotBeToldIsRefused(t *testing.T) {
	blind := access{kernel: kernel{fstest.MapFS{}}, starter: os.Geteuid()}
	got := visit(serveGuarded(t, blind))
	assert.Equal(t, codes.Unavailable, got.Call)
	assert.Equal(t, http.StatusForbidden, got.Status)
	assert.Contains(t, got.Page, "cannot tell who you are: /proc cannot be read")

	var p ports
	defer p.close()
	err := p.open(Options{Listen: anyPort}, blind)
	require.ErrorAs(t, err, new(*SetupError))
	assert.ErrorContains(t, err, "--temporal-address")
}

func listen(t *testing.T, address string) net.Listener {
	t.Helper()
	l, err := net.Listen("tcp", address)
	require.NoError(t, err)
	t.Cleanup(func() { _ = l.Close() })
	return l
}
