package hostqual

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"strings"
)

const linkerCache = "/etc/ld.so.cache"

// checkDriverLibrary checks the file behind the host's arm64 libcuda or,
// without that, its libnvidia-ml. Its name ends in the driver's version.
func checkDriverLibrary(h host, driver string) error {
	cache, err := h.read(linkerCache, 16<<20)
	if err != nil {
		return err
	}
	libraries, err := arm64Libraries(cache)
	if err != nil {
		return err
	}
	name, listed := libraries["libcuda.so.1"]
	if !listed {
		name, listed = libraries["libnvidia-ml.so.1"]
	}
	if !listed {
		return fmt.Errorf("%s lists no arm64 libcuda.so.1 or libnvidia-ml.so.1", linkerCache)
	}
	info, err := h.stat(name)
	if err != nil {
		return err
	}
	if !info.Mode().IsRegular() {
		return fmt.Errorf("%s is not a regular file", quote(name))
	}
	if _, version, _ := strings.Cut(info.Name(), ".so."); version != driver {
		return fmt.Errorf("is %s, want version %s", quote(info.Name()), driver)
	}
	return nil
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
