package judge

import (
	"fmt"
	"slices"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/finding"
	"github.com/rejoin/rejoin/internal/kube"
	"github.com/rejoin/rejoin/internal/phrase"
	"github.com/rejoin/rejoin/internal/seq"
)

// driverMatchesPeers asks for one GPU driver across the clique. IMEX disables
// the link between two versions while every status goes on reading Ready.
// Two versions whose links are proved have shown that they can do with each other.
func driverMatchesPeers() check {
	return check{
		name: "driver_matches_peers", since: 2, reason: api.DriverMismatch,
		off: func(s Subject) string {
			if s.GPUDriver == "" {
				return "nothing on the node publishes the version of its GPU driver"
			}
			return ""
		},
		requires: func(s Subject, in kube.Survey) []api.Finding {
			peers := seq.Filter(in.Pick(s.Members), func(n kube.Node) bool { return n.Clique() == s.Clique })
			if own := in.Nodes[s.Node].GPUDriver(); own != "" && s.Links != LinksRequired {
				if other, found := onAnotherDriver(peers, own); found {
					return finding.One(api.DriverMismatch, "bring the clique to one version, or leave the odd node out of --members",
						"%s", mismatch(s.Node, own, other.Name, other.GPUDriver()))
				}
			}
			return nil
		},
		holds: scene.driverMatches,
	}
}

func onAnotherDriver(nodes []kube.Node, version string) (kube.Node, bool) {
	return seq.First(nodes, func(n kube.Node) bool { return n.GPUDriver() != "" && !kube.SameVersion(n.GPUDriver(), version) })
}

func mismatch(node, own, other, theirs string) string {
	return phrase.Clip(fmt.Sprintf("%s runs the GPU driver %s, and %s runs %s", node, own, other, theirs))
}

func (s scene) driverMatches() Finding {
	own, published := s.newDriver()
	if !published.Holds || own == "" {
		return published
	}
	if other, found := onAnotherDriver(s.peerDrivers(), own); found {
		differs := mismatch(s.Node, own, other.Name, other.GPUDriver())
		if s.linksProved {
			return met("%s, and their links are proved", differs)
		}
		f := unmet(api.DriverMismatch, "%s", differs).blames(kube.DriverManager.Title, s.nodeRef(), "version "+own)
		f.final = s.linksFailed
		return f
	}
	if !published.Waived {
		published.Evidence = fmt.Sprintf("the new boot runs the GPU driver %s, as its peers do", phrase.Clip(own))
	}
	return published
}

// peerDrivers are the peers that tell the version of their GPU driver.
func (s scene) peerDrivers() []kube.Node {
	names := s.peers()
	peers := seq.Filter(s.now.Nodes, func(n kube.Node) bool { return slices.Contains(names, n.Name) && n.GPUDriver() != "" })
	if len(peers) == 0 { // only their ResourceSlices told, before the reboot
		return []kube.Node{{Name: "the rest of its clique", SliceDriver: s.GPUDriver}}
	}
	return peers
}

// newDriver is the version that the new boot has published. The label survives
// a reboot, so it proves a match only once feature discovery has been at work again.
func (s scene) newDriver() (version string, published Finding) {
	if slice, ok := seq.First(s.now.Slices, func(m kube.Slice) bool { return m.GPUDriver != "" && s.isNew(m.UID) }); ok {
		return slice.GPUDriver, met("").dated(slice.Created.Add(s.gap.Offset), slice.Created)
	}
	_, discovery, runs := kube.FeatureDiscovery.On(s.now.Pods)
	fresh, label := s.freshByStamp(discovery), s.node.GPUDriver()
	if s.Driver.Publisher == api.DevicePlugin {
		fresh = s.labelIsFresh()
	} else if s.node.Labels[kube.StampLabel] == "" {
		fresh = s.freshByInference(discovery)
	}
	mayYetPublish := runs && s.at.Sub(s.bootedAt.At) < s.Timeouts.LastStage()/2
	switch {
	case fresh.Holds && s.runsAnew(discovery) && label != "":
		return label, fresh
	case s.Driver.Publisher != api.DevicePlugin && !s.SliceTellsDriver && !mayYetPublish:
		// No stage needs feature discovery here, and it may be gone for good. It is given up well before the deadline.
		return label, s.sinceTheBoot(waived("feature discovery has not published the version of the GPU driver since the reboot"))
	case runs && s.Driver.Publisher == api.DevicePlugin:
		return "", s.blamePublisher(unmet(api.DriverMismatch, "%s has not published the version of its GPU driver since the reboot", s.Node))
	}
	return "", unmet(api.DriverMismatch, "%s has not published the version of its GPU driver since the reboot", s.Node).blames(kube.DriverManager.Title, s.nodeRef(), "")
}
