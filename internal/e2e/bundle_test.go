package e2e

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rejoin/rejoin/internal/lab"
)

// An unpacked bundle has its files by their paths below the top folder.
type unpacked map[string]string

// bundle runs `rejoin bundle args...`, and opens the result as its reader would.
func (b *bench) bundle(args ...string) unpacked {
	t := b.t
	t.Helper()
	made := b.run(append([]string{"bundle"}, args...)...)
	require.Zero(t, made.code, made.stderr)
	dir := t.TempDir()
	require.NoError(t, exec.Command("tar", "-xzf", filepath.Join(b.dir, strings.TrimSpace(made.stdout)), "-C", dir).Run())
	tops, err := os.ReadDir(dir)
	require.NoError(t, err)
	require.Len(t, tops, 1)
	return textsIn(t, filepath.Join(dir, tops[0].Name()))
}

func textsIn(t *testing.T, dir string) unpacked {
	files, folder := unpacked{}, os.DirFS(dir)
	require.NoError(t, fs.WalkDir(folder, ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			var text []byte
			text, err = fs.ReadFile(folder, name)
			files[name] = string(text)
		}
		return err
	}))
	return files
}

// asTold follows the command in a failure's own message.
func (b *bench) asTold(got report) unpacked {
	b.t.Helper()
	command := regexp.MustCompile("`rejoin bundle ([^`]+)`").FindStringSubmatch(got.Message)
	require.NotNil(b.t, command, got.Message)
	return b.bundle(strings.Fields(command[1])...)
}

func (u unpacked) matching(pattern string) (texts []string) {
	for name, text := range u {
		if matched, _ := path.Match(pattern, name); matched {
			texts = append(texts, text)
		}
	}
	return texts
}

func (u unpacked) statuses(t *testing.T, prefix string) map[string]int {
	var manifest struct {
		Files []struct{ Path, Status string }
	}
	require.NoError(t, json.Unmarshal([]byte(u["manifest.json"]), &manifest))
	counts := map[string]int{}
	for _, f := range manifest.Files {
		if strings.HasPrefix(f.Path, prefix) {
			counts[f.Status]++
		}
	}
	return counts
}

var base64Run = regexp.MustCompile(`[A-Za-z0-9+/]{8,}`)

// assertLacks also decodes whatever looks like base64, from each of its alignments.
func (u unpacked) assertLacks(t *testing.T, planted ...string) {
	t.Helper()
	for name, text := range u {
		all := []byte(name + text)
		for _, run := range base64Run.FindAllString(text, -1) {
			for shift := range 4 {
				all, _ = base64.RawStdEncoding.AppendDecode(all, []byte(run[shift:]))
			}
		}
		for _, secret := range planted {
			assert.False(t, strings.Contains(string(all), secret), "%s has %s", name, secret)
		}
	}
}

func crashLooping(t *testing.T) *bench {
	s := named(t, "daemon-crashloop")
	s.Rack.Timing.Quick = true
	return stage(t, s)
}

