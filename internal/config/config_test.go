package config

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/spf13/pflag"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
	"golang.org/x/text/encoding/unicode"
)

// isolate gives the test an empty working directory and none of our variables.
func isolate(t *testing.T) (cwd string) {
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "REJOIN_") || strings.HasPrefix(name, "TEMPORAL_") {
			t.Setenv(name, "")
		}
	}
	t.Setenv("XDG_STATE_HOME", "")
	t.Setenv("HOME", "/home/op")
	cwd = t.TempDir()
	t.Chdir(cwd)
	return cwd
}

func write(t *testing.T, text string) string {
	file := filepath.Join(t.TempDir(), "site.yaml")
	require.NoError(t, os.WriteFile(file, []byte(text), 0o600))
	return file
}

func load(t *testing.T, text string, args ...string) *Config {
	t.Helper()
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags.String("inventory", "unused-flag-default", "")
	flags.String("temporal-address", "", "")
	require.NoError(t, flags.Parse(args))
	c, err := Load(write(t, text), flags)
	require.NoError(t, err)
	return c
}

func TestDefaults(t *testing.T) {
	cwd := isolate(t)
	t.Setenv("REJOIN_NODE", "set by a harness")
	c, err := Load("", nil)
	require.NoError(t, err)
	const m = time.Minute
	assert.Equal(t, &Config{
		Inventory: cwd + "/inventory.csv",
		StateDir:  "/home/op/.local/state/rejoin",
		Namespace: "rejoin",
		Temporal:  Temporal{Namespace: "default", TaskQueue: "rejoin", Listen: "127.0.0.1:0"},
		UI:        UI{Listen: "127.0.0.1:8233"},
		BMC:       BMC{Username: "admin", PasswordFile: cwd + "/bmc-password", ResetType: "ForceRestart", Timeout: m / 2, Evidence: true, KnownFile: cwd + "/known-bmcs"},
		Timeouts:  Timeouts{10 * m, 30 * m, 10 * m, 15 * m, 25 * m, 30 * m, 10 * m},
		Links:     "auto",
		Settle:    m / 2,
		SlowAfter: 15 * m,
		Maintenance: Maintenance{
			Labels:         map[string]string{"k8saas.nvidia.com/ManagedByNVSentinel": "false"},
			HealthyTimeout: 15 * m,
			Quiet:          45 * time.Second,
		},
		RebootCommandTimeout: 2 * m,
		LogLevel:             "warn",
	}, c)

	t.Setenv("XDG_STATE_HOME", "/state")
	assert.Equal(t, "/state/rejoin", load(t, "").StateDir)
}

func TestWhichFileIsRead(t *testing.T) {
	isolate(t)
	namespace := func(file string) string {
		c, err := Load(file, nil)
		require.NoError(t, err)
		return c.Namespace
	}
	require.NoError(t, os.WriteFile("rejoin.yaml", []byte("namespace: here"), 0o600))
	assert.Equal(t, "here", namespace(""))
	t.Setenv("REJOIN_CONFIG", write(t, "namespace: variable"))
	assert.Equal(t, "variable", namespace(""))
	assert.Equal(t, "named", namespace(write(t, "namespace: named")))
	_, err := Load("absent.yaml", nil)
	assert.EqualError(t, err, "config absent.yaml: no such file or directory")
}

func TestPrecedence(t *testing.T) {
	isolate(t)
	const file = "temporal: {address: 'file:1'}"
	t.Setenv("TEMPORAL_ADDRESS", "fallback:1")
	t.Setenv("TEMPORAL_NAMESPACE", "theirs")
	assert.Equal(t, "fallback:1", load(t, "").Temporal.Address)
	assert.Equal(t, "theirs", load(t, file).Temporal.Namespace)
	assert.Empty(t, load(t, `temporal: {address: ""}`).Temporal.Address, "the file asks for the embedded server")
	assert.Equal(t, "file:1", load(t, file).Temporal.Address)
	t.Setenv("REJOIN_TEMPORAL_ADDRESS", "variable:1")
	assert.Equal(t, "variable:1", load(t, file).Temporal.Address)
	assert.Equal(t, "flag:1", load(t, file, "--temporal-address=flag:1").Temporal.Address)
	assert.Empty(t, load(t, file, "--temporal-address=").Temporal.Address)
}

