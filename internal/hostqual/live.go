package hostqual

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	bootIDPath     = "/proc/sys/kernel/random/boot_id"
	modulePath     = "/sys/module/nvidia/version"
	capabilityPath = "/proc/driver/nvidia/capabilities/fabric-imex-mgmt"
	capsDir        = "/dev/nvidia-caps"
	channelsDir    = "/dev/nvidia-caps-imex-channels"

	nvlinkTimeout    = 10 * time.Second
	systemctlTimeout = 5 * time.Second
)

var (
	gpuDevice  = regexp.MustCompile(`^/dev/nvidia[0-9]+$`)
	gpuHeading = regexp.MustCompile(`^gpu ([0-9]+):`)
	bootIDForm = regexp.MustCompile(`^[0-9A-Za-z-]{1,64}$`)
)

// checkHost returns the host's boot ID and every live requirement that it does
// not meet. The architecture and kernel too are the host's own word, not that
// of this process, which may be elsewhere.
func (c contract) checkHost(ctx context.Context, h host, doc document) (bootID string, failures []Failure) {
	check := func(name string, err error) {
		if err != nil {
			failures = append(failures, Failure{"host." + name, strings.ReplaceAll(err.Error(), "\n", ", ")})
		}
	}
	bootID, bootErr := readText(h, bootIDPath)
	devices, devicesErr := listDevices(h)
	requiredDevices, _ := doc["prerequisites.requiredDevices"].([]string)
	_, capsErr := h.list(capsDir)
	_, channelsErr := h.list(channelsDir)
	// Read before nvidia-smi runs, which could change them.
	capabilityErr, classErr := checkCapability(h), checkChannelClass(h)

	check("architecture", checkText(h, "/proc/sys/kernel/arch", "aarch64"))
	check("os", c.checkOS(h))
	check("kernel", checkText(h, "/proc/sys/kernel/osrelease", c.kernel))
	check("driverModule", checkText(h, modulePath, c.driver))
	check("driverLibrary", checkDriverLibrary(h, c.driver))
	check("programs", errors.Join(requireExecutable(h, smiPath), requireExecutable(h, imexPath), requireExecutable(h, imexCtl)))
	check("devices", cmp.Or(devicesErr, checkDevices(devices, requiredDevices)))
	check("gpus", cmp.Or(devicesErr, checkGPUs(devices)))
	check("nvlink", checkNVLink(ctx, h, devices))
	check("imexCapability", capabilityErr)
	check("imexChannelClass", classErr)
	check("imexService", checkIMEXUnit(ctx, h))
	check("capabilityDirectories", errors.Join(capsErr, channelsErr))
	check("bootID", cmp.Or(bootErr, checkBootID(bootID)))
	return bootID, failures
}

func checkText(h host, name, want string) error {
	got, err := readText(h, name)
	if err == nil && got != want {
		return fmt.Errorf("is %s, want %q", quote(got), want)
	}
	return err
}

// settings reads lines of KEY=value, as in os-release and "systemctl show".
func settings(text string) map[string]string {
	values := map[string]string{}
	for line := range strings.Lines(text) {
		if key, v, ok := strings.Cut(strings.TrimSpace(line), "="); ok {
			values[key] = strings.Trim(v, `"'`)
		}
	}
	return values
}

func (c contract) checkOS(h host) error {
	osRelease, err := readText(h, "/etc/os-release")
	switch os := settings(osRelease); {
	case err != nil:
		return err
	case !slices.Contains(c.osIDs, os["ID"]):
		return fmt.Errorf("ID in /etc/os-release is %s, want %q", quote(os["ID"]), c.osIDs[0])
	case os["VERSION_ID"] != c.osVersion:
		return fmt.Errorf("VERSION_ID in /etc/os-release is %s, want %q", quote(os["VERSION_ID"]), c.osVersion)
	case os["VARIANT_ID"] == "azurecontainerlinux", slices.Contains(strings.Fields(os["ID_LIKE"]), "flatcar"):
		return errors.New("VARIANT_ID or ID_LIKE in /etc/os-release names a container OS, which no contract covers")
	}
	return nil
}

