package scenario

import (
	"context"
	"time"

	"github.com/rejoin/rejoin/internal/lab"
)

const peers = "peers_connected"

var (
	notConnected = fail("peers_not_connected").failing(peers)
	linksUnread  = Outcome{Verdict: "error", Reason: "evidence_unavailable", Resets: 1}
	required     = map[string]any{"links": "required"}
)

func imex(driver lab.Driver, fault lab.IMEXFault) lab.RackSpec {
	spec := trap(driver, lab.Fault{IMEX: fault})
	spec.Trays = 3
	return spec
}

func already(fault lab.IMEXFault) []Action { return []Action{inject(lab.Fault{IMEX: fault})} }

// links holds what can be behind daemons that are all Ready.
var links = []Scenario{{
	Name: "links-short-names", Summary: "driver 25.8.0 names its peers without padding",
	Rack: imex(lab.Driver{Generation: lab.V25_8, KeepsCDI: true, PeerNames: lab.ShortNames}, lab.IMEXFault{}), Settings: required,
	Want: pass,
}, {
	Name: "links-hashed-names", Summary: "the peers' names have a hash of the domain",
	Source: driverRepo + "pull/1465",
	Rack:   imex(lab.Driver{PeerNames: lab.HashedNames}, lab.IMEXFault{}), Settings: required,
	Want: pass,
}, {
	Name: "links-addresses", Summary: "IMEX lists addresses, in another order than the entries' indexes",
	Rack: imex(lab.Driver{PeerNames: lab.Addresses}, lab.IMEXFault{}), Settings: required,
	Want: pass,
}, {
	Name: "links-old-path", Summary: "driver 25.3 lists addresses, and has its configuration elsewhere",
	Rack: imex(lab.Driver{Generation: lab.V25_3, KeepsCDI: true}, lab.IMEXFault{}), Settings: required,
	Want: pass,
}, {
	Name: "links-late", Summary: "the daemon is Ready long before it connects",
	Rack: imex(lab.Driver{}, lab.IMEXFault{ConnectsAfter: 8 * time.Second}),
	Want: pass,
}, {
	Name: "links-never", Summary: "every stage holds, and the daemon connects to nothing",
	Rack: imex(lab.Driver{}, lab.IMEXFault{ConnectsAfter: time.Hour}), BriefLinks: true,
	Want: notConnected.mentioning("4 of the 4 IMEX links"),
}, {
	Name: "links-one-way", Summary: "the peers say that they are connected, and the target does not",
	Rack: imex(lab.Driver{}, lab.IMEXFault{Says: "INVALID"}), BriefLinks: true,
	Want: notConnected.mentioning(`-01 says "INVALID" of`),
}, {
	Name: "links-flattered", Summary: "the target prints its peers' rows as connected, and their own answers are not",
	Rack: imex(lab.Driver{}, lab.IMEXFault{Hears: lab.Recovering, Flatters: true}), BriefLinks: true,
	Want: notConnected.mentioning(`-02 says "RECOVERING" of`),
}, {
	Name: "links-version-mismatch", Summary: "IMEX's versions differ, and nothing in the API tells; all rows are READY, and the domain is UP",
	Rack: lab.RackSpec{
		Trays: 2, Timing: lab.Timing{Quick: true},
		Driver: lab.Driver{Publisher: lab.DriverPlugin, PeerNames: lab.Addresses}, Fault: lab.Fault{GPUDriver: otherDriver},
	}, BriefLinks: true,
	Want: notConnected.mentioning("runs IMEX " + otherDriver),
}, {
	Name: "links-mixed-versions", Summary: "the target returns on another GPU driver, and connects all the same",
	Rack: trap(lab.Driver{MixesVersions: true}, lab.Fault{GPUDriver: otherDriver}),
	Want: pass.warning("node_changed"),
}, {
	Name: "links-port-blocked", Summary: "the command port is blocked, so the target's row is UNAVAILABLE to its peers; the links are up",
	Rack: imex(lab.Driver{}, lab.IMEXFault{CommandPortBlocked: true}), Settings: required,
	Want: pass,
}, {
	Name: "links-unknown-word", Summary: "the target has a word for its links that nobody has seen",
	Rack: imex(lab.Driver{}, lab.IMEXFault{Says: "Connected <b>soon"}), BriefLinks: true,
	Want: notConnected.mentioning(`"Connected <b>soon"`),
}, {
	Name: "links-missing-cell", Summary: "the target's row has no cell for its peers",
	Rack: imex(lab.Driver{}, lab.IMEXFault{ListsNoPeers: true}), BriefLinks: true,
	Want: notConnected.mentioning("lists no link to"),
}, {
	Name: "links-new-index", Summary: "the daemon returns under another index",
	Rack: trap(lab.Driver{}, lab.Fault{Entry: lab.EntryNewIndex}), Settings: required,
	Want: pass,
}, {
	Name: "links-lost-settling", Summary: "a link is proved, and lost during the settling",
	Rack: imex(lab.Driver{}, lab.IMEXFault{}), BriefLinks: true,
	AfterReset: []Action{afterItIsAsked(lastPeer), glimpse, cut(lastPeer, (*lab.Rack).Target)}, Holds: workload,
	Want: notConnected.mentioning("1 of the 4"),
}, {
	Name: "links-hang", Summary: "after the reboot nvidia-imex-ctl never answers",
	Source: driverRepo + "issues/1417",
	Rack:   imex(lab.Driver{}, lab.IMEXFault{Control: lab.Hangs}), BriefLinks: true,
	Want: linksUnread.mentioning("did not answer within 5s"),
}, {
	Name: "links-exit-255", Summary: "after the reboot nvidia-imex-ctl cannot read its list of nodes",
	Rack: imex(lab.Driver{}, lab.IMEXFault{Control: lab.Exits255}), BriefLinks: true,
	Want: linksUnread.mentioning("exit status 255"),
}, {
	Name: "links-not-json", Summary: "after the reboot nvidia-imex-ctl prints its table as text",
	Rack: imex(lab.Driver{}, lab.IMEXFault{Control: lab.PrintsText}), BriefLinks: true,
	Want: linksUnread.mentioning("Connectivity Table"),
}, {
	Name: "links-flood", Summary: "nvidia-imex-ctl prints without end, from the start",
	Rack: imex(lab.Driver{}, lab.IMEXFault{}), Before: already(lab.IMEXFault{Control: lab.Floods}),
	Want: pass.warning("links_unproven"),
}, {
	Name: "links-unreadable", Summary: "driver 25.3.1: nvidia-imex-ctl cannot ask even its own daemon",
	Source: driverRepo + "issues/538",
	Rack:   imex(lab.Driver{Generation: lab.V25_3, KeepsCDI: true}, lab.IMEXFault{}), Before: already(lab.IMEXFault{Control: lab.SeesNobody}),
	Want: pass.warning("links_unproven"),
}, {
	Name: "links-unreadable-required", Summary: "the links cannot be read before the reboot, and the site requires them",
	Rack: imex(lab.Driver{}, lab.IMEXFault{}), Before: already(lab.IMEXFault{Control: lab.Exits255}), Settings: required,
	Want: blocked("links_unproven").mentioning("exit status 255"),
}, {
	Name: "links-broken-before", Summary: "a link is down before the reboot",
	Rack: imex(lab.Driver{}, lab.IMEXFault{}), Before: []Action{cut(lastPeer, (*lab.Rack).Target)},
	Want: blocked("domain_not_formed").mentioning(`-03 says "RECOVERING" of`),
}, {
	Name: "nvlink-down", Summary: "a GPU returns with two NVLinks inactive",
	Rack: imex(lab.Driver{}, lab.IMEXFault{NVLinksDown: 2}),
	Want: pass.warning("nvlink_down"),
}}

func cut(from, to func(*lab.Rack) *lab.Tray) Action {
	return func(_ context.Context, r *lab.Rack) error {
		from(r).SetLink(to(r), lab.Recovering)
		return nil
	}
}

// afterItIsAsked waits for the next command in a tray's containers.
func afterItIsAsked(which func(*lab.Rack) *lab.Tray) Action {
	return func(ctx context.Context, r *lab.Rack) error {
		asked := len(which(r).Commands())
		return until(func(*lab.Tray) bool { return len(which(r).Commands()) > asked })(ctx, r)
	}
}
