package evidence

import (
	"context"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/rejoin/rejoin/internal/cluster"
	"github.com/rejoin/rejoin/internal/judge"
	"github.com/rejoin/rejoin/internal/kube"
	"github.com/rejoin/rejoin/internal/phrase"
	"github.com/rejoin/rejoin/internal/seq"
)

// The end of a log is kept, up to both of these.
const logLines, logBytes = 5000, 256 << 10

// A witness is a container whose log may tell why a component failed.
type witness struct {
	components []string // as a diagnosis names them
	pod        cluster.WholePod
	container  kube.Container
}

func (w witness) path(life string) string {
	return "logs/" + w.pod.Name + "/" + w.container.Name + life + ".log"
}

func witnessIn(pods []cluster.WholePod, c kube.Component, names ...string) (all []witness) {
	own, container, found := c.On(seq.Map(pods, func(p cluster.WholePod) kube.Pod { return p.Pod }))
	if !found {
		return nil
	}
	pod, _ := seq.First(pods, func(p cluster.WholePod) bool { return p.UID == own.UID })
	// One that has never started may be waiting for an init container.
	if init, stuck := seq.First(own.InitContainers, func(c kube.Container) bool { return c.ID != "" && !c.Ready }); stuck {
		all = append(all, witness{names, pod, init})
	}
	return append(all, witness{names, pod, container})
}

func (v *view) daemon() []witness {
	return witnessIn(v.onNode, kube.DomainDaemon, kube.DomainDaemon.Title, judge.IMEX)
}

func (v *view) witnesses() []witness {
	return slices.Concat(
		v.daemon(),
		witnessIn([]cluster.WholePod{v.peer}, kube.DomainDaemon, judge.PeersDaemon),
		witnessIn(v.onNode, kube.KubeletPlugin, kube.KubeletPlugin.Title),
		witnessIn(v.onNode, kube.FeatureDiscovery, kube.FeatureDiscovery.Title),
		witnessIn(v.controllers, kube.DriverController, kube.DriverController.Title))
}

const present, previous = "", ".previous"

func (v *view) oldDaemonLog() []reading {
	return seq.Map(v.daemon(), func(w witness) reading { return v.log(w, ".before-reset") })
}

func (v *view) logs(down bool) (all []reading) {
	for _, w := range v.witnesses() {
		if down && w.pod.Node == v.subject.Node {
			all = append(all, func(context.Context) Exhibit {
				return v.exhibit(w.path(present), kubernetes, "", absent("its node has not come back"))
			})
			continue
		}
		all = append(all, v.log(w, present), v.log(w, previous))
	}
	return all
}

func (v *view) log(w witness, life string) reading {
	return func(ctx context.Context) Exhibit {
		var end tail
		stream, err := v.site.Cluster.Log(ctx, w.pod.Ref, w.container.Name, life == previous, logLines)
		if err == nil {
			_, err = io.Copy(&end, stream)
			_ = stream.Close()
		}
		// The cut comes after the search, so that no part of a secret is left at the start.
		text, from := string(end.kept), max(0, len(end.kept)-logBytes)
		e := v.exhibit(w.path(life), "the log of "+w.pod.String()+", on "+w.pod.Node, strings.ToValidUTF8(v.hiddenIn(text).From(text, from), "?"), err)
		if err == nil && (from > 0 || strings.Count(e.Text, "\n") >= logLines) {
			e.Status, e.Detail = Truncated, "only its end is kept"
		}
		return e
	}
}

// A tail keeps somewhat more than the last logBytes of what it is written.
type tail struct{ kept []byte }

func (t *tail) Write(p []byte) (int, error) {
	const lead = 8 << 10 // longer than a private key
	t.kept = append(t.kept, p...)
	if extra := len(t.kept) - logBytes - lead; extra > 0 {
		t.kept = t.kept[:copy(t.kept, t.kept[extra:])]
	}
	return len(p), nil
}

// quotes takes a container's last life if its present one has nothing bad to say.
func (v *view) quotes(exhibits []Exhibit) map[string][]string {
	all := map[string][]string{}
	text := func(path string) string {
		e, _ := seq.First(exhibits, func(e Exhibit) bool { return e.Path == path })
		return e.Text
	}
	for _, w := range v.witnesses() {
		log := text(w.path(present))
		if last := text(w.path(previous)); log == "" || !w.container.Ready && !trouble.MatchString(log) && trouble.MatchString(last) {
			log = last
		}
		for _, component := range w.components {
			if lines := telling(log); len(lines) > 0 && all[component] == nil {
				all[component] = lines
			}
		}
	}
	return all
}

// trouble matches the usual words, and klog's letters for an error.
var trouble = regexp.MustCompile(`(?m)^[EF]\d{4} |(?i:error|fail|fatal|panic|cannot|unable|refused|mismatch)`)

// telling returns the last few lines that speak of trouble, or else simply the last.
func telling(log string) (lines []string) {
	const quoted = 3
	all := seq.Filter(strings.Split(log, "\n"), func(line string) bool { return strings.TrimSpace(line) != "" })
	if troubled := seq.Filter(all, trouble.MatchString); len(troubled) > 0 {
		all = troubled
	}
	return seq.Map(all[max(0, len(all)-quoted):], func(line string) string { return phrase.ClipTo(strings.TrimSpace(line), 300) })
}
