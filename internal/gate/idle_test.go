package gate

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/finding"
	"github.com/rejoin/rejoin/internal/kube"
)

func TestIdle(t *testing.T) {
	const probe = "isv-sdn20-02-0a1b2c3d"
	harness, adopted := Exemption{Harness: true}, Exemption{Domain: ref(kube.KindDomain, "train")}
	declared := Exemption{Domain: adopted.Domain, GPUs: true}
	harnessProbe := func(s *site) { s.run(peer, probe+"-claim", s.channel(probe)) }
	training := func(s *site) { s.run(peer, "train", s.channel("train")).Resources = oneGPU }
	spent := func(s *site) {
		s.Budgets = []kube.Budget{{Ref: ref("PodDisruptionBudget", "db"), Selects: func(pod map[string]string) bool { return pod["app"] == "db" }}}
	}
	for name, c := range map[string]struct {
		setup  func(*site)
		exempt Exemption
		says   string // nothing, if it is idle
	}{
		"plain pod":          {setup: func(s *site) { s.run(target, "web") }},
		"GPU by resource":    {setup: func(s *site) { s.run(target, "llm").Resources = oneGPU }, says: "ns/llm on n1"},
		"GPU on a peer":      {setup: func(s *site) { s.run(peer, "llm", gpuClaim(true)) }, says: "ns/llm on n2"},
		"GPU elsewhere":      {setup: func(s *site) { s.run("n3", "llm", gpuClaim(true)) }},
		"adminAccess":        {setup: func(s *site) { s.run(target, "dcgm", gpuClaim(false)) }},
		"terminating":        {setup: func(s *site) { s.run(peer, "llm", gpuClaim(true)).Terminating = true }, says: "ns/llm"},
		"finished":           {setup: func(s *site) { s.run(peer, "llm", gpuClaim(true)).Finished = true }},
		"unread claim":       {setup: func(s *site) { s.run(peer, "llm").Claims = []kube.PodClaim{{Name: "new"}} }, says: "ns/llm"},
		"another domain":     {setup: func(s *site) { s.run(peer, "train", s.channel("train")) }, says: "another domain, computedomain ns/train"},
		"leftover label":     {setup: func(s *site) { s.Nodes[peer].Labels[kube.DomainLabel] = s.channel("old").DomainUID }, says: "ns/old"},
		"adopted":            {setup: func(s *site) { s.run(peer, "train", s.channel("train")) }, exempt: adopted},
		"adopted, GPUs":      {setup: training, exempt: adopted, says: "own pods hold GPUs"},
		"declared idle":      {setup: training, exempt: declared},
		"only its own pods":  {setup: func(s *site) { training(s); s.run(peer, "llm").Resources = oneGPU }, exempt: declared, says: "ns/llm"},
		"budget spent":       {setup: func(s *site) { spent(s); s.serve(target, "db").Labels["app"] = "db" }, says: "disruption budget db"},
		"budget of an agent": {setup: func(s *site) { spent(s); s.run(target, "db").Labels["app"] = "db" }},
		"budget on a peer":   {setup: func(s *site) { spent(s); s.serve(peer, "db").Labels["app"] = "db" }},

		"harness probe":             {setup: harnessProbe, exempt: harness},
		"harness, not excused":      {setup: harnessProbe, says: probe},
		"harness name, with GPU":    {setup: func(s *site) { s.run(peer, probe+"-claim", s.channel(probe)).Resources = oneGPU }, exempt: harness, says: probe},
		"harness name, two claims":  {setup: func(s *site) { s.run(peer, probe+"-claim", s.channel(probe), gpuClaim(false)) }, exempt: harness, says: probe},
		"harness domain, other pod": {setup: func(s *site) { s.run(peer, "llm", s.channel(probe)) }, exempt: harness, says: "ns/llm"},
		"nearly the harness name":   {setup: func(s *site) { s.run(peer, probe+"x-claim", s.channel(probe+"x")) }, exempt: harness, says: probe},
	} {
		s := idleSite()
		c.setup(s)
		s.Exemption = c.exempt
		findings, warnings := s.Objections(CliqueWaits|NodeWaits), s.Warnings()
		if c.says == "" {
			assert.Empty(t, findings, name)
			assert.Equal(t, c.exempt.Harness, len(warnings) == 1, name)
		} else if assert.Equal(t, []api.Reason{api.DomainBusy}, reasons(findings), name) {
			assert.Contains(t, finding.Sum(findings).Message, c.says, name)
		}
	}
}

var oneGPU = []string{"nvidia.com/gpu"}
