package hostqual

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"time"
)

const (
	bootIDPath     = "/proc/sys/kernel/random/boot_id"
	capabilityPath = "/proc/driver/nvidia/capabilities/fabric-imex-mgmt"
	capsDir        = "/dev/nvidia-caps"
	channelsDir    = "/dev/nvidia-caps-imex-channels"
	linkerCache    = "/etc/ld.so.cache"

	nvlinkTimeout    = 10 * time.Second
	systemctlTimeout = 5 * time.Second
)

// fact is something read from the host, or the reason why it could not be.
type fact[T any] struct {
	value T
	err   error
}

func factOf[T any](value T, err error) fact[T] { return fact[T]{value, err} }

// facts is what a host showed at one moment. The architecture and kernel too
// are the host's own word, not that of this process, which may be elsewhere.
type facts struct {
	bootID, architecture, kernel fact[string]
	osRelease                    fact[string]
	driverModule                 fact[string] // version of the loaded module
	driverLibrary                fact[string] // name of the file that the linker would load
	programs                     error
	devices                      fact[[]string]
	directories                  error
	nvlink                       fact[string] // output of nvidia-smi
	capability                   fact[fs.FileInfo]
	deviceClasses                fact[string]
	imexUnit                     fact[string] // output of systemctl
}

func gather(ctx context.Context, h host) facts {
	f := facts{
		bootID:        readText(h, bootIDPath),
		architecture:  readText(h, "/proc/sys/kernel/arch"),
		kernel:        readText(h, "/proc/sys/kernel/osrelease"),
		osRelease:     readText(h, "/etc/os-release"),
		driverModule:  readText(h, "/sys/module/nvidia/version"),
		driverLibrary: factOf(driverLibrary(h)),
		devices:       factOf(devices(h)),
		capability:    factOf(h.stat(capabilityPath)),
		deviceClasses: readText(h, "/proc/devices"),
		imexUnit: ask(ctx, h, systemctlTimeout,
			"/usr/bin/systemctl", "show", imexUnit, "--property=ActiveState,UnitFileState"),
	}
	for _, program := range []string{smiPath, imexPath, imexCtl} {
		f.programs = errors.Join(f.programs, requireExecutable(h, program))
	}
	for _, dir := range []string{capsDir, channelsDir} {
		_, err := h.list(dir)
		f.directories = errors.Join(f.directories, err)
	}
	// Run as root, nvidia-smi loads the module and makes the device nodes that
	// it misses. That would repair the host that we are judging.
	needed := []string{"/dev/nvidiactl", "/dev/nvidia0", "/dev/nvidia1", "/dev/nvidia2", "/dev/nvidia3", capsDir}
	if f.driverModule.err != nil || len(missing(needed, f.devices.value)) > 0 {
		f.nvlink.err = errors.New("not asked: nvidia-smi needs the driver loaded and its device nodes present")
	} else {
		f.nvlink = ask(ctx, h, nvlinkTimeout, smiPath, "nvlink", "--status")
	}
	return f
}

// readText reads a small text file, without its final newline.
func readText(h host, name string) fact[string] {
	data, err := h.read(name, 64<<10)
	return factOf(strings.TrimSuffix(string(data), "\n"), err)
}

func ask(ctx context.Context, h host, limit time.Duration, program string, args ...string) fact[string] {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	return factOf(h.run(ctx, program, args...))
}

// devices lists what a document may require: the NVIDIA and DRI device nodes,
// and the two capability directories.
func devices(h host) ([]string, error) {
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

// driverLibrary names the file behind the host's arm64 libcuda or, without
// that, its libnvidia-ml. The name ends in the driver's version.
func driverLibrary(h host) (string, error) {
	cache, err := h.read(linkerCache, 16<<20)
	if err != nil {
		return "", err
	}
	libraries, err := arm64Libraries(cache)
	if err != nil {
		return "", err
	}
	for _, soname := range []string{"libcuda.so.1", "libnvidia-ml.so.1"} {
		if name, ok := libraries[soname]; ok {
			info, err := h.stat(name)
			if err != nil {
				return "", err
			}
			if !info.Mode().IsRegular() {
				return "", fmt.Errorf("%s is not a regular file", quote(name))
			}
			return info.Name(), nil
		}
	}
	return "", fmt.Errorf("%s lists no arm64 libcuda.so.1 or libnvidia-ml.so.1", linkerCache)
}

// arm64Libraries maps each soname in glibc's linker cache to its path, as
// "ldconfig -p" would. That program cannot stand in: on Ubuntu it is a script,
// which under a mounted root would print this machine's cache.
func arm64Libraries(cache []byte) (map[string]string, error) {
	const (
		magic                 = "glibc-ld.so.cache1.1"
		headerSize, entrySize = 48, 24
		arm64Libc6            = 0x0a03
	)
	damaged := fmt.Errorf("%s is not a glibc linker cache", linkerCache)
	if len(cache) < headerSize || !bytes.HasPrefix(cache, []byte(magic)) {
		return nil, damaged
	}
	word := func(at int) int { return int(binary.LittleEndian.Uint32(cache[at:])) }
	textAt := func(at int) string {
		s, _, _ := bytes.Cut(cache[min(at, len(cache)):], []byte{0})
		return string(s)
	}
	end := headerSize + word(len(magic))*entrySize
	if end > len(cache) {
		return nil, damaged
	}
	libraries := map[string]string{}
	// Backwards, because the linker takes the first entry of a name.
	for at := end - entrySize; at >= headerSize; at -= entrySize {
		if word(at) == arm64Libc6 {
			libraries[textAt(word(at+4))] = textAt(word(at + 8))
		}
	}
	return libraries, nil
}
