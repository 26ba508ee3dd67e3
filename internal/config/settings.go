package config

import (
	"os"
	"path/filepath"
	"strings"
)

// PasswordVariable holds the BMC password where no file does.
const PasswordVariable = "REJOIN_BMC_PASSWORD"

// NodePlaceholder stands for the node's name in Config.RebootCommand.
const NodePlaceholder = "{node}"

// A setting is one key: its default, as a user would type it, where its value
// goes, and what the manual says of it.
type setting struct {
	key      string
	fallback string
	field    field
	meaning  string
}

// settings lists every key, bound to its field of c.
func (c *Config) settings() []setting {
	return []setting{
		{"kubeconfig", "", path(&c.Kubeconfig), "Unset, kubectl's rules apply, and then the pod's own account"},
		{"context", "", text(&c.Context), "The kubeconfig's context"},
		{"inventory", "inventory.csv", path(&c.Inventory), "The file that maps nodes to BMCs"},
		{"state_dir", defaultStateDir(), path(&c.StateDir), "The state folder. It follows `XDG_STATE_HOME`; with no home it is `/var/lib/rejoin`"},
		{"namespace", "rejoin", text(&c.Namespace, namespaceName), "The probe's namespace, made if absent"},
		{"node_name", "", text(&c.NodeName, oneWord), "The worker's own node, which is never rebooted"},
		{"log_level", "warn", oneOf(&c.LogLevel, "debug", "info", "warn", "error"), "Or `debug`, `info`, `error`"},

		{"temporal.address", "", text(&c.Temporal.Address, hostPort), "`host:port` of a Temporal cluster, in place of the embedded server"},
		{"temporal.namespace", "default", text(&c.Temporal.Namespace), "Its namespace"},
		{"temporal.task_queue", "rejoin", text(&c.Temporal.TaskQueue), "One for each Kubernetes cluster"},
		{"temporal.listen", "127.0.0.1:0", text(&c.Temporal.Listen, hostPort, loopback), "The embedded server's loopback address. Port 0 picks a free one"},
		{"temporal.allow_users", "", users(&c.Temporal.AllowUsers), "This host's other users who may reach the embedded server and its UI"},
		{"temporal.ui_url", "", link(&c.Temporal.UIURL), "Base link of an external Temporal's UI"},
		{"ui.listen", "127.0.0.1:8233", noting(&c.UI.Chosen, text(&c.UI.Listen, hostPort, loopback)), "The embedded UI's loopback address"},
		{"metrics.listen", "", text(&c.Metrics.Listen, hostPort), "Where a worker serves health and metrics"},

		{"bmc.username", "admin", text(&c.BMC.Username, userName), "The BMCs' account"},
		{"bmc.password_file", "bmc-password", path(&c.BMC.PasswordFile), "A file with its password alone"},
		{"bmc.passwords_file", "", path(&c.BMC.PasswordsFile), "A CSV file of each node's own password, which wins over any other"},
		{"bmc.known_file", "known-bmcs", pathBeside(&c.Inventory, &c.BMC.KnownFile), "What `rejoin trust` has stored. The path starts at the inventory's folder"},
		{"bmc.ca_file", "", path(&c.BMC.CAFile), "PEM certificates that sign the BMCs', in place of the system's roots"},
		{"bmc.insecure", "false", boolean(&c.BMC.Insecure), "Verify no certificate that is not pinned"},
		{"bmc.reset_type", "ForceRestart", oneOf(&c.BMC.ResetType, "ForceRestart", "GracefulRestart", "PowerCycle"), "Or `GracefulRestart`, `PowerCycle`"},
		{"bmc.timeout", "30s", timeout(&c.BMC.Timeout), "Limit of one request"},
		{"bmc.evidence", "true", boolean(&c.BMC.Evidence), "Read hardware, boot progress and logs"},
		{"reboot_command", "", argv(&c.RebootCommand), "A list of arguments with `{node}`, in place of Redfish"},
		{"reboot_command_timeout", "2m", timeout(&c.RebootCommandTimeout), "It is killed after this"},

		{"probe.image", "", text(&c.Probe.Image, oneWord), "In place of the driver's own image"},
		{"probe.image_pull_secrets", "", secretNames(&c.Probe.ImagePullSecrets), "Secrets in the probe's namespace that its image needs"},
		{"probe.run_as_user", "", nonRootUser(&c.Probe.RunAsUser), "Unset, the first of the namespace's OpenShift range, or else 65534"},
		{"links", "auto", oneOf(&c.Links, "auto", "required", "off"), "Or `required`, `off`: whether a pass proves the IMEX links"},

		{"timeouts.domain_forms", "10m", timeout(&c.Timeouts.DomainForms), "From the probe's creation"},
		{"timeouts.reboot_confirmed", "30m", timeout(&c.Timeouts.RebootConfirmed), "From the reboot request"},
		{"timeouts.node_registered", "10m", timeout(&c.Timeouts.NodeRegistered), "From the confirmed reboot"},
		{"timeouts.clique_label_republished", "15m", timeout(&c.Timeouts.CliqueLabelRepublished), "Likewise"},
		{"timeouts.daemon_rescheduled", "25m", timeout(&c.Timeouts.DaemonRescheduled), "Likewise"},
		{"timeouts.domain_ready", "30m", timeout(&c.Timeouts.DomainReady), "Likewise"},
		{"timeouts.peers_connected", "10m", timeout(&c.Timeouts.PeersConnected), "From when the daemon's stage holds"},
		{"settle", "30s", pause(&c.Settle), "How long all stages must go on holding"},
		{"slow_after", "15m", timeout(&c.SlowAfter), "A longer recovery gets the warning `slow`"},
		{"certified_for", "0s", pause(&c.CertifiedFor), "A pass is stale after this; 0 is never"},
		{"trays_per_rack", "0", count(&c.TraysPerRack), "A rack with fewer is incomplete"},

		{"maintenance.labels", "k8saas.nvidia.com/ManagedByNVSentinel=false", marks(&c.Maintenance.Labels, labelValue), "A window's labels, as a mapping or a list of `key=value`; `[]` for none"},
		{"maintenance.annotations", "", marks(&c.Maintenance.Annotations), "Likewise. Neither may name a key that a stage reads"},
		{"maintenance.skip", "false", boolean(&c.Maintenance.Skip), "Runs open no window, and warn where they would have"},
		{"maintenance.healthy_timeout", "15m", timeout(&c.Maintenance.HealthyTimeout), "Longest wait for healthy nodes before a window closes"},
		{"maintenance.quiet", "45s", pause(&c.Maintenance.Quiet), "How long they must have been healthy"},
		{"automatic_managers", "", words(&c.AutomaticManagers), "This site's field managers that are not people"},
		{"gpu_resources", "", words(&c.GPUResources), "Further resource names that mean GPU work"},

		{"host_contract.profile", "", text(&c.HostContract.Profile), "The host's profile. Set all five of these, or none"},
		{"host_contract.profile_version", "", text(&c.HostContract.ProfileVersion), "Its version"},
		{"host_contract.contract_version", "", text(&c.HostContract.ContractVersion), "The contract's version"},
		{"host_contract.artifact", "", text(&c.HostContract.Artifact), "The document's path on the host"},
		{"host_contract.digest", "", text(&c.HostContract.Digest, digest), "Its `sha256:` digest"},

		// Of these two, the one from the higher layer counts, or else the later.
		{"webhook.url_file", "", secretLinkFile(&c.Webhook.URL), "A file with the webhook's URL"},
		{"webhook.url", "", secretLink(&c.Webhook.URL), "Where events are posted. It is treated as a secret"},
	}
}

// flagNames maps the keys that have a flag to it.
var flagNames = map[string]string{
	"kubeconfig":       "kubeconfig",
	"context":          "context",
	"inventory":        "inventory",
	"state_dir":        "state-dir",
	"temporal.address": "temporal-address",
}

// temporalVariables are Temporal's own, which rank just below the file.
var temporalVariables = map[string]string{
	"temporal.address":   "TEMPORAL_ADDRESS",
	"temporal.namespace": "TEMPORAL_NAMESPACE",
}

func (s setting) variable() string {
	return "REJOIN_" + strings.ToUpper(strings.ReplaceAll(s.key, ".", "_"))
}

func defaultStateDir() string {
	if dir := os.Getenv("XDG_STATE_HOME"); filepath.IsAbs(dir) {
		return filepath.Join(dir, "rejoin")
	}
	if _, err := os.UserHomeDir(); err != nil {
		return "/var/lib/rejoin" // a system service has no home
	}
	return "~/.local/state/rejoin"
}

// Defaults is the configuration with nothing chosen.
func Defaults() *Config {
	c := &Config{}
	for _, s := range c.settings() {
		if s.fallback != "" {
			_ = s.field.store(value{text: s.fallback}) // every Load parses these too
		}
	}
	return c
}
