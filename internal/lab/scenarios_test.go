package lab_test

import (
	"context"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rejoin/rejoin/internal/lab"
	"github.com/rejoin/rejoin/internal/lab/scenario"
)

// TestScenariosDoWhatTheySay plays each scenario with a tenant in place of the
// probe. Exactly the stages that it expects to be unmet must stay unmet.
// Subtle scenarios are made to fool so simple an opinion, and are left out.
func TestScenariosDoWhatTheySay(t *testing.T) {
	if os.Getenv("LAB_SCENARIOS") == "" {
		t.Skip("takes two CPU-minutes: set LAB_SCENARIOS=1 after changing a simulator or a scenario")
	}
	t.Parallel()
	for _, s := range scenario.All() {
		if s.Subtle {
			continue
		}
		t.Run(s.Name, func(t *testing.T) {
			t.Parallel()
			s.Rack.Trays = min(s.Rack.Trays, 3)
			if s.Rack.Trays == 0 {
				s.Rack.Trays = 2
			}
			ctx, rack := newRack(t, s.Rack)
			require.NoError(t, s.Stage(ctx, rack))
			if s.Want.Resets == 0 {
				require.Empty(t, rack.Resets())
				return
			}
			if s.Rack.Tenant == nil {
				require.NoError(t, rack.StartTenant(ctx, lab.Tenant{}))
			}
			play(ctx, t, s, rack)
		})
	}
}

func play(ctx context.Context, t *testing.T, s scenario.Scenario, rack *lab.Rack) {
	target := rack.Target()
	before := take(target)
	reset(ctx, t, rack)
	if s.Rack.Fault.OnReset != lab.IgnoresReset {
		require.NoError(t, target.Await(ctx, lab.PowerLost))
	}
	if s.Rack.Fault.OnReset == lab.RestartsKubelet {
		require.NoError(t, target.Await(ctx, lab.Unreachable, lab.NodeSchedulable))
	}
	require.NoError(t, rack.AwaitScripts(ctx))
	// Long enough for a stage to come true, if the lab were wrongly going to let it.
	for since := time.Now(); time.Since(since) < 4*time.Second; {
		got := unmet(before, rack, s.Rack.Driver)
		if !slices.Equal(got, s.Want.Unmet) {
			since = time.Now()
		}
		require.NoError(t, lab.Pause(ctx, 100*time.Millisecond), "unmet: %v, want %v\n%v", got, s.Want.Unmet, target.Truth())
	}
}

type baseline struct{ bootID, timestamp, discovery, plugin, daemon, workload string }

func take(tray *lab.Tray) baseline {
	node := tray.Node()
	if node == nil {
		return baseline{}
	}
	return baseline{
		node.Status.NodeInfo.BootID, node.Labels[lab.LabelTimestamp], containerID(tray.Pod(lab.DiscoveryPod)),
		containerID(tray.Pod(lab.PluginPod)), containerID(tray.Pod(lab.DaemonPod)), containerID(tray.Pod(lab.WorkloadPod)),
	}
}

// unmet is a second, much simpler opinion on the five stages.
func unmet(before baseline, rack *lab.Rack, driver lab.Driver) (stages []string) {
	target := rack.Target()
	now, node, daemon := take(target), target.Node(), target.Pod(lab.DaemonPod)
	booted := node != nil && now.bootID != before.bootID
	published := now.timestamp != before.timestamp
	switch {
	case driver.Publisher == lab.DriverPlugin:
		published = now.plugin != before.plugin && lab.PodReady(target.Pod(lab.PluginPod))
	case driver.NoTimestamp:
		published = now.discovery != before.discovery
	}
	daemonBack := booted && now.daemon != before.daemon && lab.PodReady(daemon)
	check := func(stage string, holds bool) {
		if !holds {
			stages = append(stages, stage)
		}
	}
	check("reboot_confirmed", booted)
	check("node_registered", booted && nodeReady(node) && len(node.Spec.Taints) == 0 && !node.Spec.Unschedulable)
	check("clique_label_republished", booted && published && node.Labels[lab.LabelClique] == rack.Clique)
	check("daemon_rescheduled", daemonBack)
	check("domain_ready", daemonBack && now.workload != before.workload && lab.PodReady(target.Pod(lab.WorkloadPod)) && whole(rack, daemon.Status.PodIP))
	return stages
}

func whole(rack *lab.Rack, daemonIP string) bool {
	domain := rack.Target().Domain()
	if domain == nil {
		return false
	}
	entry, _ := domain.Status.Entry(rack.Target().Name)
	return domain.Status.Ready() && len(domain.Status.Nodes) == len(rack.Trays) &&
		entry.IP == daemonIP && entry.Clique == rack.Clique && entry.Status != "NotReady"
}
