package state

import (
	"crypto/rand"
	"encoding/json"
	"os"
)

// Server says where the folder's embedded Temporal server listens.
type Server struct {
	Address string `json:"address"`
	UI      string `json:"ui"` // base URL; empty if there is no UI
	PID     int    `json:"pid"`
	// Instance names the lock that the server holds while it owns Address.
	// Unlike a port or a process ID, it never passes to somebody else.
	Instance string `json:"instance"`
}

// Publish tells other commands that this process serves the folder. Call
// withdraw before giving up the address.
func (d *Dir) Publish(address, ui string) (withdraw func(), err error) {
	if last, _ := d.Server(); last.Instance != "" {
		d.sweep(last.Instance)
	}
	s := Server{Address: address, UI: ui, PID: os.Getpid(), Instance: "server-" + rand.Text()}
	release, err := d.Announce(s.Instance)
	if err != nil {
		return nil, err
	}
	if err := writeJSON(d.join(serverFile), s); err != nil {
		release()
		return nil, err
	}
	return func() {
		_ = os.Remove(d.join(serverFile))
		release()
	}, nil
}

// Server returns the server last published, and whether it is still up. Only
// while it is up does its address lead to this folder's runs.
func (d *Dir) Server() (s Server, up bool) {
	data, err := os.ReadFile(d.join(serverFile))
	if err != nil || json.Unmarshal(data, &s) != nil {
		return Server{}, false
	}
	return s, d.Present(s.Instance)
}
