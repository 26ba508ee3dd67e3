package hostqual

import (
	"context"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rejoin/rejoin/internal/hostqual/hosttest"
)

type change = func(*hosttest.Host)

func remove(name string) change       { return func(h *hosttest.Host) { h.Remove(name) } }
func mkdir(name string) change        { return func(h *hosttest.Host) { h.Mkdir(name) } }
func write(name, text string) change  { return func(h *hosttest.Host) { h.Write(name, text) } }
func script(name, body string) change { return func(h *hosttest.Host) { h.Script(name, body) } }
func unit(active, file string) change { return func(h *hosttest.Host) { h.IMEXUnit(active, file) } }

func osRelease(extra string) change {
	return func(h *hosttest.Host) { h.Write("/etc/os-release", h.OSRelease+extra) }
}

func links(old, replacement string) change {
	return func(h *hosttest.Host) { h.NVLink(strings.Replace(hosttest.HealthyLinks(), old, replacement, 1)) }
}

func cached(flags uint32, sonames ...string) change {
	return func(h *hosttest.Host) { h.LinkerCache(flags, sonames...) }
}

// faults lists, for each live fact, changes that must fail it.
var faults = map[string][]change{
	"host.architecture": {remove("/proc/sys/kernel/arch"), write("/proc/sys/kernel/arch", "x86_64\n")},
	"host.os": {
		remove("/usr/lib/os-release"), osRelease("ID=fedora\n"), osRelease("VERSION_ID=24.10\n"),
		osRelease("VARIANT_ID=azurecontainerlinux\n"), osRelease(`ID_LIKE="coreos flatcar"`),
	},
	"host.kernel":       {remove("/proc/sys/kernel/osrelease"), write("/proc/sys/kernel/osrelease", "6.8.0\n")},
	"host.driverModule": {remove("/sys/module/nvidia"), write("/sys/module/nvidia/version", "580.65.06\n")},
	"host.driverLibrary": {
		remove("/etc/ld.so.cache"), write("/etc/ld.so.cache", "text"),
		write("/etc/ld.so.cache", "glibc-ld.so.cache1.1"+strings.Repeat("\xff", 64)),
		cached(hosttest.AMD64, "libcuda.so.1"), cached(hosttest.ARM64, "libc.so.6"),
		remove(hosttest.LibDir + "/libcuda.so.1"), write(hosttest.LibDir+"/libcuda.so.1", ""),
		func(h *hosttest.Host) { h.Mkdir(hosttest.LibDir + "/libcuda.so." + h.Driver) },
		func(h *hosttest.Host) {
			h.Write(hosttest.LibDir+"/libcuda.so.580.65.06", "")
			h.Link(hosttest.LibDir+"/libcuda.so.1", "libcuda.so.580.65.06")
		},
	},
	"host.programs": {remove(smiPath), remove(imexPath), remove(imexCtl), write(imexPath, ""), mkdir(imexCtl)},
	"host.devices": {
		remove("/dev"), remove("/dev/nvidia0"), remove("/dev/nvidiactl"), remove("/dev/nvidia-uvm"),
		mkdir("/dev/nvidia-uvm"), remove(capsDir), func(h *hosttest.Host) { h.Link("/dev/nvidia-uvm", "absent") },
	},
	"host.gpus": {remove("/dev/nvidia3"), write("/dev/nvidia4", "")},
	"host.nvlink": {
		links("Link 1: 53.125 GB/s", "Link 1: <inActive>"), links("GPU 3:", "GPU 7:"), links("GPU 1:", "GPU 11:"),
		script(smiPath, "true"), script(smiPath, "printf '"+hosttest.HealthyLinks()+"'; exit 9"), script(smiPath, "exec yes"),
	},
	"host.imexCapability":   {remove(capabilityPath), mkdir(capabilityPath)},
	"host.imexChannelClass": {remove("/proc/devices"), write("/proc/devices", "235 nvidia-caps\n"), write("/proc/devices", "1 nvidia-caps-imex-channels x\n")},
	"host.imexService": {
		unit("active", "masked"), unit("activating", "masked"), unit("failed", "masked"), unit("", "masked"),
		unit("inactive", "masked-runtime"), unit("inactive", "disabled"), unit("inactive", ""),
		remove("/usr/bin/systemctl"), script("/usr/bin/systemctl", "exit 1"),
	},
	"host.capabilityDirectories": {remove(capsDir), remove(channelsDir), write(channelsDir, "")},
	"host.bootID":                {remove(bootIDPath), write(bootIDPath, "\n"), write(bootIDPath, "two\nlines\n")},
}

