package lab

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
)

// CrashCause is the last line that a crashing container logs.
const CrashCause = "error: the fabric manager does not answer on its socket"

// Logs are what a tray's containers print beyond their usual lines.
type Logs struct {
	Line string
	// Padding is how many lines of 100 bytes come before it.
	Padding int
}

// SetLogs applies to every container of the tray, past and present.
func (t *Tray) SetLogs(logs Logs) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.logs = logs
}

// serveLog heeds previous, tailLines and limitBytes. As in a kubelet, the last cuts the end off.
func serveLog(w http.ResponseWriter, r *http.Request, p process) {
	query := r.URL.Query()
	previous := query.Get("previous") == "true"
	switch name := r.PathValue("container"); {
	case previous && p.last == nil:
		http.Error(w, fmt.Sprintf("previous terminated container %q in pod %q not found", name, p.pod.Name), http.StatusBadRequest)
		return
	case !previous && p.id == "":
		http.Error(w, fmt.Sprintf("container %q in pod %q is waiting to start: %s", name, p.pod.Name, cmp.Or(p.waiting.Reason, "ContainerCreating")), http.StatusBadRequest)
		return
	}
	p.tray.mu.Lock()
	extra := p.tray.logs
	p.tray.mu.Unlock()
	lines := []string{fmt.Sprintf("starting %s on %s, at %s", r.PathValue("container"), p.tray.Name, p.ip), extra.Line}
	if ended := p.last; (previous || !p.running) && ended != nil && ended.ExitCode == 1 {
		lines = append(lines, CrashCause, "exiting")
	}

	skipped := 0
	if tail, err := strconv.Atoi(query.Get("tailLines")); err == nil {
		skipped = max(0, extra.Padding+len(lines)-tail)
	}
	left, err := strconv.Atoi(query.Get("limitBytes"))
	if err != nil {
		left = 1 << 40
	}
	padding := strings.Repeat("all is well ", 9)[:99]
	for i := skipped; i < extra.Padding+len(lines) && left > 0; i++ {
		line := padding
		if i >= extra.Padding {
			line = lines[i-extra.Padding]
		}
		n, err := io.WriteString(w, (line + "\n")[:min(len(line)+1, left)])
		if left -= n; err != nil {
			return
		}
	}
}