func TestBundleOfACrashLoopingDaemon(t *testing.T) {
	t.Parallel()
	b := crashLooping(t)
	target := b.Target()
	const token, hook, tenant = "dr1ver-t0ken-in-its-env", "T000/B000/ho0k-s3cret", "secret-project-x"
	b.plantInThePlugin(token)
	require.NoError(t, target.RunPod(b.ctx, lab.Pod{Name: tenant}))
	b.env = []string{"REJOIN_WEBHOOK_URL=http://127.0.0.1:1/" + hook}
	b.writeFiles()
	password := strings.TrimSpace(textsIn(t, b.dir)[lab.PasswordFile])
	encoded := func(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }
	line := fmt.Sprintln("error:", password, token, "http://127.0.0.1:1/"+hook, b.access.Token, b.TenantNamespace+"/"+tenant,
		encoded("admin:"+password), encoded("x"+password), encoded(token), encoded("a "+token+"\xff"))
	target.SetLogs(lab.Logs{Line: line, Padding: 1_000_000})

	b.startService()
	got := b.certify()
	b.assertOutcome(got, named(t, "daemon-crashloop").Want)
	files := b.asTold(got)

	for _, page := range []string{"README.md", "issue.md", "report.json", "report.html"} {
		assert.Contains(t, files[page], lab.CrashCause, page)
	}
	assert.Contains(t, fmt.Sprint(files.matching("logs/*/compute-domain-daemon.previous.log")), lab.CrashCause)
	assert.Len(t, files.matching("logs/*/compute-domain-daemon.log"), 2, "the target's and a peer's")
	for _, log := range []string{"compute-domain-daemon.before-reset", "compute-domains", "compute-domain", "gpu-feature-discovery"} {
		assert.Len(t, files.matching("logs/*/"+log+".log"), 1, log)
	}
	for _, log := range files.matching("logs/*/*") {
		assert.Less(t, len(log), 260<<10, "of 100 MB")
	}
	assert.Contains(t, files["cluster/after/pods.yaml"], "CrashLoopBackOff")
	assert.NotContains(t, files["cluster/before/pods.yaml"], "CrashLoopBackOff")
	assert.Contains(t, files["cluster/events.yaml"], "Back-off restarting failed container")
	assert.Equal(t, map[string]int{"ok": 15}, files.statuses(t, "cluster/"))
	assert.Contains(t, files["issue.md"], lab.GPUDriver)

	planted := []string{password, token, hook, b.access.Token, tenant, "managedFields"}
	files.assertLacks(t, planted...)
	textsIn(t, filepath.Join(b.stateDir(), "evidence")).assertLacks(t, planted...)

	public := b.bundle("latest", "--anonymize")
	assert.Contains(t, public["issue.md"], lab.CrashCause)
	public.assertLacks(t, b.Name, "127.0.0.1", b.Clique, target.Node().Status.NodeInfo.SystemUUID)

	refused := b.run("bundle", got.RunID, "--file", lab.InventoryFile)
	assert.Equal(t, 2, refused.code)
	assert.Contains(t, refused.stderr, "is no bundle")

	for _, activity := range []string{"CleanUp", "ConfirmReboot"} {
		execution{b.console(), got.RunID}.resetBefore(activity)
		again := b.run("resume", got.RunID, "-o", "json").report()
		assert.Equal(t, files["cluster/after/pods.yaml"], b.asTold(again)["cluster/after/pods.yaml"], "after a Reset to before %s", activity)
	}
}

// plantInThePlugin gives the driver a secret as installers do: in its environment, and so in an annotation too.
func (b *bench) plantInThePlugin(secret string) {
	sets := b.Lab().As("helm").AppsV1().DaemonSets(b.DriverNamespace)
	old := b.Target().Pod(lab.PluginPod)
	set, err := sets.Get(b.ctx, old.OwnerReferences[0].Name, metav1.GetOptions{})
	require.NoError(b.t, err)
	patch := fmt.Sprintf(`{"metadata": {"annotations": {"kubectl.kubernetes.io/last-applied-configuration": %q}},
		"spec": {"template": {"spec": {"containers": [{"name": "compute-domains", "env": [{"name": "API_TOKEN", "value": %[1]q}]}]}}}}`, secret)
	set, err = sets.Patch(b.ctx, set.Name, "application/strategic-merge-patch+json", []byte(patch), metav1.PatchOptions{})
	require.NoError(b.t, err)
	b.eventually("the plugin has rolled out", func() bool {
		now, err := sets.Get(b.ctx, set.Name, metav1.GetOptions{})
		trays := int32(len(b.Trays))
		return err == nil && now.Status.ObservedGeneration == set.Generation && now.Status.UpdatedNumberScheduled == trays && now.Status.NumberReady == trays
	})
}

func TestBundleOfATrayStuckInFirmware(t *testing.T) {
	t.Parallel()
	b := stage(t, named(t, "stuck-in-firmware"))
	b.restrict("[pods/log]", "[pods/status]")
	b.config.Timeouts["reboot_confirmed"] = 10 * time.Second
	b.run("qualify", "--node", b.Target().Name, "--yes").requireExitFor("fail")
	got := b.run("report", "latest", b.Target().Name, "-o", "json").report()
	assert.Contains(t, got.Message, "stuck in firmware at ")

	files := b.asTold(got)
	code := evidence[struct {
		LastCode string `json:"last_code"`
	}](t, got, "boot").LastCode
	require.NotEmpty(t, code)
	assert.Contains(t, files["hardware.md"], "stuck in firmware at "+code)
	assert.Contains(t, files["README.md"], "begin with the hardware's vendor")
	for _, file := range []string{"bmc/post-codes.json", "bmc/boot-progress.json", "timeline.jsonl"} {
		assert.Contains(t, files[file], code, file)
	}
	serials := evidence[struct{ Serials map[string]string }](t, got, "hardware").Serials
	require.NotEmpty(t, serials)
	public := b.bundle("latest", "--anonymize")
	for _, serial := range serials {
		assert.Contains(t, files["hardware.md"], serial)
		public.assertLacks(t, serial)
	}
	assert.Contains(t, fmt.Sprint(public.matching("trays/*/hardware.md")), "stuck in firmware at "+code)

	assert.Equal(t, map[string]int{"forbidden": 5, "absent": 3}, files.statuses(t, "logs/"), "the target's own are out of reach")
}
