package cli

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"

	"github.com/rejoin/rejoin/internal/inventory"
	"github.com/rejoin/rejoin/internal/site"
	"github.com/rejoin/rejoin/starter"
)

// A setup is what a command was told beside its request. It is kept with the debt.
type setup struct {
	Settings map[string]string `json:"settings"`
	// Named is a digest of all that a worker has to agree with.
	Named string `json:"named"`
	// TaskQueue is the run's. It is empty in an earlier release's debt.
	TaskQueue string `json:"task_queue,omitempty"`
}

func setupKey(id string) string { return "setup/" + id }

func (a *app) setup() setup {
	named := fmt.Appendf(nil, "%q %q %q %q", a.config.Kubeconfig, a.config.Context, os.Getenv("KUBECONFIG"), a.workersSettings())
	if _, chosen := a.config.Choice("inventory"); chosen {
		if nodes, err := inventory.Load(a.config.Inventory); err != nil {
			named = append(named, err.Error()...)
		} else {
			named = fmt.Appendf(named, "%q", site.Rows(nodes))
		}
	}
	return setup{Settings: a.config.Values(), Named: fmt.Sprintf("%x", sha256.Sum256(named))}
}

func (a *app) keepSetup(run starter.Options) error {
	s := a.setup()
	s.TaskQueue = run.TaskQueue
	text, err := json.Marshal(s)
	if err != nil {
		return err
	}
	return a.state.Owe(setupKey(run.ID), string(text))
}

// setupOf is zero for a run that an earlier release, or another state folder, started.
func (a *app) setupOf(id string) (s setup) {
	if text, kept, _ := a.state.Owed(setupKey(id)); kept && json.Unmarshal([]byte(text), &s) == nil {
		return s
	}
	return setup{}
}
