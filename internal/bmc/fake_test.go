package bmc

import (
	"crypto/tls"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"log"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rejoin/rejoin/internal/config"
	"github.com/rejoin/rejoin/internal/inventory"
)

const (
	password  = "hunter2-right"
	trayUUID  = "501f2928-84ea-8579-cf52-dc2dbd2e4656"
	otherUUID = "1e90aa6e-6d05-9589-2253-ce7672d02d26"

	systemsPath = "/redfish/v1/Systems"
	hostPath    = systemsPath + "/System_0"
	boardPath   = systemsPath + "/HGX_Baseboard_0"
	infoPath    = hostPath + "/ResetActionInfo"
	resetPath   = hostPath + "/Actions/ComputerSystem.Reset"
)

// resources are a BMC's JSON bodies, by path with no trailing slash.
type resources map[string]string

// tray has the shape of a GB200 compute tray, with its baseboard listed first.
func tray() resources {
	return resources{
		"/redfish/v1": `{"Systems": {"@odata.id": "` + systemsPath + `"}}`,
		systemsPath:   `{"Members": [{"@odata.id": "` + boardPath + `"}, {"@odata.id": "` + hostPath + `"}]}`,
		boardPath:     `{"SerialNumber": "BOARD-1", "PowerState": "On"}`,
		hostPath: `{"@odata.etag": "\"1\"", "UUID": "` + trayUUID + `", "SerialNumber": "SN-1  ", "SKU": "MODEL-1", "PowerState": "On",
			"Actions": {"#ComputerSystem.Reset": {"target": "` + resetPath + `", "@Redfish.ActionInfo": "` + infoPath + `"}}}`,
		infoPath: `{"Parameters": [{"Name": "Other", "AllowableValues": ["x"]},
			{"Name": "ResetType", "AllowableValues": ["ForceRestart", "GracefulRestart"]}]}`,
	}
}

// with replaces one property of one resource.
func (r resources) with(path, property string, value any) resources {
	var body map[string]any
	if err := json.Unmarshal([]byte(r[path]), &body); err != nil {
		panic(err)
	}
	body[property] = value
	text, _ := json.Marshal(body)
	r[path] = string(text)
	return r
}

func (r resources) withAction(action map[string]any) resources {
	return r.with(hostPath, "Actions", map[string]any{"#ComputerSystem.Reset": action})
}

// capture loads the replies of a real BMC.
func capture(t *testing.T, set string) resources {
	const captures = "../../../shared/redfish"
	if _, err := os.Stat(captures); err != nil {
		t.Skipf("the Redfish captures are not at %s", captures)
	}
	r, files := resources{}, os.DirFS(filepath.Join(captures, set))
	require.NoError(t, fs.WalkDir(files, "redfish", func(name string, _ fs.DirEntry, err error) error {
		if err == nil && path.Base(name) == "index.json" {
			var body []byte
			body, err = fs.ReadFile(files, name)
			r["/"+path.Dir(name)] = string(body)
		}
		return err
	}))
	return r
}

// A fake is a BMC on loopback that counts what it is sent.
type fake struct {
	*httptest.Server
	resources resources

	mu       sync.Mutex
	handlers map[string]http.HandlerFunc // in place of a resource, by path
	posts    []post
	refusals int  // failed logins
	flaky    int  // good logins yet to be refused
	guarded  bool // even the service root needs a login
}

type post struct {
	path, body, protocol string
	header               http.Header
}

func serve(t *testing.T, r resources) *fake { return serveTLS(t, r, nil) }

func serveTLS(t *testing.T, r resources, settings *tls.Config) *fake {
	f := &fake{resources: r, handlers: map[string]http.HandlerFunc{}}
	f.Server = httptest.NewUnstartedServer(f)
	f.TLS, f.EnableHTTP2, f.Config.ErrorLog = settings, settings == nil, log.New(io.Discard, "", 0)
	if settings == nil {
		f.TLS = &tls.Config{NextProtos: []string{"h2", "http/1.1"}}
	}
	f.StartTLS()
	t.Cleanup(f.Close)
	return f
}

func (f *fake) ServeHTTP(w http.ResponseWriter, r *http.Request) { f.route(r)(w, r) }

