package judge

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/finding"
	"github.com/rejoin/rejoin/internal/kube"
)

// LinkProof is how much a site asks of the check peers_connected.
type LinkProof string

// The settings. A run from before the check has none, which is as good as off.
const (
	LinksAuto     LinkProof = "auto" // prove them, unless they cannot be read before the reboot
	LinksRequired LinkProof = "required"
	LinksOff      LinkProof = "off"
)

const fixUnreadLinks = "allow create and get on pods/exec in the driver's namespace (the chart's links.enabled), and see that `kubectl exec` reaches a daemon; or set links: "

// peersConnected asks the daemons themselves. Their probes ask only the local
// process, so pod, entry and domain all turn Ready with no link at all.
func peersConnected() check {
	return check{
		name: api.PeersConnected, since: 3, reason: api.PeersNotConnected, settles: true,
		off: func(s Subject) string {
			if s.Links != LinksAuto && s.Links != LinksRequired {
				return "links is off, so nothing shows that the IMEX daemons are connected"
			}
			return ""
		},
		requires: func(s Subject, _ kube.Survey) []api.Finding {
			if s.Links == LinksRequired && s.LinksUnread != "" {
				return []api.Finding{linksUnproven(s.LinksUnread)}
			}
			return nil
		},
		follow:  (*Ledger).followLinks,
		absorb:  (*Ledger).absorbLinks,
		pending: func(l Ledger) bool { return l.linksPending() || l.gpusPending() },
		decide:  Ledger.linksResult,
	}
}

func linksUnproven(why string) api.Finding {
	return finding.New(api.LinksUnproven, fixUnreadLinks+"auto", "links is required, and %s", why)
}

// ProvesLinks reports whether the run is to ask the daemons.
func (s Subject) ProvesLinks() bool {
	return s.Test.lists(api.PeersConnected) && peersConnected().off(s) == "" && !s.excusesLinks()
}

func (s Subject) excusesLinks() bool { return s.Links == LinksAuto && s.LinksUnread != "" }

// LinkWarnings says so if a pass will not prove the links that it could have.
func (s Subject) LinkWarnings() []api.Warning {
	if !s.excusesLinks() {
		return nil
	}
	return []api.Warning{{
		Code:    api.WarnLinksUnproven,
		Message: "a pass shows that the daemons are Ready, and not that they are connected: " + s.LinksUnread + "; to mend that, " + fixUnreadLinks + "off",
	}}
}

// Linked takes the reading from before the reboot into a ledger that [Capture]
// has just opened. If the finding does not hold, the links are not fit for a test
// yet. It keeps soFar up to date, so that no silence excuses a link once read as broken.
func (l Ledger) Linked(o Observation, soFar *LinkReading) (Ledger, Finding) {
	if !l.Baseline.ProvesLinks() {
		return l, met("")
	}
	s := l.sceneOf(o)
	all := s.ends(time.Time{})
	*soFar, l.Baseline.GPUs = soFar.with(all, s), all[0].answer.GPUs
	switch {
	case all.proved():
		return l, met("")
	case len(soFar.Missing) > 0:
		return l, blameDaemon(unmet(api.DomainNotFormed, "%s", all.broken(soFar.Missing)), all)
	case !all.exhausted(s.silence()) || slices.ContainsFunc(all, func(e end) bool { return !e.askable }):
		return l, unmet(api.DomainNotFormed, "%s", all.unread())
	case l.Baseline.Links == LinksRequired:
		f := unmet(api.LinksUnproven, "%s", all.unread())
		f.final = true
		return l, f
	}
	l.Baseline.LinksUnread = all.unread()
	return l, met("")
}

func blameDaemon(f Finding, all ends) Finding {
	if pod := all.suspect().Pod; pod.Name != "" {
		f.Component, f.Command = IMEX, "kubectl logs "+pod.Name+" -n "+pod.Namespace
	}
	return f
}

// Questions lists the daemons whose word the ledger wants, given the
// observation that it has just taken in. Mostly there are none.
func (l Ledger) Questions(o Observation) []Question {
	switch st := l.Stages[api.PeersConnected]; {
	case l.gpusPending():
		return l.sceneOf(o).ends(l.answersAfter(o.At))[:1].questions()
	case !l.Baseline.ProvesLinks():
		return nil
	case l.RequestedAt.IsZero():
		return l.sceneOf(o).ends(time.Time{}).questions()
	case st.closed() || !l.Stages[api.DaemonRescheduled].Holds || l.linksProved() && !l.linksPending():
		return nil
	}
	return l.sceneOf(o).ends(l.answersAfter(o.At)).questions()
}

// answersAfter is how new an answer has to be. The links are read when the
// daemon is back, again after the settling, and a last time before they are given up.
func (l Ledger) answersAfter(now time.Time) time.Time {
	after := l.lastGap().To
	if end, settled := l.settledBy(now); settled {
		after = latest(after, end)
	}
	if deadline := l.linksDeadline(now); now.After(deadline) {
		after = latest(after, deadline)
	}
	return after
}

