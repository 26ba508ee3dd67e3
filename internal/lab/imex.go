package lab

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"
)

// imexSlots is the length of IMEX's list of nodes, where that has names.
const imexSlots = 18

// The words of nvidia-imex-ctl for a link.
const (
	Connected       = "CONNECTED"
	Recovering      = "RECOVERING"
	VersionMismatch = "VERSION_MISMATCH"
	linkInvalid     = "INVALID"
)

// SetLink chooses what the tray's daemon says of its link to a peer, whatever
// is true. The empty status takes that back.
func (t *Tray) SetLink(to *Tray, status string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.links == nil {
		t.links = map[string]string{}
	}
	t.links[to.Name] = status
}

// exec has the two programs that the driver mounts into a daemon's container, and no shell.
func (p process) exec(ctx context.Context, argv []string, stdout, stderr io.Writer) (status int) {
	switch {
	case p.role == DaemonPod && len(argv) > 0 && argv[0] == "nvidia-imex-ctl":
		return p.imexControl(ctx, argv[1:], stdout, stderr)
	case p.role == DaemonPod && len(argv) > 0 && argv[0] == "nvidia-smi":
		return p.smi(argv[1:], stdout)
	}
	fmt.Fprintln(stderr, "executable file not found in $PATH")
	return 127
}

func (p process) imexControl(ctx context.Context, args []string, stdout, stderr io.Writer) (status int) {
	config := "/imexd/imexd.cfg"
	if p.tray.install.Generation == V25_3 {
		config = "/etc/nvidia-imex/config.cfg"
	}
	switch fault := p.fault.IMEX.Control; {
	case fault == Exits255, p.fault.NoDaemonClique, !slices.Equal(args, []string{"-c", config, "-N", "-j", "-H"}):
		fmt.Fprintln(stderr, "The list of nodes cannot be read.")
		return 255
	case fault == Hangs:
		<-ctx.Done()
	case fault == PrintsText:
		fmt.Fprintln(stdout, "Connectivity Table Legend:\nC - Connected")
	case fault == Floods:
		for err := error(nil); err == nil && ctx.Err() == nil; {
			_, err = io.WriteString(stdout, strings.Repeat(" ", 1<<15))
		}
	default:
		_ = json.NewEncoder(stdout).Encode(p.table()) // The client may have gone.
	}
	return 0
}

type imexTable struct {
	Nodes     map[int]imexRow `json:"nodes"`
	Timestamp string          `json:"timestamp"`
	Status    string          `json:"status"`
}

type imexRow struct {
	Status      string           `json:"status"`
	Host        string           `json:"host"`
	HostName    string           `json:"hostName"`
	Version     string           `json:"version"`
	Connections map[int]imexCell `json:"connections"`
}

type imexCell struct {
	Host    string `json:"host"`
	Status  string `json:"status"`
	Changed bool   `json:"changed"`
}

// A slot is a line of IMEX's list of nodes. A free one has only its host.
type slot struct {
	host   string
	entry  Entry
	daemon process // zero unless one runs at the entry's address
}

func (p process) table() imexTable {
	slots := p.slots()
	table := imexTable{Nodes: map[int]imexRow{}, Timestamp: time.Now().Format("1/2/2006 15:04:05.000"), Status: "UP"}
	for i, from := range slots {
		own := from.daemon.tray == p.tray
		row := imexRow{Status: "UNAVAILABLE", Host: from.host, HostName: "N/A", Connections: map[int]imexCell{}}
		reached := from.daemon.running && (own || !from.daemon.fault.IMEX.CommandPortBlocked) && p.fault.IMEX.Control != SeesNobody
		if reached {
			row.Status, row.HostName, row.Version = "READY", from.entry.IP, from.daemon.gpuDriver
		} else {
			table.Status = "DEGRADED"
		}
		for j, to := range slots {
			switch {
			case !reached:
				row.Connections[j] = imexCell{to.host, linkInvalid, false}
			case i == j, !own && p.fault.IMEX.Flatters:
				row.Connections[j] = imexCell{to.host, Connected, true}
			case !from.daemon.fault.IMEX.ListsNoPeers:
				row.Connections[j] = imexCell{to.host, from.daemon.link(to), true}
			}
		}
		table.Nodes[i] = row
	}
	return table
}

// link is the state of one ordered pair of daemons, which has nothing to do with their readiness.
func (p process) link(to slot) string {
	p.tray.mu.Lock()
	chosen := p.tray.links[to.entry.node()]
	p.tray.mu.Unlock()
	switch peer := to.daemon; {
	case to.entry.IP == "":
		return linkInvalid
	case chosen != "":
		return chosen
	case !peer.running, time.Since(p.began) < p.fault.IMEX.ConnectsAfter, time.Since(peer.began) < peer.fault.IMEX.ConnectsAfter:
		return Recovering
	case peer.gpuDriver != p.gpuDriver && !p.tray.install.MixesVersions:
		return VersionMismatch
	default:
		return cmp.Or(p.fault.IMEX.Says, peer.fault.IMEX.Hears, Connected)
	}
}

// slots is the list of nodes that the daemon has made from its clique's entries.
func (p process) slots() []slot {
	in, uid := p.tray.install, p.pod.Labels[LabelDomain]
	entries := slices.DeleteFunc(p.tray.lab.entriesOf(in, uid), func(e Entry) bool { return e.Clique != p.clique })
	filled := func(host string, e Entry) slot {
		daemon, _ := p.tray.lab.tray(e.node()).process(func(run podRun) bool {
			return run.role == DaemonPod && run.running && run.ip == e.IP && run.pod.Labels[LabelDomain] == uid
		})
		return slot{host, e, daemon}
	}
	var slots []slot
	if in.Generation == V25_3 || in.PeerNames == Addresses {
		slices.SortFunc(entries, func(a, b Entry) int { return cmp.Compare(b.IP, a.IP) }) // not by index
		for _, e := range entries {
			slots = append(slots, filled(e.IP, e))
		}
		return slots
	}
	format := map[PeerNames]string{UsualNames: "-%04d", ShortNames: "-%d", HashedNames: "-" + strings.ReplaceAll(uid, "-", "")[:10] + "-%04d"}[in.PeerNames]
	for index := range max(imexSlots, len(entries)) {
		s := slot{host: byDaemon + fmt.Sprintf(format, index)}
		if i := slices.IndexFunc(entries, func(e Entry) bool { return e.Index != nil && *e.Index == index }); i >= 0 {
			s = filled(s.host, entries[i])
		}
		slots = append(slots, s)
	}
	return slots
}

func (l *Lab) entriesOf(in *install, uid string) (entries []Entry) {
	if in.usesCliques() {
		for _, c := range l.cache.cliquesOf(uid) {
			entries = append(entries, c.Daemons...)
		}
	} else if domain := l.cache.domain(uid); domain != nil {
		entries = slices.Clone(domain.Status.Nodes)
	}
	return entries
}
