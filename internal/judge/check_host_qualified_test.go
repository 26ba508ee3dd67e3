package judge

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/kube"
)

func qualifies(w *world) {
	w.node().Conditions = map[string]kube.Condition{qualification: {True: true, Message: "sha256:abc for " + w.node().BootID}}
}

var hostContract = together(func(w *world) { w.subject.HostDigest = "sha256:abc" }, qualifies)

func TestHostContractMustHoldForTheNewBoot(t *testing.T) {
	tell(t, map[string]story{
		"published again":   {setup: hostContract, events: amid(qualifies), want: pass},
		"from the old boot": {setup: hostContract, events: recovers(), want: "fail host_not_qualified"},
	})
}

func TestHostThatIsNotQualifiedIsNotRebooted(t *testing.T) {
	w := healthy()
	assert.Empty(t, w.subject.Hopeless(w.survey()), "without a contract")
	hostContract(w)
	assert.Empty(t, w.subject.Hopeless(w.survey()))
	w.subject.HostDigest = "sha256:other"
	assert.Equal(t, api.HostNotQualified, w.subject.Hopeless(w.survey())[0].Reason)
}