// listDevices lists what a document may require: the NVIDIA and DRI device nodes,
// and the two capability directories.
func listDevices(h host) ([]string, error) {
	dev, err := h.list("/dev")
	if err != nil {
		return nil, err
	}
	var names, found []string
	for _, entry := range dev {
		if strings.HasPrefix(entry.Name(), "nvidia") {
			names = append(names, "/dev/"+entry.Name())
		}
	}
	dri, _ := h.list("/dev/dri") // optional; what is required and unseen fails later
	for _, entry := range dri {
		names = append(names, "/dev/dri/"+entry.Name())
	}
	for _, name := range names {
		if info, err := h.stat(name); err == nil && info.IsDir() == (name == capsDir || name == channelsDir) {
			found = append(found, name)
		}
	}
	return found, nil
}

func checkDevices(devices, required []string) error {
	if absent := missing(required, devices); len(absent) > 0 {
		return fmt.Errorf("lacks %q of prerequisites.requiredDevices", absent)
	}
	return nil
}

func checkGPUs(devices []string) error {
	gpus := slices.DeleteFunc(slices.Clone(devices), func(name string) bool { return !gpuDevice.MatchString(name) })
	if len(gpus) != gpuCount {
		return fmt.Errorf("are %d %q, want exactly %d", len(gpus), gpus, gpuCount)
	}
	return nil
}

func checkNVLink(ctx context.Context, h host, devices []string) error {
	// Run as root, nvidia-smi loads the module and makes the device nodes that
	// it misses. That would repair the host that we are judging.
	needed := []string{"/dev/nvidiactl", "/dev/nvidia0", "/dev/nvidia1", "/dev/nvidia2", "/dev/nvidia3", capsDir}
	if _, err := readText(h, modulePath); err != nil || len(missing(needed, devices)) > 0 {
		return errors.New("not asked: nvidia-smi needs the driver loaded and its device nodes present")
	}
	status, err := h.run(ctx, nvlinkTimeout, smiPath, "nvlink", "--status")
	if err != nil {
		return err
	}
	return checkLinks(status)
}

func checkLinks(status string) error {
	links := map[string][]string{}
	gpu := ""
	for line := range strings.Lines(strings.ToLower(status)) {
		line = strings.TrimSpace(line)
		if heading := gpuHeading.FindStringSubmatch(line); heading != nil {
			gpu = heading[1]
		} else if strings.HasPrefix(line, "link ") {
			links[gpu] = append(links[gpu], line)
		}
	}
	var problems []error
	for i := range gpuCount {
		own := links[strconv.Itoa(i)]
		down := slices.IndexFunc(own, func(link string) bool { return strings.Contains(link, "inactive") })
		if len(own) == 0 {
			problems = append(problems, fmt.Errorf("GPU %d shows no link", i))
		} else if down >= 0 {
			problems = append(problems, fmt.Errorf("GPU %d shows %s", i, quote(own[down])))
		}
	}
	return errors.Join(problems...)
}

func checkCapability(h host) error {
	info, err := h.stat(capabilityPath)
	if err == nil && info.IsDir() {
		return fmt.Errorf("%s is a directory, want a file", capabilityPath)
	}
	return err
}

func checkChannelClass(h host) error {
	const class = "nvidia-caps-imex-channels"
	classes, err := readText(h, "/proc/devices")
	if err != nil {
		return err
	}
	for line := range strings.Lines(classes) {
		if words := strings.Fields(line); len(words) == 2 && words[1] == class {
			return nil
		}
	}
	return fmt.Errorf("/proc/devices does not list %s", class)
}

func checkIMEXUnit(ctx context.Context, h host) error {
	shown, err := h.run(ctx, systemctlTimeout, "/usr/bin/systemctl", "show", imexUnit, "--property=ActiveState,UnitFileState")
	if err != nil {
		return err
	}
	unit := settings(shown)
	if active, file := unit["ActiveState"], unit["UnitFileState"]; active != "inactive" || file != "masked" {
		return fmt.Errorf(`%s has ActiveState %s and UnitFileState %s, want "inactive" and "masked"`,
			imexUnit, quote(active), quote(file))
	}
	return nil
}

func checkBootID(id string) error {
	if !bootIDForm.MatchString(id) {
		return fmt.Errorf("%s holds %s, which is no boot ID", bootIDPath, quote(id))
	}
	return nil
}
