package lab

import (
	"context"
	"crypto/tls"
	"io"
	"log"
	"net"
	"net/http"
	"slices"
	"time"

	"github.com/rejoin/rejoin/internal/lab/remote"
)

// loopback is every Node's address. The API server dials it for exec and logs.
const loopback = "127.0.0.1"

// A runtimeView is what a tray shows to other goroutines: its kubelet's endpoint and its peers' daemons.
type runtimeView struct {
	pods              []podRun // none while it has no power
	fault             Fault
	clique, gpuDriver string
	gpus              int
}

func (h *host) expose() {
	view := &runtimeView{fault: h.fault}
	if h.power != off {
		for _, run := range h.pods {
			view.pods = append(view.pods, *run)
		}
	}
	if h.install != nil {
		view.clique, view.gpuDriver, view.gpus = h.clique(), h.gpuDriver(), h.gpus()
	}
	h.exposed.Store(view)
}

// serveKubelets starts one endpoint that stands for every tray's.
func (l *Lab) serveKubelets() error {
	cert, err := l.plane.Certificate()
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", loopback+":0")
	if err != nil {
		return err
	}
	l.kubeletPort = int32(listener.Addr().(*net.TCPAddr).Port)
	routes := http.NewServeMux()
	routes.HandleFunc("/exec/{namespace}/{pod}/{container}", l.inContainer(serveExec))
	routes.HandleFunc("GET /containerLogs/{namespace}/{pod}/{container}", l.inContainer(serveLog))
	server := &http.Server{Handler: routes, ErrorLog: log.New(io.Discard, "", 0), ReadHeaderTimeout: time.Minute}
	go func() {
		_ = server.Serve(tls.NewListener(listener, &tls.Config{Certificates: []tls.Certificate{cert}}))
	}() // Ends with Close.
	l.onStop(func() { _ = server.Close() })
	return nil
}

// A process is a container as its kubelet has it.
type process struct {
	podRun
	tray *Tray
	*runtimeView
}

// inContainer drops the connection where no living kubelet has the pod.
func (l *Lab) inContainer(serve func(http.ResponseWriter, *http.Request, process)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		path := r.PathValue("namespace") + "/" + r.PathValue("pod")
		if pod := l.cache.pod(path); pod != nil {
			if p, found := l.tray(pod.Spec.NodeName).process(func(run podRun) bool { return run.pod.UID == pod.UID }); found {
				serve(w, r, p)
				return
			}
		}
		panic(http.ErrAbortHandler)
	}
}

// process finds a container on a tray, which may be nil.
func (t *Tray) process(is func(podRun) bool) (process, bool) {
	if t == nil || t.exposed.Load() == nil {
		return process{}, false
	}
	view := t.exposed.Load()
	for _, run := range view.pods {
		if is(run) {
			return process{run, t, view}, true
		}
	}
	return process{}, false
}

func serveExec(w http.ResponseWriter, r *http.Request, p process) {
	if !p.running {
		http.Error(w, "container not found ("+r.PathValue("container")+")", http.StatusNotFound)
		return
	}
	argv := r.URL.Query()["command"]
	p.tray.noteCommand(argv)
	remote.Serve(w, r, func(ctx context.Context, stdout, stderr io.Writer) int { return p.exec(ctx, argv, stdout, stderr) })
}

func (t *Tray) noteCommand(argv []string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.commands = append(t.commands, argv)
}

// Commands lists all that has been run in the tray's containers, oldest first.
func (t *Tray) Commands() [][]string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Clone(t.commands)
}