func (f *fake) route(r *http.Request) http.HandlerFunc {
	body, _ := io.ReadAll(r.Body)
	f.mu.Lock()
	defer f.mu.Unlock()
	path := strings.TrimSuffix(r.URL.RequestURI(), "/")
	if r.Method != http.MethodGet {
		f.posts = append(f.posts, post{path, string(body), r.Proto, r.Header})
	}
	if user, given, sent := r.BasicAuth(); path != "/redfish/v1" || f.guarded {
		if !sent {
			return answer(401, "")
		}
		if user != "admin" || given != password || f.flaky > 0 {
			f.refusals, f.flaky = f.refusals+1, f.flaky-1
			return answer(401, fmt.Sprintf(`{"error": {"code": "Base.1.0.Denied", "message": "%s is wrong"}}`, given))
		}
	}
	switch {
	case f.handlers[path] != nil:
		return f.handlers[path]
	case r.Method == http.MethodPost:
		return answer(204, "")
	case f.resources[path] != "":
		return answer(200, f.resources[path])
	}
	return answer(404, "")
}

func (f *fake) change(edit func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	edit()
}

func (f *fake) on(path string, h http.HandlerFunc) *fake {
	f.change(func() { f.handlers[path] = h })
	return f
}

func (f *fake) refuseNext(logins int) { f.change(func() { f.flaky = logins }) }

func (f *fake) received() (posts []post) {
	f.change(func() { posts = slices.Clone(f.posts) })
	return posts
}

func (f *fake) failedLogins() (n int) {
	f.change(func() { n = f.refusals })
	return n
}

// machine is a Node with the tray's UUID, whose inventory row pins f.
func (f *fake) machine() Machine {
	address, _ := url.Parse(f.URL)
	entry := inventory.Entry{Node: "n1", BMC: address, Fingerprint: fingerprint(f.Certificate()), Line: 2}
	return Machine{Entry: entry, Node: "n1", SystemUUID: trayUUID}
}

func answer(status int, body string, header ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		for pair := range slices.Chunk(header, 2) {
			w.Header().Set(pair[0], pair[1])
		}
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

func allClear() error { return nil }

// hang never ends its reply. A client that is just giving up might still read that end.
func hang(w http.ResponseWriter, r *http.Request) {
	<-r.Context().Done()
	hangUp(w, r)
}

func hangUp(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }

// A rig is a driver whose clock moves only when it waits or is told to.
type rig struct {
	*Driver
	t       *testing.T
	mu      sync.Mutex
	elapsed time.Duration
}

func newRig(t *testing.T, edits ...func(*config.Config)) *rig {
	cfg := &config.Config{RebootCommandTimeout: time.Minute, BMC: config.BMC{
		Username: "admin", PasswordFile: filepath.Join(t.TempDir(), "password"), ResetType: "ForceRestart", Timeout: time.Minute,
	}}
	for _, edit := range edits {
		edit(cfg)
	}
	d, err := New(cfg)
	require.NoError(t, err)
	r, start := &rig{Driver: d, t: t}, time.Now()
	r.savePassword(password + "\r\n")
	d.logins.now = func() time.Time { return start.Add(r.advance(0)) }
	d.logins.after = func(wait time.Duration) <-chan time.Time {
		r.advance(wait)
		return time.After(0)
	}
	return r
}

func (r *rig) advance(d time.Duration) (elapsed time.Duration) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.elapsed += d
	return r.elapsed
}

func (r *rig) savePassword(text string) {
	require.NoError(r.t, os.WriteFile(r.cfg.BMC.PasswordFile, []byte(text), 0o600))
}

func (r *rig) identify(m Machine) *System {
	r.t.Helper()
	system, err := r.Identify(r.t.Context(), m)
	require.NoError(r.t, err)
	return system
}

func (r *rig) reboot(m Machine) Reply {
	r.t.Helper()
	reply := r.Reset(r.t.Context(), r.identify(m), allClear)
	require.NotContains(r.t, reply.Detail, "hunter2")
	return reply
}

// refuse expects Identify to fail with an error that has a fix and no password.
func (r *rig) refuse(m Machine, kind Kind, message string) Error {
	r.t.Helper()
	system, err := r.Identify(r.t.Context(), m)
	var failure *Error
	require.ErrorAs(r.t, err, &failure)
	require.Nil(r.t, system)
	require.Equal(r.t, kind, failure.Kind, failure.Message)
	require.Contains(r.t, failure.Message, message)
	require.NotEmpty(r.t, failure.Fix)
	require.NotContains(r.t, failure.Message+failure.Fix, "hunter2")
	return *failure
}
