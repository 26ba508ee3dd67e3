package gate

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/rejoin/rejoin/api"
)

// https://github.com/kubernetes-sigs/dra-driver-nvidia-gpu/issues/951
func TestOldDriverIsWarnedOf(t *testing.T) {
	for image, old := range map[string]bool{
		"registry.example.com/nvidia/k8s-dra-driver-gpu:v25.3.0-rc.4": true,
		"mirror:5000/dra:25.12.0@sha256:abc":                          true,
		"mirror:5000/dra:v0.4.1":                                      false,
		"mirror/dra:v0.25.3":                                          false,
		"mirror/dra:v1.0.0":                                           false,
		"mirror/dra@sha256:25.1":                                      false,
		"":                                                            false,
	} {
		s := idleSite()
		s.Subject.Driver.Image = image
		assert.Equal(t, old, slices.ContainsFunc(s.Warnings(), func(w api.Warning) bool { return w.Code == api.WarnOldDriver }), image)
	}
}

func TestRebootAloneNeedsNoHealthyDriver(t *testing.T) {
	s := idleSite()
	s.Exemption, s.Controllers[0].Stopped, s.plugin().Ready = Exemption{Harness: true}, true, false
	assert.Empty(t, s.Objections(All))
}

func TestPluginThatHasJustStartedMayYetPublish(t *testing.T) {
	for age, starting := range map[time.Duration]bool{time.Second: true, time.Hour: false} {
		s := idleSite()
		s.Channels, s.plugin().Running, s.plugin().StartedAt = map[string]bool{target: false}, true, s.At.Add(-age)
		fault, found := s.PluginFault(target, api.Timeouts{DomainForms: api.Duration(10 * time.Minute)})
		assert.True(t, found)
		assert.Equal(t, starting, fault.Starting, age)
	}
}
