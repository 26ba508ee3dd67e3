package hostqual

import (
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// judge returns every live requirement that the facts do not meet.
func (f facts) judge(c contract, doc document) []Failure {
	var failures []Failure
	for _, check := range []struct {
		name string
		err  error
	}{
		{"architecture", f.architecture.must(be("aarch64"))},
		{"os", f.osRelease.must(c.beItsOS)},
		{"kernel", f.kernel.must(be(c.kernel))},
		{"driverModule", f.driverModule.must(be(c.driver))},
		{"driverLibrary", f.driverLibrary.must(c.beItsLibrary)},
		{"programs", f.programs},
		{"devices", f.devices.must(contain(doc["prerequisites.requiredDevices"].strings()))},
		{"gpus", f.devices.must(haveFourGPUs)},
		{"nvlink", f.nvlink.must(showActiveLinks)},
		{"imexCapability", f.capability.must(beAFile)},
		{"imexChannelClass", f.deviceClasses.must(listChannelClass)},
		{"imexService", f.imexUnit.must(beMaskedAndInactive)},
		{"capabilityDirectories", f.directories},
		{"bootID", f.bootID.must(beABootID)},
	} {
		if check.err != nil {
			failures = append(failures, Failure{"host." + check.name, strings.ReplaceAll(check.err.Error(), "\n", ", ")})
		}
	}
	return failures
}

// must applies a check to a fact. One that could not be read fails.
func (f fact[T]) must(check func(T) error) error {
	if f.err != nil {
		return f.err
	}
	return check(f.value)
}

func be(want string) func(string) error {
	return func(got string) error {
		if got != want {
			return fmt.Errorf("is %s, want %q", quote(got), want)
		}
		return nil
	}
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

func (c contract) beItsOS(osRelease string) error {
	switch os := settings(osRelease); {
	case !slices.Contains(c.osIDs, os["ID"]):
		return fmt.Errorf("ID in /etc/os-release is %s, want %q", quote(os["ID"]), c.osIDs[0])
	case os["VERSION_ID"] != c.osVersion:
		return fmt.Errorf("VERSION_ID in /etc/os-release is %s, want %q", quote(os["VERSION_ID"]), c.osVersion)
	case os["VARIANT_ID"] == "azurecontainerlinux", slices.Contains(strings.Fields(os["ID_LIKE"]), "flatcar"):
		return errors.New("VARIANT_ID or ID_LIKE in /etc/os-release names a container OS, which no contract covers")
	}
	return nil
}

func (c contract) beItsLibrary(name string) error {
	if _, version, _ := strings.Cut(name, ".so."); version != c.driver {
		return fmt.Errorf("is %s, want version %s", quote(name), c.driver)
	}
	return nil
}

func contain(required []string) func([]string) error {
	return func(present []string) error {
		if absent := missing(required, present); len(absent) > 0 {
			return fmt.Errorf("lacks %q of prerequisites.requiredDevices", absent)
		}
		return nil
	}
}

var (
	gpuDevice  = regexp.MustCompile(`^/dev/nvidia[0-9]+$`)
	gpuHeading = regexp.MustCompile(`^gpu ([0-9]+):`)
	bootIDForm = regexp.MustCompile(`^[0-9A-Za-z-]{1,64}$`)
)

func haveFourGPUs(devices []string) error {
	gpus := slices.DeleteFunc(slices.Clone(devices), func(name string) bool { return !gpuDevice.MatchString(name) })
	if len(gpus) != gpuCount {
		return fmt.Errorf("are %d %q, want exactly %d", len(gpus), gpus, gpuCount)
	}
	return nil
}

func showActiveLinks(status string) error {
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

func beAFile(capability fs.FileInfo) error {
	if capability.IsDir() {
		return fmt.Errorf("%s is a directory, want a file", capabilityPath)
	}
	return nil
}

func listChannelClass(procDevices string) error {
	const class = "nvidia-caps-imex-channels"
	for line := range strings.Lines(procDevices) {
		if words := strings.Fields(line); len(words) == 2 && words[1] == class {
			return nil
		}
	}
	return fmt.Errorf("/proc/devices does not list %s", class)
}

func beMaskedAndInactive(show string) error {
	unit := settings(show)
	if active, file := unit["ActiveState"], unit["UnitFileState"]; active != "inactive" || file != "masked" {
		return fmt.Errorf(`%s has ActiveState %s and UnitFileState %s, want "inactive" and "masked"`,
			imexUnit, quote(active), quote(file))
	}
	return nil
}

func beABootID(id string) error {
	if !bootIDForm.MatchString(id) {
		return fmt.Errorf("%s holds %s, which is no boot ID", bootIDPath, quote(id))
	}
	return nil
}