func (l Ledger) linksDeadline(now time.Time) time.Time {
	deadline := latest(l.Stages[api.DaemonRescheduled].Since.At, l.Links.From).Add(l.Baseline.Timeouts.Of(api.PeersConnected))
	if end, settled := l.settledBy(now); settled {
		// A daemon that falls silent here may be on a dead node, which another check will tell.
		return latest(deadline, end.Add(2*leaseLasts))
	}
	return deadline
}

func (l *Ledger) followLinks(s scene, o Observation) {
	st := l.Stages[api.PeersConnected]
	switch {
	case st.closed():
		return
	case l.Baseline.excusesLinks():
		if st = (Standing{Finding: waived(l.Baseline.LinksUnread)}); l.gpusPending() {
			l.GPUs = s.ends(l.answersAfter(s.at))[0].answer.GPUs
		}
	case !l.Stages[api.DaemonRescheduled].Holds:
		st.Finding, l.Links = Finding{}, LinkReading{}
	default:
		if o.Gap != nil && !l.Links.Asked {
			l.Links.From = o.At
		}
		st = l.judgeLinks(st, s)
	}
	l.Stages[api.PeersConnected] = st
}

// judgeLinks lets proved links stand until a daemon says otherwise: silence is
// no evidence. What a pass rests on is the reading after the settling.
func (l *Ledger) judgeLinks(st Standing, s scene) Standing {
	all := s.ends(l.answersAfter(s.at))
	l.Links = l.Links.with(all, s)
	deadline := l.linksDeadline(s.at)
	_, askedAt := all.askedBetween()
	overdue := s.at.After(deadline) && all.exhausted(s.silence())
	if gpus := all[0].answer.GPUs; len(gpus.GPUs) > 0 || gpus.Unread != "" && len(l.GPUs.GPUs) == 0 {
		l.GPUs = gpus
	}
	switch {
	case len(all.missing()) > 0:
		if st.Holds {
			st.Regressions++
		}
		if st.Finding = s.linksBroken(all); overdue {
			st.GivenUp = deadline
		}
	case st.Holds && (all.proved() || !l.linksPending()):
	case all.proved() && l.lastGap().spans(deadline):
		st.Finding = unmet(api.PeersNotConnected, "nobody was watching, so nothing tells whether the IMEX links that were missing met their timeout")
		st.GivenUp, st.Unsure = deadline, true
	case all.proved():
		st.Finding, st.Since = met("%s and its %s each say CONNECTED of the other, from the new boot's daemon", s.Node, peersInWords(all)), exactly(askedAt)
	case overdue && l.Resolved(api.DomainReady):
		st.Finding, st.GivenUp, st.Unsure = blameDaemon(unmet(api.PeersNotConnected, "%s", all.unread()), all), deadline, true
	case !st.Holds && len(l.Links.Missing) == 0:
		st.Finding = blameDaemon(unmet(api.PeersNotConnected, "%s", all.unread()), all)
	}
	return st
}

func peersInWords(all ends) string {
	if len(all) == 2 {
		return "peer"
	}
	return fmt.Sprint(len(all)-1, " peers")
}

// linksBroken names the GPU driver, if the cluster shows that it differs.
func (s scene) linksBroken(all ends) Finding {
	f := blameDaemon(unmet(api.PeersNotConnected, "%s", all.broken(all.missing())), all)
	published, _ := s.newDriver()
	if own := cmp.Or(published, s.node.GPUDriver()); own != "" {
		if other, differs := onAnotherDriver(s.peerDrivers(), own); differs {
			f.Reason, f.Evidence = api.DriverMismatch, mismatch(s.Node, own, other.Name, other.GPUDriver())+"; "+f.Evidence
		}
	}
	return f
}

// absorbLinks takes the reading along with a failure that rests on it.
func (l *Ledger) absorbLinks(other Ledger) {
	if other.Stages[api.PeersConnected].missed() && len(l.Links.Missing) == 0 {
		l.Links = other.Links
	}
}

func (l Ledger) linksProved() bool { return !l.Links.ProvedAt.IsZero() }

func (l Ledger) linksPending() bool {
	end, settled := l.settledBy(l.SeenAt)
	return l.Baseline.ProvesLinks() && settled && l.Links.ProvedAt.Before(end)
}

// gpusPending is true where the daemon told of its GPUs before the reboot, though not of its links.
func (l Ledger) gpusPending() bool {
	_, settled := l.settledBy(l.SeenAt)
	return settled && l.Baseline.excusesLinks() && len(l.Baseline.GPUs.GPUs) > 0 && len(l.GPUs.GPUs) == 0 && l.GPUs.Unread == ""
}

func (l Ledger) linksResult(api.Reset) result {
	if why := l.Baseline.LinksUnread; why != "" {
		return result{status: api.CheckUnproven, evidence: why, excused: l.Baseline.excusesLinks()}
	}
	r, timed := l.standingResult(api.PeersConnected), l.stageResult(api.PeersConnected)
	r.elapsed, r.timeout = timed.ElapsedSeconds, timed.TimeoutSeconds
	return r
}
