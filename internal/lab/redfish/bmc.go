// Package redfish simulates the BMC of a GB200 compute tray, and the two other
// kinds of BMC in a rack that an inventory may point at by mistake. Each serves
// HTTPS on loopback with its own self-signed certificate, and counts every
// reset request and failed login. A tray's also offers evidence: boot progress,
// logs, firmware, position and NVLink ports, with any of the [Quirks].
package redfish

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/hex"
	"encoding/json"
	"io"
	"log"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"
)

// Username is the account that every BMC has.
const Username = "admin"

// Kind is the machine that a BMC manages.
type Kind int

// The kinds of machine.
const (
	ComputeTray Kind = iota
	SwitchTray       // the compute tray's reset URL, and no system UUID
	DPU
)

// Reply is how a BMC answers a reset request.
type Reply int

// The replies. The machine is reset after all but Reject and TaskFails.
const (
	Accept        Reply = iota // 200
	Drop                       // the connection closes
	Hang                       // nothing, until the client gives up
	ServerError                // 500
	Reject                     // 400
	TaskCompletes              // 202, with a task that ends well
	TaskFails                  // 202, with a task that ends in Exception
)

// Machine describes what is behind a BMC.
type Machine struct {
	Kind     Kind
	UUID     string
	Serial   string
	Rack     string
	Index    int // among its rack's compute trays, from 0
	Password string
	Reset    func(resetType string) // may be nil
}

// Counts are what a BMC has received.
type Counts struct {
	Resets       int // authenticated reset requests, valid or not
	Reads        int // authenticated reads
	FailedLogins int
	Evidence     int // reads, answered or not, of a path that [IsEvidence]
	Overlaps     int // requests that came while a client waited for another
	Strays       int // requests that are neither a GET nor a reset
}

// BMC is one running Redfish service.
type BMC struct {
	URL         string
	Fingerprint string // SHA-256 of the certificate, in hex

	server *http.Server
	closed context.Context
	close  func()

	mu          sync.Mutex
	machine     Machine
	power       string
	reply       Reply
	refuse      int
	busy        int
	counts      Counts
	onReset     func()
	onRead      func(path string)
	onHandshake func()
	delays      Delays
	changed     chan struct{} // closed when delays change
	tasks       []task
	quirks      Quirks
	cycles      []cycle // newest first
	logs        [2]eventLog
	underWay    []*http.Request
}

// Start serves a BMC on a free loopback port.
func Start(machine Machine) (*BMC, error) {
	cert, err := selfSigned()
	if err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	sum := sha256.Sum256(cert.Certificate[0])
	b := &BMC{URL: "https://" + listener.Addr().String(), Fingerprint: hex.EncodeToString(sum[:]), machine: machine, power: "On", changed: make(chan struct{})}
	b.cycles = []cycle{firstCycle}
	b.closed, b.close = context.WithCancel(context.Background())
	b.server = &http.Server{Handler: http.HandlerFunc(b.serve), ErrorLog: log.New(io.Discard, "", 0)}
	secure := tls.NewListener(listener, &tls.Config{GetCertificate: func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
		b.handshake(hello.Context())
		return &cert, nil
	}})
	go func() { _ = b.server.Serve(secure) }() // Ends with Close.
	return b, nil
}

// selfSigned is like OpenBMC's own certificate: named testhost, with no address in it.
func selfSigned() (tls.Certificate, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return tls.Certificate{}, err
	}
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "testhost"}, DNSNames: []string{"testhost"},
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().AddDate(10, 0, 0),
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key}, err
}

// Close makes the BMC unreachable for good. Its counts stay readable.
func (b *BMC) Close() {
	b.close()
	_ = b.server.Close()
}

// Counts returns what the BMC has received so far.
func (b *BMC) Counts() (counts Counts) {
	b.locked(func() { counts = b.counts })
	return counts
}

// SetReply chooses the answer to later reset requests.
func (b *BMC) SetReply(reply Reply) { b.locked(func() { b.reply = reply }) }

// SetPassword changes the password that the BMC accepts.
func (b *BMC) SetPassword(password string) { b.locked(func() { b.machine.Password = password }) }

// SetPowerState changes the PowerState that the BMC reports, and nothing else.
func (b *BMC) SetPowerState(state string) { b.locked(func() { b.power = state }) }

// RefuseLogins answers the next n logins with 401 whatever the password, as GB200 BMCs sometimes do.
func (b *BMC) RefuseLogins(n int) { b.locked(func() { b.refuse = n }) }

// PutOffReads answers the next n reads with 503, and asks for a second's patience.
func (b *BMC) PutOffReads(n int) { b.locked(func() { b.busy = n }) }

// OnReset has f called the instant a reset request is counted. The machine is
// reset, and the request answered, after f returns.
func (b *BMC) OnReset(f func()) { b.locked(func() { b.onReset = f }) }