func TestPathsStartWhereTheyWereWritten(t *testing.T) {
	cwd := isolate(t)
	c := load(t, "kubeconfig: ~/kube\nbmc: {ca_file: tls/ca.pem}\nreboot_command: [./reboot, {node}, 010]")
	dir := filepath.Dir(c.File)
	assert.Equal(t, "/home/op/kube", c.Kubeconfig)
	assert.Equal(t, dir+"/tls/ca.pem", c.BMC.CAFile)
	assert.Equal(t, dir+"/inventory.csv", c.Inventory)
	assert.Equal(t, []string{dir + "/reboot", "{node}", "010"}, c.RebootCommand)

	assert.Equal(t, cwd+"/flag.csv", load(t, "inventory: a.csv", "--inventory=flag.csv").Inventory)
	t.Setenv("REJOIN_INVENTORY", "variable.csv")
	assert.Equal(t, cwd+"/variable.csv", load(t, "inventory: a.csv").Inventory)
}

func TestListsAndChoices(t *testing.T) {
	isolate(t)
	assert.Empty(t, load(t, "maintenance: {labels: []}").Maintenance.Labels)
	assert.Equal(t, map[string]string{"a.io/Keep": "true"}, load(t, "maintenance: {labels: {a.io/Keep: true}}").Maintenance.Labels)
	assert.Equal(t, map[string]string{"note": "a=b, c"}, load(t, "maintenance: {annotations: ['note=a=b, c']}").Maintenance.Annotations)
	assert.True(t, load(t, "ui: {listen: '127.0.0.1:8233'}").UI.Chosen)
	assert.Zero(t, load(t, "settle: 0s").Settle)

	t.Setenv("REJOIN_AUTOMATIC_MANAGERS", "argocd, flux")
	t.Setenv("REJOIN_REBOOT_COMMAND", `["tool", "a,b {node}"]`)
	t.Setenv("REJOIN_TIMEOUTS_DOMAIN_READY", "1h 30m")
	c := load(t, "automatic_managers: [other]")
	assert.Equal(t, []string{"argocd", "flux"}, c.AutomaticManagers)
	assert.Equal(t, []string{"tool", "a,b {node}"}, c.RebootCommand)
	assert.Equal(t, 90*time.Minute, c.Timeouts.DomainReady)
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	isolate(t)
	const clean = "context: 1.10\nbmc:\n  insecure: true\n  reset_type: PowerCycle\n"
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	require.NoError(t, err)
	for name, text := range map[string]string{
		"clean":          clean,
		"BOM":            "\ufeff" + clean,
		"UTF-16":         utf16,
		"CRLF":           strings.ReplaceAll(clean, "\n", "\r\n"),
		"upper case":     strings.ToUpper(clean),
		"empty sections": clean + "timeouts:\nui: {}\nsettle:\n",
		"markers":        "---\n" + clean + "---\n",
		"dotted keys":    "context: '1.10'\nbmc.insecure: yes\nbmc.reset_type: powercycle",
		"JSON":           `{"context": "1.10", "bmc": {"insecure": true, "reset_type": "PowerCycle"}}`,
	} {
		t.Run(name, func(t *testing.T) {
			c := load(t, text)
			assert.Equal(t, "1.10", c.Context)
			assert.True(t, c.BMC.Insecure)
			assert.Equal(t, "PowerCycle", c.BMC.ResetType)
			assert.Equal(t, 30*time.Second, c.Settle)
		})
	}
}

