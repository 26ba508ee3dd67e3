package lab

import (
	"bytes"
	"encoding/csv"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/rejoin/rejoin/internal/lab/redfish"
)

// The files that [Config.Write] makes, and the kubeconfig that they refer to.
const (
	ConfigFile     = "rejoin.yaml"
	InventoryFile  = "inventory.csv"
	PasswordFile   = "bmc-password"
	KubeconfigFile = "kubeconfig"
	StateDir       = "lab/state" // emptied with the rest, since old runs are bound to an old cluster
)

// Row is a line of the inventory.
type Row struct {
	Node, BMC, Rack, Fingerprint string
	OutsideNVLink                bool
	Serial                       string
}

// Config is what rejoin needs to be told to work in the lab.
type Config struct {
	Inventory  []Row
	Password   string
	Namespace  string
	Timeouts   map[string]time.Duration // by their keys in rejoin.yaml
	Settle     time.Duration
	SlowAfter  time.Duration
	NoEvidence bool // bmc.evidence is false
	// Extra are further top-level keys of rejoin.yaml. They win over the lab's own.
	Extra map[string]any
}

// Timeouts are the keys that [Config.Timeouts] starts with. Every release knows them.
var Timeouts = []string{"domain_forms", "reboot_confirmed", "node_registered", "clique_label_republished", "daemon_rescheduled", "domain_ready"}

// Config covers the rack and its neighbours. Its timeouts leave room for a loaded machine.
func (r *Rack) Config() Config {
	timing := r.spec.Timing.withDefaults()
	config := r.lab.config(r.Namespace, 2*time.Minute+r.lab.opts.Grace+timing.Down+timing.Recovery)
	for _, t := range r.Nodes() {
		t.mu.Lock()
		config.Inventory = append(config.Inventory, Row{Node: t.Name, BMC: t.listedBMC.URL, Rack: t.rack.Name, Fingerprint: t.listedBMC.Fingerprint, OutsideNVLink: t.install == nil})
		t.mu.Unlock()
	}
	return config
}

func (l *Lab) config(namespace string, timeout time.Duration) Config {
	config := Config{
		Password: l.password, Namespace: namespace, Settle: 3 * time.Second, SlowAfter: timeout,
		Timeouts: map[string]time.Duration{}, Extra: map[string]any{},
	}
	for _, key := range Timeouts {
		config.Timeouts[key] = timeout
	}
	return config
}

// Write writes the configuration, the inventory and the BMC password into dir.
func (c Config) Write(dir string) error {
	bmc := fields{"username": redfish.Username, "password_file": PasswordFile}
	if c.NoEvidence {
		bmc["evidence"] = false
	}
	settings := fields{
		"kubeconfig": KubeconfigFile, "inventory": InventoryFile, "state_dir": StateDir, "namespace": c.Namespace,
		"ui":          fields{"listen": "127.0.0.1:0"},
		"bmc":         bmc,
		"maintenance": fields{"quiet": time.Second},
		"timeouts":    c.Timeouts, "settle": c.Settle, "slow_after": c.SlowAfter,
	}
	maps.Copy(settings, c.Extra)
	config, err := yaml.Marshal(settings)
	if err != nil {
		return err
	}
	return errors.Join(
		os.WriteFile(filepath.Join(dir, InventoryFile), c.inventory(), 0o644),
		os.WriteFile(filepath.Join(dir, PasswordFile), []byte(c.Password+"\n"), 0o600),
		os.WriteFile(filepath.Join(dir, ConfigFile), config, 0o644),
	)
}

func (c Config) inventory() []byte {
	columns := 4
	if slices.ContainsFunc(c.Inventory, func(row Row) bool { return row.Serial != "" }) {
		columns += 2
	} else if slices.ContainsFunc(c.Inventory, func(row Row) bool { return row.OutsideNVLink }) {
		columns++
	}
	records := [][]string{[]string{"node", "bmc", "rack", "fingerprint", "nvlink", "serial"}[:columns]}
	for _, row := range c.Inventory {
		records = append(records, []string{row.Node, row.BMC, row.Rack, row.Fingerprint, strconv.FormatBool(!row.OutsideNVLink), row.Serial}[:columns])
	}
	var out bytes.Buffer
	_ = csv.NewWriter(&out).WriteAll(records) // A buffer takes everything.
	return out.Bytes()
}
