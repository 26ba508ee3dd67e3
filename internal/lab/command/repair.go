package command

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"
	"github.com/spf13/cobra"

	"github.com/rejoin/rejoin/internal/lab"
)

// firstTray is the one that a scenario strikes.
const firstTray = "gb200-r1-01"

// repairFile holds the address at which a running lab takes repairs. Only its owner can read it.
func repairFile(dir string) string { return filepath.Join(dir, "lab", "repair-url") }

func repairCommand() *cobra.Command {
	var dir string
	cmd := &cobra.Command{
		Use:   "repair --dir DIR [NODE...]",
		Short: "Mend a tray of a running lab, so that its next run can pass",
		Long: `Mend a tray of a running lab, by default ` + firstTray + `, which scenarios strike.

It clears the faults of the tray and its BMC, boots the tray if it is down or a
fault has struck, and returns once it is back. Cordons, taints, tenants, the
inventory and defects of the driver stay as they are.`,
		Example: "  rejoin-lab repair --dir /tmp/lab",
		RunE: func(cmd *cobra.Command, nodes []string) error {
			if dir == "" {
				return errors.New("--dir is needed: the folder that `rejoin-lab up` was given")
			}
			if len(nodes) == 0 {
				nodes = []string{firstTray}
			}
			for _, node := range nodes {
				if err := requestRepair(cmd.Context(), dir, node); err != nil {
					return exit{exitFailure, err}
				}
				fmt.Fprintln(cmd.OutOrStdout(), node, "is repaired")
			}
			return nil
		},
	}
	cmd.Flags().StringVar(&dir, "dir", "", "the folder of the running lab")
	return cmd
}

func requestRepair(ctx context.Context, dir, node string) error {
	address, err := os.ReadFile(repairFile(dir))
	if errors.Is(err, os.ErrNotExist) || err == nil && !running(dir) {
		return fmt.Errorf("no lab is ready in %s: `rejoin-lab up` starts one", dir)
	} else if err != nil {
		return err
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, string(address)+"?node="+url.QueryEscape(node), nil)
	if err != nil {
		return err
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return fmt.Errorf("the lab in %s has stopped: %w", dir, errors.Unwrap(err))
	}
	defer resp.Body.Close()
	complaint, err := io.ReadAll(resp.Body)
	if resp.StatusCode != http.StatusOK {
		return errors.New(strings.TrimSpace(string(complaint)))
	}
	return err
}

// running is false for a lab that was killed, whose port may now be anybody's.
func running(dir string) bool {
	lock := flock.New(filepath.Join(dir, "lab.lock"))
	defer lock.Close()
	free, err := lock.TryRLock()
	return err == nil && !free
}

// serveRepairs is the lab's end of `rejoin-lab repair`.
func serveRepairs(l *lab.Lab, dir string) (stop func(), err error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	path, mux := "/"+rand.Text(), http.NewServeMux()
	mux.HandleFunc("POST "+path, func(w http.ResponseWriter, r *http.Request) {
		node := r.FormValue("node")
		if tray := l.Tray(node); tray == nil {
			http.Error(w, fmt.Sprintf("the lab has no tray %q that can break: see %s", node, filepath.Join(dir, lab.InventoryFile)), http.StatusNotFound)
		} else if err := tray.Repair(r.Context()); err != nil {
			http.Error(w, err.Error(), http.StatusConflict)
		}
	})
	server := &http.Server{Handler: mux, ReadHeaderTimeout: time.Minute}
	go func() { _ = server.Serve(listener) }() // Ends with stop.
	stop = func() { _ = server.Close() }
	if err := os.WriteFile(repairFile(dir), []byte("http://"+listener.Addr().String()+path), 0o600); err != nil {
		stop()
		return nil, err
	}
	return stop, nil
}