func TestErrorsNameTheCause(t *testing.T) {
	isolate(t)
	for text, want := range map[string]string{
		"timeouts:\n  domain_redy: 1m":                 `line 2: unknown key "timeouts.domain_redy"; did you mean "timeouts.domain_ready"?`,
		"timeots:\n  domain_ready: 1m":                 `did you mean "timeouts"?`,
		"domain_ready: 1m":                             `did you mean "timeouts.domain_ready"?`,
		"timeouts: {settle: 1m}":                       `did you mean "settle"?`,
		"stateDir: x":                                  `did you mean "state_dir"?`,
		"bmc: {user: x}":                               `did you mean "bmc.username"?`,
		"frobnicate:":                                  "lists the keys",
		"\nsettle: 30":                                 "line 2: settle: 30 needs a unit",
		"settle: soon":                                 "not a duration",
		"settle: -1s":                                  "negative",
		"slow_after: 99999h":                           "more than a year",
		"timeouts: {domain_ready: 0s}":                 "more than zero",
		"timeouts: 10m":                                "expected keys and values",
		"settle: [1s]":                                 "takes one value",
		"settle: 1s\nSettle: 2s":                       "line 2: settle is already set on line 1",
		"bmc:\n\tusername: x":                          "line 2 is indented with a tab",
		"context: “prod”":                              "curly quotes",
		"settle: 1s\n---\nsettle: 2s":                  "second YAML document",
		"bmc: {password: hunter2}":                     "REJOIN_BMC_PASSWORD",
		"bmc: {password:hunter2}":                      "REJOIN_BMC_PASSWORD",
		"bmc: {password: *hunter2}":                    "put it in quotes",
		"hunter2":                                      "expected keys and values",
		"bmc: {username: 'root:hunter2'}":              "user name alone",
		"bmc: {reset_type: ForceOff}":                  "ForceRestart, GracefulRestart, PowerCycle",
		"bmc: {insecure: maybe}":                       "neither true nor false",
		"bmc: &b {<<: *b}":                             "merges itself",
		"namespace: My_Space":                          "not a namespace name",
		"ui: {listen: ':8233'}":                        "not a loopback address",
		"temporal: {listen: '0.0.0.0:7233'}":           "not a loopback address",
		"temporal: {address: 'http://u:hunter2@h:1'}":  "no scheme",
		"metrics: {listen: 9090}":                      "not host:port",
		"reboot_command: tool -p hunter2 {node}":       "must be a list",
		"reboot_command: ['tool {node}']":              "program alone",
		"reboot_command: [tool, hunter2]":              "has no {node}",
		"reboot_command: [tool, --id={node}]":          "put the word in quotes",
		"maintenance: {labels: [a]}":                   "write key=value",
		"maintenance: {labels: ['a b=c']}":             "not a Kubernetes key",
		"maintenance: {labels: ['a=b c']}":             "not a label value",
		"maintenance: {labels: [a=b, a=c]}":            "listed twice",
		"host_contract: {profile: p, artifact: /a}":    "lacks profile_version, contract_version, digest",
		"host_contract: {digest: abc}":                 "not a digest",
		"webhook: {url: 'chat/hunter2'}":               "must be a URL",
		"webhook: {url_file: 'https://chat/hunter2'}":  "holds a URL",
		"webhook: {url: 'https://h/', url_file: hook}": "both url and url_file",
	} {
		_, err := Load(write(t, text), nil)
		if assert.ErrorContains(t, err, want, text) {
			assert.NotContains(t, err.Error(), "hunter2")
		}
	}

	t.Setenv("REJOIN_SETTLE", "5")
	_, err := Load("", nil)
	assert.ErrorContains(t, err, "REJOIN_SETTLE: 5 needs a unit")
}

func TestSecretsNeverPrint(t *testing.T) {
	isolate(t)
	t.Setenv(PasswordVariable, "hunter2\n")
	c := load(t, "webhook: {url_file: "+write(t, "https://chat.example/hunter2\r\n")+"}")
	require.Equal(t, "hunter2", c.BMC.Password.Reveal())
	require.Equal(t, "https://chat.example/hunter2", c.Webhook.URL.Reveal())
	t.Setenv("REJOIN_WEBHOOK_URL_FILE", write(t, "https://chat.example/newer"))
	require.Equal(t, "https://chat.example/newer", load(t, "webhook: {url: 'https://chat.example/older'}").Webhook.URL.Reveal())

	var out bytes.Buffer
	for _, verb := range []string{"%v", "%+v", "%#v", "%s", "%q", "%d"} {
		fmt.Fprintf(&out, verb, c)
		fmt.Fprintf(&out, verb, struct{ hidden Config }{*c})
	}
	require.NoError(t, json.NewEncoder(&out).Encode(c))
	core := zapcore.NewCore(zapcore.NewJSONEncoder(zap.NewProductionEncoderConfig()), zapcore.AddSync(&out), zap.InfoLevel)
	zap.New(core).Info("loaded", zap.Any("config", c), zap.Any("password", c.BMC.Password))
	assert.Contains(t, out.String(), `"password":"[redacted]"`)
	assert.NotContains(t, out.String(), "hunter2")
}

func TestKnownFileIsBesideTheInventory(t *testing.T) {
	isolate(t)
	assert.Equal(t, "/site/known-bmcs", load(t, "", "--inventory=/site/nodes.csv").BMC.KnownFile)
	assert.Equal(t, "/site/pins", load(t, "inventory: /site/nodes.csv\nbmc: {known_file: pins}").BMC.KnownFile)
	assert.Equal(t, "/pins", load(t, "bmc: {known_file: /pins}").BMC.KnownFile)
}
