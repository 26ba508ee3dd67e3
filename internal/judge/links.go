package judge

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/kube"
	"github.com/rejoin/rejoin/internal/phrase"
	"github.com/rejoin/rejoin/internal/seq"
)

// Question is put to the daemon on one node: how do your links stand?
type Question struct {
	Node  string
	Pod   kube.Ref
	Entry kube.Entry // by which its own row is found
	// Setting stands for this daemon's container, the target's, and every
	// member's slot and GPU driver. An answer counts only for as long as it stays the same.
	Setting Fingerprint
	// After is the time before which an answer is too old.
	After time.Time
	// GPUs is true if the daemon is to be asked for those too.
	GPUs bool
}

// Repeats reports whether q asks a node the same as an earlier question did.
func (q Question) Repeats(earlier Question) bool {
	return q.Setting == earlier.Setting && q.After.Equal(earlier.After)
}

// Answer is what came of a question.
type Answer struct {
	Question
	AskedAt time.Time
	Table   kube.LinkTable
	GPUs    api.GPUs
	// Failure says why there is no table. Refused is true if asking again would not help.
	Failure string
	Refused bool
	// The question has been put Tries times, the first at FirstAskedAt.
	Tries        int
	FirstAskedAt time.Time
}

// silence is for how long a daemon is asked before it counts as one that will not tell.
func (s Subject) silence() time.Duration {
	t := s.Timeouts
	return min(10*time.Second, time.Duration(min(t.PeersConnected, cmp.Or(t.DomainForms, t.PeersConnected)))/4)
}

// An end is a member's daemon, as one end of some links, with what it has said.
type end struct {
	Question
	askable bool
	answer  Answer // zero unless it is to this question
	version string
	// unread says why it has told nothing, if it has not.
	unread  string
	missing []api.Link
}

func (e end) proved() bool { return e.unread == "" && len(e.missing) == 0 }

// ends are the target's daemon and then its peers'. Links between two peers are not the target's doing.
type ends []end

// ends takes the answers that were asked for after a time.
func (s scene) ends(after time.Time) ends {
	entries, all := s.entries(), make(ends, 0, len(s.Members))
	own, _ := seq.First(s.daemons(), s.readyAnew)
	setting := []string{daemonID(own)}
	for _, node := range append([]string{s.Node}, s.peers()...) {
		entry, _ := seq.First(entries, func(e kube.Entry) bool { return e.Node == node })
		member, _ := s.now.Node(node)
		setting = append(setting, entry.IP, member.GPUDriver())
		if entry.Index != nil {
			setting = append(setting, fmt.Sprint(*entry.Index))
		}
		all = append(all, end{Question: Question{Node: node, Entry: entry, After: after, GPUs: node == s.Node}})
	}
	others := seq.Filter(s.now.Elsewhere, func(p kube.Pod) bool { return s.isDaemon(p) && p.Live() && p.Ready })
	for i := range all {
		e, pod, far := &all[i], own, all[1:]
		if i > 0 {
			pod, _ = seq.First(others, func(p kube.Pod) bool { return p.Node == e.Node })
			far = all[:1]
		}
		e.Pod, e.Setting = pod.Ref, fingerprint(append(setting, daemonID(pod))...)
		e.askable = daemonID(pod) != "" && e.Entry.IP == pod.IP && all[0].Entry.IP == own.IP
		if a := s.answers[e.Node]; e.askable && a.Setting == e.Setting && !a.AskedAt.Before(after) {
			e.answer = a
		}
		e.read(far)
	}
	return all
}

func daemonID(p kube.Pod) string {
	container, _ := kube.DomainDaemon.In(p.Containers)
	return container.ID
}

// entries prefers the cliques, of which the domain's status is a copy.
func (s scene) entries() (all []kube.Entry) {
	for _, clique := range s.cliquesOf(s.domainUID) {
		all = append(all, clique.Entries...)
	}
	domain, _ := s.now.Domain(s.domainUID)
	return append(all, domain.Entries...)
}

// read takes the daemon's own row alone. The others came over another port
// than the links use, and may be wrong either way.
func (e *end) read(far ends) {
	row, found := e.answer.Table.RowOf(e.Entry)
	switch {
	case !e.askable:
		e.unread = "the domain does not list a Ready daemon there"
	case e.answer.AskedAt.IsZero():
		e.unread = "it has not answered yet"
	case e.answer.Failure != "":
		e.unread = phrase.Clip(e.answer.Failure)
	case !found:
		e.unread = "nvidia-imex-ctl has no row for its own daemon"
	case row.Status == "UNAVAILABLE" || row.Status == "":
		e.unread = fmt.Sprintf("nvidia-imex-ctl cannot ask its own daemon, whose row reads %q", row.Status)
	}
	if e.unread != "" {
		return
	}
	e.version = phrase.ClipTo(row.Version, 40)
	for _, other := range far {
		if link, listed := row.LinkTo(other.Entry); !listed {
			e.missing = append(e.missing, api.Link{From: e.Node, To: other.Node})
		} else if link.Status != api.LinkConnected {
			e.missing = append(e.missing, api.Link{From: e.Node, To: other.Node, Status: phrase.ClipTo(link.Status, 40)})
		}
	}
	if row.Status != "READY" && len(e.missing) == 0 {
		e.unread = fmt.Sprintf("its own row reads %.40q, and not READY", row.Status)
	}
}

