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

// A setting is one key: its default, as a user would type it, and where its
// value goes.
type setting struct {
	key      string
	fallback string
	field    field
}

// settings lists every key, bound to its field of c.
func (c *Config) settings() []setting {
	return []setting{
		{"kubeconfig", "", path(&c.Kubeconfig)},
		{"context", "", text(&c.Context)},
		{"inventory", "inventory.csv", path(&c.Inventory)},
		{"state_dir", defaultStateDir(), path(&c.StateDir)},
		{"namespace", "rejoin", text(&c.Namespace, namespaceName)},
		{"node_name", "", text(&c.NodeName, oneWord)},
		{"log_level", "warn", oneOf(&c.LogLevel, "debug", "info", "warn", "error")},

		{"temporal.address", "", text(&c.Temporal.Address, hostPort)},
		{"temporal.namespace", "default", text(&c.Temporal.Namespace)},
		{"temporal.task_queue", "rejoin", text(&c.Temporal.TaskQueue)},
		{"temporal.listen", "127.0.0.1:0", text(&c.Temporal.Listen, hostPort, loopback)},
		{"temporal.allow_users", "", users(&c.Temporal.AllowUsers)},
		{"temporal.ui_url", "", link(&c.Temporal.UIURL)},
		{"ui.listen", "127.0.0.1:8233", noting(&c.UI.Chosen, text(&c.UI.Listen, hostPort, loopback))},
		{"metrics.listen", "", text(&c.Metrics.Listen, hostPort)},

		{"bmc.username", "admin", text(&c.BMC.Username, userName)},
		{"bmc.password_file", "bmc-password", path(&c.BMC.PasswordFile)},
		{"bmc.passwords_file", "", path(&c.BMC.PasswordsFile)},
		{"bmc.known_file", "known-bmcs", pathBeside(&c.Inventory, &c.BMC.KnownFile)},
		{"bmc.ca_file", "", path(&c.BMC.CAFile)},
		{"bmc.insecure", "false", boolean(&c.BMC.Insecure)},
		{"bmc.reset_type", "ForceRestart", oneOf(&c.BMC.ResetType, "ForceRestart", "GracefulRestart", "PowerCycle")},
		{"bmc.timeout", "30s", timeout(&c.BMC.Timeout)},
		{"bmc.evidence", "true", boolean(&c.BMC.Evidence)},
		{"reboot_command", "", argv(&c.RebootCommand)},
		{"reboot_command_timeout", "2m", timeout(&c.RebootCommandTimeout)},

		{"probe.image", "", text(&c.Probe.Image, oneWord)},
		{"probe.image_pull_secrets", "", secretNames(&c.Probe.ImagePullSecrets)},
		{"probe.run_as_user", "", nonRootUser(&c.Probe.RunAsUser)},
		{"links", "auto", oneOf(&c.Links, "auto", "required", "off")},

		{"timeouts.domain_forms", "10m", timeout(&c.Timeouts.DomainForms)},
		{"timeouts.reboot_confirmed", "30m", timeout(&c.Timeouts.RebootConfirmed)},
		{"timeouts.node_registered", "10m", timeout(&c.Timeouts.NodeRegistered)},
		{"timeouts.clique_label_republished", "15m", timeout(&c.Timeouts.CliqueLabelRepublished)},
		{"timeouts.daemon_rescheduled", "25m", timeout(&c.Timeouts.DaemonRescheduled)},
		{"timeouts.domain_ready", "30m", timeout(&c.Timeouts.DomainReady)},
		{"timeouts.peers_connected", "10m", timeout(&c.Timeouts.PeersConnected)},
		{"settle", "30s", pause(&c.Settle)},
		{"slow_after", "15m", timeout(&c.SlowAfter)},
		{"certified_for", "0s", pause(&c.CertifiedFor)},
		{"trays_per_rack", "0", count(&c.TraysPerRack)},

		{"maintenance.labels", "k8saas.nvidia.com/ManagedByNVSentinel=false", marks(&c.Maintenance.Labels, labelValue)},
		{"maintenance.annotations", "", marks(&c.Maintenance.Annotations)},
		{"maintenance.skip", "false", boolean(&c.Maintenance.Skip)},
		{"maintenance.healthy_timeout", "15m", timeout(&c.Maintenance.HealthyTimeout)},
		{"maintenance.quiet", "45s", pause(&c.Maintenance.Quiet)},
		{"automatic_managers", "", words(&c.AutomaticManagers)},
		{"gpu_resources", "", words(&c.GPUResources)},

		{"host_contract.profile", "", text(&c.HostContract.Profile)},
		{"host_contract.profile_version", "", text(&c.HostContract.ProfileVersion)},
		{"host_contract.contract_version", "", text(&c.HostContract.ContractVersion)},
		{"host_contract.artifact", "", text(&c.HostContract.Artifact)},
		{"host_contract.digest", "", text(&c.HostContract.Digest, digest)},

		// The later key wins, so that REJOIN_WEBHOOK_URL overrides a url_file.
		{"webhook.url_file", "", secretLinkFile(&c.Webhook.URL)},
		{"webhook.url", "", secretLink(&c.Webhook.URL)},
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
