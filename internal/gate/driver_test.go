package gate

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/kube"
)

func TestOwnershipIsReadFromTheDeclaration(t *testing.T) {
	env := func(values ...string) (c kube.Container) {
		for _, v := range values {
			c.Env = append(c.Env, kube.Variable{Name: "IMEX_MODE", Value: v, Indirect: v == ""})
		}
		return c
	}
	flags := func(line string) kube.Container {
		return kube.Container{Argv: []string{"bash", "-c", line}, Env: env("driverManaged").Env}
	}
	const unknown api.OwnershipMode = ""
	for name, c := range map[string]struct {
		declared kube.Container
		want     api.OwnershipMode
	}{
		"nothing":          {kube.Container{}, api.DriverManagedMode},
		"variable":         {env("hostManaged"), api.HostManagedMode},
		"last duplicate":   {env("hostManaged", "driverManaged"), api.DriverManagedMode},
		"flag with =":      {flags("run --imex-mode=hostManaged -v 4"), api.HostManagedMode},
		"flag with quotes": {flags(`set -e; run --imex-mode "hostManaged"`), api.HostManagedMode},
		"another flag":     {flags("run --imex-mode-x=hostManaged"), api.DriverManagedMode},
		"shell variable":   {flags("run --imex-mode=${MODE}"), unknown},
		"valueFrom":        {env(""), unknown},
		"envFrom":          {kube.Container{EnvFrom: true}, unknown},
		"envFrom and env":  {kube.Container{EnvFrom: true, Env: env("driverManaged").Env}, api.DriverManagedMode},
		"unheard of":       {env("fabricManaged"), unknown},
	} {
		s := idleSite()
		for _, container := range []*kube.Container{s.plugin(), s.controller()} {
			container.Argv, container.Env, container.EnvFrom = c.declared.Argv, c.declared.Env, c.declared.EnvFrom
		}
		assert.Equal(t, c.want, s.install().Mode, name)
		want := map[api.OwnershipMode][]api.Reason{unknown: {api.OwnershipUnknown}, api.HostManagedMode: {api.HostManaged}}
		assert.Equal(t, want[c.want], reasons(s.Objections(All)), name)
	}

	s := idleSite()
	s.plugin().Env = env("hostManaged").Env
	assert.Equal(t, []api.Reason{api.OwnershipUnknown}, reasons(s.Objections(All)), "controller and plugin disagree")
}

func TestPublisher(t *testing.T) {
	enabled := func(s *site) { s.plugin().Env = []kube.Variable{{Name: "GPU_CLIQUE_LABEL_ENABLED", Value: "true"}} }
	flag := func(text string) func(*site) { return func(s *site) { s.plugin().Argv = []string{"run " + text} } }
	noDiscovery := func(s *site) { s.Pods[target] = s.Pods[target][:1] }
	wroteIt := func(s *site) {
		s.Nodes[target].Writes.Labels[kube.CliqueLabel] = []kube.Write{{Manager: "compute-domain-kubelet-plugin"}}
	}
	for name, c := range map[string]struct {
		setup []func(*site)
		want  api.Publisher
	}{
		"discovery":             {nil, api.DevicePlugin},
		"driver, by variable":   {[]func(*site){noDiscovery, enabled}, api.Driver},
		"driver, by bare flag":  {[]func(*site){noDiscovery, flag("--gpu-clique-label-enabled -v 4")}, api.Driver},
		"flag beats variable":   {[]func(*site){noDiscovery, enabled, flag("--gpu-clique-label-enabled=false")}, api.UnknownPublisher},
		"both, discovery wrote": {[]func(*site){enabled}, api.DevicePlugin},
		"both, driver wrote":    {[]func(*site){enabled, wroteIt}, api.Driver},
		"driver wrote, now off": {[]func(*site){wroteIt}, api.DevicePlugin},
	} {
		s := idleSite()
		for _, setup := range c.setup {
			setup(s)
		}
		assert.Equal(t, c.want, s.install().Publisher, name)
		assert.Equal(t, c.want == api.UnknownPublisher, len(s.Objections(All)) > 0, name)
		assert.False(t, s.install().Indirect, name)
	}

	s := idleSite()
	delete(s.Nodes[target].Labels, kube.StampLabel)
	s.Subject.Driver = s.install()
	assert.Equal(t, api.WarnIndirectEvidence, s.Warnings()[0].Code)
}
