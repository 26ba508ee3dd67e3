package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/fleet"
	"github.com/rejoin/rejoin/internal/gate"
	"github.com/rejoin/rejoin/internal/lab"
)

const attemptsPerNode = 10

func (s *suite) measureStates(ctx context.Context, dir string) (t table, err error) {
	small, _, err := s.states(ctx, dir, s.statesNodes)
	if err != nil {
		return nil, err
	}
	large, kubectl, err := s.states(ctx, dir, 10*s.statesNodes)
	if err != nil {
		return nil, err
	}
	name := fmt.Sprintf("fleet on %d nodes", 10*s.statesNodes)
	overKubectl, slower := ratio(large.wall(), kubectl.wall()), ratio(large.wall(), small.wall())
	t.judge(name+", over kubectl get nodes", times(overKubectl), "at most 3 times", overKubectl <= 3)
	t.judge(name+", peak RSS", megabytes(large.peakRSS), "under 300 MB", large.peakRSS < 300e6)
	t.judge(fmt.Sprintf("%s over %d, time", name, s.statesNodes), times(slower), "at most 12 times", slower <= 12)
	t.note(fmt.Sprint(s.statesNodes, " nodes"), "%s", small)
	t.note(fmt.Sprint(10*s.statesNodes, " nodes"), "%s", large)
	t.note("kubectl on the same", "%s", kubectl)
	return t, nil
}

// states returns the median runs of `rejoin fleet` and of kubectl, which take turns.
func (s *suite) states(ctx context.Context, dir string, nodes int) (own, kubectl usage, err error) {
	dir = filepath.Join(dir, strconv.Itoa(nodes))
	l, err := startInertLab(ctx, dir, lab.InertNodes{Count: nodes, NoBMCs: true})
	if err != nil {
		return own, kubectl, err
	}
	defer l.Stop()
	untested, _ := s.rejoin(ctx, dir, "fleet") // it exits 3
	var report fleet.Report
	if err := json.Unmarshal(untested.stdout, &report); err != nil {
		return own, kubectl, fmt.Errorf("read the fleet's report: %w", err)
	}
	if err := givePasts(ctx, l.As("bench"), report.Nodes); err != nil {
		return own, kubectl, err
	}
	var owns, kubectls []usage
	for range 3 {
		if own, err = s.rejoin(ctx, dir, "fleet"); err != nil { // it exits 0 only if it has read each node's pass
			return own, kubectl, err
		}
		list := exec.Command(filepath.Join(l.BinDir(), "kubectl"), "get", "nodes", "-o", "json", "--kubeconfig", filepath.Join(dir, lab.KubeconfigFile), "--cache-dir", dir)
		listed, err := measure(ctx, dir, list, nil)
		if err != nil {
			return own, kubectl, err
		}
		owns, kubectls = append(owns, own), append(kubectls, listed)
	}
	return median(owns), median(kubectls), nil
}

func median(runs []usage) usage {
	return slices.SortedFunc(slices.Values(runs), func(a, b usage) int { return cmp.Compare(a.wall(), b.wall()) })[len(runs)/2]
}

func startInertLab(ctx context.Context, dir string, nodes lab.InertNodes) (*lab.Lab, error) {
	l, err := lab.Start(ctx, lab.Options{Dir: dir, Inert: true, Progress: os.Stderr})
	if err != nil {
		return nil, err
	}
	config, err := l.AddInertNodes(ctx, nodes)
	if err == nil {
		err = configure(dir, config, l.Admin())
	}
	if err != nil {
		l.Stop()
		return nil, err
	}
	say("the lab is ready with %d nodes", nodes.Count)
	return l, nil
}

// givePasts writes the records that a campaign a day would have left.
func givePasts(ctx context.Context, client lab.Client, nodes []fleet.Node) error {
	if _, err := client.CoreV1().Namespaces().Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "rejoin"}}, metav1.CreateOptions{}); err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(16)
	for _, node := range nodes {
		group.Go(func() error {
			record, err := recordOf(node)
			if err == nil {
				_, err = client.CoordinationV1().Leases("rejoin").Create(ctx, record, metav1.CreateOptions{})
			}
			return err
		})
	}
	return group.Wait()
}

func recordOf(node fleet.Node) (*coordinationv1.Lease, error) {
	past := struct {
		Node     string          `json:"node"`
		Attempts []fleet.Attempt `json:"attempts"`
	}{Node: node.Node}
	for day := range attemptsPerNode {
		at := api.At(time.Now().AddDate(0, 0, -day))
		past.Attempts = append(past.Attempts, fleet.Attempt{
			RunID: "qualify-all-" + at.Format("20060102T150405Z") + "/b6fc46/" + node.Node, At: at, RebootedAt: at, Verdict: api.Pass, ElapsedSeconds: 535.25,
			SystemUUID: node.SystemUUID, BootIDBefore: string(uuid.NewUUID()), BootIDAfter: string(uuid.NewUUID()), Software: node.Software, StartedBy: "bench",
		})
	}
	last := past.Attempts[0]
	attempts, badAttempts := json.Marshal(past)
	reboots, badReboots := json.Marshal([]gate.Reboot{{Node: node.Node, BootID: last.BootIDBefore, At: last.RebootedAt.Time, Tests: true, Closed: true}})
	return &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{
		Name: "reboot-" + node.Node, Labels: map[string]string{"rejoin/kind": "record"},
		Annotations: map[string]string{"rejoin/attempts": string(attempts), "rejoin/reboots": string(reboots)},
	}}, errors.Join(badAttempts, badReboots)
}
