package inventory

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"github.com/rejoin/rejoin/internal/textfile"
)

// Known is the fingerprint of each certificate that somebody has chosen to
// trust, by the host of its BMC's address.
type Known map[string]string

const knownPreamble = "# The BMCs that `rejoin trust` has stored: an address, and the SHA-256 of its certificate.\n"

// LoadKnown takes a missing file for an empty one.
func LoadKnown(path string) (Known, error) {
	known := Known{}
	err := eachKnown(path, func(_, host, fingerprint string) error {
		if first, twice := known[host]; twice && first != fingerprint {
			return fmt.Errorf("%s has another fingerprint further up; remove both lines and run `rejoin trust`", host)
		}
		if host != "" {
			known[host] = fingerprint
		}
		return nil
	})
	return known, err
}

// Store adds k to a file, in place of what that has for the same hosts. All its other lines stay.
func (k Known) Store(path string) error {
	var text strings.Builder
	if err := eachKnown(path, func(line, host, _ string) error {
		if _, replaced := k[host]; !replaced {
			text.WriteString(line + "\n")
		}
		return nil
	}); err != nil {
		return err
	}
	if text.Len() == 0 {
		text.WriteString(knownPreamble)
	}
	for _, host := range slices.Sorted(maps.Keys(k)) {
		fmt.Fprintf(&text, "https://%s %s\n", strings.Replace(host, "%", "%25", 1), k[host])
	}
	if err := textfile.Replace(path, text.String()); err != nil {
		return fmt.Errorf("bmc.known_file %s cannot be written: %w", path, err)
	}
	return nil
}

// eachKnown visits a file's lines. A comment has no host.
func eachKnown(path string, visit func(line, host, fingerprint string) error) error {
	text, err := textfile.Read(path, fileLimitMiB)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("bmc.known_file %s: %w", path, err)
	}
	for i, line := range slices.Collect(strings.Lines(text)) {
		host, fingerprint, err := parseKnown(line)
		if err == nil {
			err = visit(strings.TrimSuffix(line, "\n"), host, fingerprint)
		}
		if err != nil {
			return fmt.Errorf("bmc.known_file %s: line %d: %w", path, i+1, err)
		}
	}
	return nil
}

func parseKnown(line string) (host, fingerprint string, err error) {
	line, _, _ = strings.Cut(line, "#")
	words := strings.Fields(line)
	if len(words) == 0 {
		return "", "", nil
	}
	address, _, err := parseAddress(words[0])
	fingerprint, ok := parseFingerprint(strings.Join(words[1:], " "))
	if err != nil || !ok {
		return "", "", errors.New("is not an address and a SHA-256 fingerprint; remove the line and run `rejoin trust`")
	}
	return address.Host, fingerprint, nil
}