// OnRead has f called on each authenticated read, before it is answered.
func (b *BMC) OnRead(f func(path string)) { b.locked(func() { b.onRead = f }) }

func (b *BMC) locked(f func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	f()
}

// admit counts a request, which is under way until done is called or its client goes.
func (b *BMC) admit(r *http.Request) (done func()) {
	b.locked(func() {
		if slices.ContainsFunc(b.underWay, func(other *http.Request) bool { return other.Context().Err() == nil }) {
			b.counts.Overlaps++
		}
		if r.Method == http.MethodGet && IsEvidence(r.URL.Path) {
			b.counts.Evidence++
		} else if r.Method != http.MethodGet && r.URL.Path != b.machine.resetTarget() {
			b.counts.Strays++
		}
		b.underWay = append(b.underWay, r)
	})
	return func() {
		b.locked(func() {
			b.underWay = slices.DeleteFunc(b.underWay, func(other *http.Request) bool { return other == r })
		})
	}
}

func (b *BMC) serve(w http.ResponseWriter, r *http.Request) {
	defer b.admit(r)()
	if r.Method == http.MethodGet {
		b.dawdle(r.Context(), func(d Delays) time.Duration { return d.Read })
	}
	now, path := b.testimony(), strings.TrimSuffix(r.URL.Path, "/")
	machine, resource := now.Machine, now.shape(now.tree(path), path, r.URL.Query())
	switch {
	case r.Method == http.MethodGet && b.putsOff():
		w.Header().Set("Retry-After", "1")
		writeError(w, http.StatusServiceUnavailable, "ServiceTemporarilyUnavailable")
	case path == root && r.Method == http.MethodGet: // Redfish leaves the service root open.
		writeJSON(w, http.StatusOK, resource)
	case !b.login(r):
		writeError(w, http.StatusUnauthorized, "ResourceAtUriUnauthorized")
	case path == machine.resetTarget() && r.Method == http.MethodPost:
		b.reset(w, r, machine)
	case r.Method != http.MethodGet:
		writeError(w, http.StatusMethodNotAllowed, "OperationNotAllowed")
	case strings.HasPrefix(path, taskService):
		b.read(path)
		b.serveTask(w, path)
	case b.obstructs(w, r, now.Quirks):
	case resource == nil:
		writeError(w, http.StatusNotFound, "ResourceNotFound")
	default:
		b.read(path)
		writeJSON(w, http.StatusOK, resource)
	}
}

func (b *BMC) putsOff() (busy bool) {
	b.locked(func() { busy, b.busy = b.busy > 0, max(0, b.busy-1) })
	return busy
}

func (b *BMC) login(r *http.Request) bool {
	user, password, given := r.BasicAuth()
	b.mu.Lock()
	defer b.mu.Unlock()
	if !given {
		return false
	}
	if b.refuse > 0 || user != Username || password != b.machine.Password {
		b.refuse = max(0, b.refuse-1)
		b.counts.FailedLogins++
		return false
	}
	return true
}

func (b *BMC) read(path string) {
	var hook func(string)
	b.locked(func() { b.counts.Reads++; hook = b.onRead })
	if hook != nil {
		hook(path)
	}
}

func (b *BMC) reset(w http.ResponseWriter, r *http.Request, machine Machine) {
	var body struct{ ResetType string }
	err := json.NewDecoder(io.LimitReader(r.Body, 1<<16)).Decode(&body)
	var hook func()
	var reply Reply
	b.locked(func() { b.counts.Resets++; hook, reply = b.onReset, b.reply })
	if hook != nil {
		hook()
	}
	switch {
	case r.Header.Get("If-Match") != "": // OpenBMC compares it with the action's own, absent, ETag.
		writeError(w, http.StatusPreconditionFailed, "PreconditionFailed")
		return
	case err != nil || reply == Reject || !slices.Contains(resetTypes, body.ResetType):
		writeError(w, http.StatusBadRequest, "ActionParameterUnknown")
		return
	}
	if machine.Reset != nil && reply != TaskFails {
		machine.Reset(body.ResetType)
	}
	switch reply {
	case Drop:
		panic(http.ErrAbortHandler)
	case Hang:
		<-r.Context().Done()
	case TaskCompletes, TaskFails:
		b.startTask(w, reply == TaskFails)
	case ServerError:
		writeError(w, http.StatusInternalServerError, "InternalError")
	default:
		writeJSON(w, http.StatusOK, extendedInfo("Success"))
	}
}

func writeError(w http.ResponseWriter, status int, message string) {
	body := extendedInfo(message)
	body["code"], body["message"] = registry+message, http.StatusText(status)
	writeJSON(w, status, object{"error": body})
}

func writeJSON(w http.ResponseWriter, status int, body object) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // The client may have gone.
}
