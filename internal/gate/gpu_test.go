package gate

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/rejoin/rejoin/internal/kube"
)

func TestAnyPodThatMayUseAGPUMakesItsCliqueBusy(t *testing.T) {
	requests := func(name string) func(*kube.Pod) { return func(p *kube.Pod) { p.Resources = []string{name} } }
	sees := func(runtime, devices string) func(*kube.Pod) {
		return func(p *kube.Pod) {
			p.RuntimeClass, p.Containers[0].Env = runtime, []kube.Variable{{Name: "NVIDIA_VISIBLE_DEVICES", Value: devices}}
		}
	}
	ownedBy := func(group, kind string) func(*kube.Pod) {
		return func(p *kube.Pod) { p.RuntimeClass, p.OwnerAPI, p.Owner.Kind = "nvidia", group+"/v1", kind }
	}
	for name, c := range map[string]struct {
		edit func(*kube.Pod)
		busy bool
	}{
		"a MIG slice":           {requests("nvidia.com/mig-1g.23gb"), true},
		"a GPU by its model":    {requests("nvidia.com/GB200"), true},
		"another scheduler's":   {requests("volcano.sh/vgpu-number"), true},
		"the site's own name":   {requests("example.com/accelerator"), true},
		"a name it has not":     {requests("example.com/dongle"), false},
		"a network card":        {requests("nvidia.com/hostdev"), false},
		"all, by the runtime":   {sees("nvidia", "all"), true},
		"the default runtime":   {sees("", "0,1"), true},
		"none":                  {sees("nvidia", "void"), false},
		"the image's own wish":  {func(p *kube.Pod) { p.RuntimeClass = "nvidia" }, true},
		"a mounted device":      {func(p *kube.Pod) { p.MountsGPU = true }, true},
		"an agent":              {ownedBy("apps", kube.KindDaemonSet), false},
		"the operator's":        {ownedBy("nvidia.com", "ClusterPolicy"), false},
		"another ClusterPolicy": {ownedBy("kyverno.io", "ClusterPolicy"), true},
	} {
		s := idleSite()
		s.GPUResources = []string{"example.com/accelerator"}
		c.edit(s.serve(peer, "llm"))
		assert.Equal(t, c.busy, len(s.Objections(All)) > 0, name)
	}
}
