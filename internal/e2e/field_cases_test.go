package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// fieldCases are mistakes that other tools for rebooting nodes have made in
// public, each with the tests that keep rejoin from repeating it. A name in
// lower case is a scenario, which TestScenarios or a test of its own plays.
var fieldCases = []struct {
	name, report string
	tests        []string
}{
	{"reboot taken on trust", "medik8s/self-node-remediation#258", []string{"never-down"}},
	{"reboot too fast to see", "rh-ecosystem-edge/eco-gotests#1340", []string{"quick", "kubelet-restart", "daemon-stale", "entry-stale"}},
	{"failed request in progress for ever", "NVIDIA/NVSentinel#1808", []string{"TestRebootThatTheBMCDoesNotAccept", "TestMixedRack"}},
	{"nothing retried, or too much", "NVIDIA/NVSentinel#1805", []string{"reply-lost", "TestWatchesExpireAndTheAPIMissesTheRecovery", "TestNotSent"}},
	{"another reset type than asked for", "NVIDIA/NVSentinel#1818", []string{"TestResetTypes", "TestFirmwareDroppedForceRestart", "TestBadTrayOrBMCStopsAtMostItsOwnRack"}},
	{"controller reboots its own host", "kubevirt/machine-remediation#84", []string{"TestCampaignSparesTheWorkersOwnNode", "TestKillBetweenRecordAndRequest", "TestCampaignGoesOnAfterEachKill"}},
	{"marks left behind", "kubereboot/kured#955", []string{"TestPauseResumeAndCancel", "TestCleanAfterTerminate", "TestCertifyNodeReportsWhatItCouldNotRemove"}},
	{"somebody else's cordon or label undone", "NVIDIA/k8s-driver-manager#212", []string{"cordoned", "TestMixedRack", "TestOverlappingWindowsRestoreWhatWasThere"}},
	{"each failed reboot frees the next", "kubereboot/kured#847", []string{"TestBadTrayOrBMCStopsAtMostItsOwnRack", "TestHaltAtMaxFailuresThenRetryFromTheSavedReport", "TestSecondRunInACliqueIsRefused", "TestCleanAfterTerminate"}},
	{"next window starts from the top", "kubereboot/kured#620", []string{"TestCampaignExpiresAndIsContinuedLater"}},
	{"one bad node stops the cluster", "NVIDIA/gpu-operator#688", []string{"TestBadTrayOrBMCStopsAtMostItsOwnRack", "TestSelectionAccountsForEveryNode"}},
	{"one reboot taken for two, or two for one", "medik8s/node-healthcheck-operator#274", []string{"flap", "second-reboot", "TestRemediators"}},
	{"crash loop that heals, or does not", "kubernetes-sigs/dra-driver-nvidia-gpu#1264", []string{"plugin-restarts", "TestFailureExplainsItselfAlsoWhileWaiting"}},
	{"nothing checked, all passed", "NVIDIA/ai-cloud-validation#652", []string{"TestCampaignThatCanTestNothingIsNoPass", "TestSelectionAccountsForEveryNode"}},
	{"cordoned node drops out of the count", "NVIDIA/cluster-readiness-engine#84", []string{"TestSelectionAccountsForEveryNode", "TestOnlyExcusedTraysMayGoUntestedInAPass"}},
	{"wait ends without a report", "NVIDIA/cluster-readiness-engine#79", []string{"TestCampaignGoesOnAfterEachKill", "TestCancelInEveryStep"}},
}

// This asserts nothing of the product. It keeps the table above true.
func TestEveryFieldCaseStillHasItsTests(t *testing.T) {
	var source strings.Builder
	for _, pattern := range []string{"../*/*_test.go", "../../workflows/*_test.go"} {
		files, err := filepath.Glob(pattern)
		require.NoError(t, err)
		for _, file := range files {
			text, err := os.ReadFile(file)
			require.NoError(t, err)
			source.Write(text)
		}
	}
	for _, c := range fieldCases {
		t.Run(c.name, func(t *testing.T) {
			for _, test := range c.tests {
				if strings.HasPrefix(test, "Test") {
					assert.True(t, strings.Contains(source.String(), "func "+test+"("), "%s, for %s", test, c.report)
				} else {
					assert.Empty(t, named(t, test).Needs, "the scenario %s is played", test)
				}
			}
		})
	}
}