// questions leaves out the daemons that have said all that is wanted of them.
func (all ends) questions() []Question {
	return seq.Map(seq.Filter(all, func(e end) bool { return e.askable && !e.proved() }), func(e end) Question { return e.Question })
}

func (all ends) proved() bool {
	return len(all) > 1 && !slices.ContainsFunc(all, func(e end) bool { return !e.proved() })
}

// exhausted reports whether every daemon that can be asked has told, or will not.
func (all ends) exhausted(silence time.Duration) bool {
	return !slices.ContainsFunc(all, func(e end) bool {
		return e.askable && e.unread != "" && !e.answer.Refused && e.answer.AskedAt.Sub(e.answer.FirstAskedAt) < silence
	})
}

func (all ends) missing() (links []api.Link) {
	for _, e := range all {
		links = append(links, e.missing...)
	}
	return links
}

// askedBetween bounds the times of the answers.
func (all ends) askedBetween() (first, last time.Time) {
	times := seq.Map(all, func(e end) time.Time { return e.answer.AskedAt })
	return earliest(times...), latest(times...)
}

// broken names the links that are missing, and the versions if they differ.
func (all ends) broken(missing []api.Link) string {
	text := fmt.Sprintf("%d of the %d IMEX links of %s are not connected: %s", len(missing), 2*(len(all)-1), all[0].Node, phrase.List(seq.Map(missing, func(l api.Link) string {
		if l.Status == "" {
			return l.From + " lists no link to " + l.To
		}
		return fmt.Sprintf("%s says %q of %s", l.From, l.Status, l.To)
	})))
	own := all[0]
	if other, differs := seq.First(all, func(e end) bool { return e.version != own.version && e.version != "" && own.version != "" }); differs {
		text += fmt.Sprintf("; the versions differ: %s runs IMEX %s, and %s runs %s", own.Node, own.version, other.Node, other.version)
	}
	return text
}

// unread names the daemons that have told nothing, and quotes one of them.
func (all ends) unread() string {
	silent := seq.Filter(all, func(e end) bool { return e.unread != "" })
	if len(silent) == 0 {
		return "the domain has no other member in the clique"
	}
	quoted, failed := seq.First(silent, func(e end) bool { return !e.answer.AskedAt.IsZero() })
	if !failed {
		quoted = silent[0]
	}
	return fmt.Sprintf("the IMEX links cannot be read on %s: %s", phrase.List(seq.Map(silent, func(e end) string { return e.Node })), quoted.unread)
}

// suspect is the daemon to look at first.
func (all ends) suspect() end {
	e, _ := seq.First(all, func(e end) bool { return e.askable && !e.proved() })
	return e
}

// LinkReading is the last reading of the links, in little room.
type LinkReading struct {
	// Told lists, by their places among the members, the daemons that have answered.
	Told    []int      `json:"told,omitempty"`
	Missing []api.Link `json:"missing,omitempty"`
	// ProvedAt is the oldest answer of the last reading that proved them all,
	// in the setting that there is now.
	ProvedAt time.Time   `json:"proved_at,omitzero"`
	Setting  Fingerprint `json:"setting,omitempty"`
	// From is when their timeout began to count, if that was later than the
	// daemon's return: at the end of a gap before anybody was Asked, since links
	// leave no timestamp, or when the setting of proved links changed.
	From  time.Time `json:"from,omitzero"`
	Asked bool      `json:"asked,omitempty"`
}

// with keeps the earlier word of a daemon that has no newer one.
func (r LinkReading) with(all ends, s scene) LinkReading {
	r.Asked = r.Asked || slices.ContainsFunc(all, func(e end) bool { return e.answer.Tries > 0 })
	for _, e := range seq.Filter(all, func(e end) bool { return e.unread == "" }) {
		r.Told = seq.AppendNew(r.Told, slices.Index(s.Members, e.Node))
		r.Missing = append(seq.Filter(r.Missing, func(l api.Link) bool { return l.From != e.Node }), e.missing...)
	}
	if now := fingerprint(seq.Map(all, func(e end) string { return fmt.Sprint(e.Setting) })...); now != r.Setting || len(r.Missing) > 0 {
		if now != r.Setting && !r.ProvedAt.IsZero() {
			r.From = s.at
		}
		r.Setting, r.ProvedAt = now, time.Time{}
	}
	if all.proved() {
		r.ProvedAt, _ = all.askedBetween()
	}
	return r
}

// all spells the reading out.
func (r LinkReading) all(b Baseline) (links []api.Link) {
	for _, peer := range b.peers() {
		for _, link := range []api.Link{{From: b.Node, To: peer}, {From: peer, To: b.Node}} {
			told, missing := seq.First(r.Missing, func(l api.Link) bool { return l.From == link.From && l.To == link.To })
			if link.Status = api.LinkConnected; missing {
				link = told
			}
			if link.Status != "" && slices.Contains(r.Told, slices.Index(b.Members, link.From)) {
				links = append(links, link)
			}
		}
	}
	return links
}