func TestChangingAnyLiveFactFailsAndNamesIt(t *testing.T) {
	eachProfile(t, func(t *testing.T, good *hosttest.Host) {
		for field, changes := range faults {
			for i, change := range changes {
				h := hosttest.New(t, good.Profile)
				change(h)
				r := verifyHost(t, h)
				assert.Equal(t, StatusFalse, r.Status, "%s, change %d", field, i)
				assert.Contains(t, failedFields(r), field, "change %d", i)
			}
		}
	})
}

func TestHarmlessDifferencesPass(t *testing.T) {
	for name, change := range map[string]change{
		"the other ID":      osRelease("ID='azlinux'\n"),
		"no libcuda":        cached(hosttest.ARM64, "libnvidia-ml.so.1"),
		"another device":    write("/dev/nvidia-modeset", ""),
		"another GPU index": links("GPU 0:", "GPU 9: x\n Link 0: <inactive>\ngpu 0:"),
	} {
		h := hosttest.New(t, hosttest.AzureLinux)
		change(h)
		r := verifyHost(t, h)
		assert.Equal(t, StatusTrue, r.Status, "%s: %s", name, r.Message)
	}
}

func TestLinksStayInsideTheRoot(t *testing.T) {
	h := hosttest.New(t, hosttest.Ubuntu)
	outside := filepath.Join(t.TempDir(), "os-release")
	require.NoError(t, os.WriteFile(outside, []byte(h.OSRelease), 0o600))
	for _, target := range []string{outside, strings.Repeat("../", 32) + outside} {
		h.Link("/etc/os-release", target)
		assert.Equal(t, []string{"host.os"}, failedFields(verifyHost(t, h)))
	}
	h.Write(outside, h.OSRelease)
	assert.Equal(t, StatusTrue, verifyHost(t, h).Status, "the same path, inside the root")
}

func TestOurGPUsNeverAnswerForAnotherHost(t *testing.T) {
	h, self := hosttest.New(t, hosttest.Ubuntu), hosttest.New(t, hosttest.Ubuntu)
	m := mount{dir: h.Root, self: self.Root}
	assert.Equal(t, StatusTrue, verify(t.Context(), inputsOf(h), Options{}, m).Status, "the same boot")

	self.Boot("09ab0000-0000-4000-8000-000000000000")
	assert.Contains(t, verify(t.Context(), inputsOf(h), Options{}, m).Message, "host.nvlink: not asked")
}

func TestProgramsGetTheHostsBusAndNoneOfOurEnvironment(t *testing.T) {
	t.Setenv("OURS", "ours")
	h := hosttest.New(t, hosttest.Ubuntu)
	h.Script("/probe", `printf %s "$OURS$SYSTEMCTL_FORCE_BUS $DBUS_SYSTEM_BUS_ADDRESS"`)
	out, err := mounted(h.Root).run(t.Context(), time.Minute, "/probe")
	require.NoError(t, err)
	out, err = url.PathUnescape(out)
	require.NoError(t, err)
	root, err := filepath.EvalSymlinks(h.Root)
	require.NoError(t, err)
	assert.Equal(t, "1 unix:path="+root+"/run/dbus/system_bus_socket", out)
}

func TestABinarySeesTheHostsFiles(t *testing.T) {
	h := hosttest.New(t, hosttest.Ubuntu)
	libraries, err := exec.Command("ldd", "/bin/cat").Output()
	if err != nil {
		t.Skip("needs ldd and a dynamically linked /bin/cat")
	}
	for _, name := range append(regexp.MustCompile(`/\S+`).FindAllString(string(libraries), -1), "/bin/cat") {
		data, err := os.ReadFile(name)
		require.NoError(t, err)
		require.NoError(t, os.WriteFile(h.Remove(name), data, 0o755))
	}
	h.Remove("/etc/ld.so.cache")
	out, err := mounted(h.Root).run(t.Context(), time.Minute, "/bin/cat", "/etc/os-release")
	if err != nil && strings.Contains(err.Error(), "CAP_SYS_CHROOT") {
		t.Skip(err)
	}
	require.NoError(t, err)
	assert.Equal(t, h.OSRelease, out)
}

func TestAProgramThatHangsIsGivenUp(t *testing.T) {
	h := hosttest.New(t, hosttest.Ubuntu)
	h.Script(smiPath, "exec sleep 600")
	_, err := mounted(h.Root).run(t.Context(), 50*time.Millisecond, smiPath)
	assert.ErrorIs(t, err, context.DeadlineExceeded)
}
