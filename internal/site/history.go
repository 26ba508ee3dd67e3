package site

import (
	"bytes"
	"context"
	"encoding/json"
	"os"
	"time"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/fleet"
	"github.com/rejoin/rejoin/internal/judge"
	"github.com/rejoin/rejoin/internal/state"
)

// Record enters a finished run in its node's history, if it is an attempt.
func (s *Site) Record(ctx context.Context, report api.Report) error {
	attempt, counts := fleet.AttemptOf(report)
	if !counts {
		return nil
	}
	return s.InCluster(ctx, report.Evidence.Cluster.UID, func() error {
		return s.Writer.AddAttempt(ctx, report.NodeID, report.Evidence.Clique, attempt)
	})
}

// Histories has every node's.
func (s *Site) Histories(ctx context.Context, clusterUID string) (map[string]fleet.History, error) {
	all, err := s.Writer.Histories(ctx)
	if err != nil {
		return nil, err
	}
	for node, attempts := range s.unrecorded(clusterUID) {
		all[node] = all[node].With(attempts...)
	}
	return all, nil
}

// HistoriesOf is a few nodes' part of [Site.Histories].
func (s *Site) HistoriesOf(ctx context.Context, clusterUID string, nodes ...string) (map[string]fleet.History, error) {
	all, unrecorded := map[string]fleet.History{}, s.unrecorded(clusterUID)
	for _, node := range nodes {
		history, err := s.Writer.History(ctx, node)
		if err != nil {
			return nil, err
		}
		all[node] = history.With(unrecorded[node]...)
	}
	return all, nil
}

// Demands are what the site asks of a pass, now.
func (s *Site) Demands() fleet.Demands {
	d := fleet.Demands{Links: judge.LinkProof(s.Config.Links) == judge.LinksRequired}
	if s.Config.CertifiedFor > 0 {
		d.Oldest = time.Now().Add(-s.Config.CertifiedFor)
	}
	return d
}

// unrecorded finds, by node, the attempts of the first release, which kept them
// in the state folder alone. What cannot be read there certifies nothing.
func (s *Site) unrecorded(clusterUID string) map[string][]fleet.Attempt {
	all, dir := map[string][]fleet.Attempt{}, s.State
	if _, err := os.Stat(s.Config.StateDir); dir == nil && err == nil {
		dir, _ = state.Open(s.Config.StateDir)
	}
	if dir == nil {
		return all
	}
	ids, _ := dir.ReportIDs()
	for _, id := range ids {
		text, _ := dir.LoadReport(id)
		for _, r := range firstReleaseReports(text) {
			if attempt, counts := fleet.AttemptOf(r); counts && r.Evidence.Cluster.UID == clusterUID {
				all[r.NodeID] = append(all[r.NodeID], attempt)
			}
		}
	}
	return all
}

func firstReleaseReports(text []byte) []api.Report {
	// Later releases give each test a version. Counting spares the parsing of a year of campaigns.
	if bytes.Count(text, []byte(`"boot_id_before"`)) <= bytes.Count(text, []byte(`"test_version"`)) {
		return nil
	}
	var saved struct {
		api.Report
		Nodes   []api.Report `json:"nodes"`
		Earlier []api.Report `json:"earlier_attempts"`
	}
	if json.Unmarshal(text, &saved) != nil {
		return nil
	}
	return append(append(saved.Nodes, saved.Earlier...), saved.Report)
}
