package judge

import (
	"strings"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/finding"
	"github.com/rejoin/rejoin/internal/kube"
)

// qualification is the node condition that `rejoin verify-host --publish` keeps.
const qualification = "NVIDIAIMEXPrepared"

// hostQualified asks the host to vouch for the site's host contract, before
// the reboot and again in the new boot.
func hostQualified() check {
	return check{
		name: "host_qualified", since: 1, reason: api.HostNotQualified,
		off: func(s Subject) string {
			if s.HostDigest == "" {
				return "no host_contract is configured"
			}
			return ""
		},
		requires: func(s Subject, in kube.Survey) []api.Finding {
			n := in.Nodes[s.Node]
			if vouches(n, s.HostDigest) {
				return nil
			}
			return finding.One(api.HostNotQualified, "run `rejoin verify-host --publish` on the host, and see: kubectl describe node "+n.Name,
				"%s has no condition %s=True for its current boot and the digest %s", n.Name, qualification, s.HostDigest)
		},
		holds: func(s scene) Finding {
			if vouches(s.node, s.HostDigest) {
				return met("the host is qualified against %s in this boot", s.HostDigest)
			}
			return unmet(api.HostNotQualified, "%s has not published %s=True for this boot and digest", s.Node, qualification).
				blames("rejoin verify-host, on the host", s.nodeRef(), s.node.Conditions[qualification].Message)
		},
	}
}

// vouches asks for the boot ID too, since a condition outlives its boot.
func vouches(n kube.Node, digest string) bool {
	c := n.Conditions[qualification]
	return c.True && n.BootID != "" && strings.Contains(c.Message, digest) && strings.Contains(c.Message, n.BootID)
}
