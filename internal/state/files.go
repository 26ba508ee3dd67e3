package state

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

const (
	tempPrefix = ".rejoin-tmp-"
	// hashMark ends the readable part of a name that was too long to keep whole.
	hashMark = "~"
	// maxName leaves room for an extension within the usual limit of 255 bytes.
	maxName = 200
)

// fileName maps any string to a name of its own that is safe in a folder and
// in a shell. Plain names stay as they are; other bytes are percent-encoded.
func fileName(s string) string {
	var b strings.Builder
	for i := range len(s) {
		switch c := s[i]; {
		case 'a' <= c && c <= 'z', 'A' <= c && c <= 'Z', '0' <= c && c <= '9', c == '_',
			i > 0 && (c == '-' || c == '.'):
			b.WriteByte(c)
		default:
			fmt.Fprintf(&b, "%%%02X", c)
		}
	}
	name := b.String()
	if name != "" && len(name) <= maxName {
		return name
	}
	return fmt.Sprintf("%.100s%s%x", name, hashMark, sha256.Sum256([]byte(s)))
}

// writeFile replaces path with data, all or nothing, and durably. The mode is 0600.
func writeFile(path string, data []byte) error {
	f, err := os.CreateTemp(filepath.Dir(path), tempPrefix)
	if err != nil {
		return err
	}
	defer os.Remove(f.Name())
	_, err = f.Write(data)
	if err := errors.Join(err, f.Sync(), f.Close()); err != nil {
		return err
	}
	if err := os.Rename(f.Name(), path); err != nil {
		return err
	}
	return syncDir(filepath.Dir(path))
}

func writeJSON[T marker | Server | []int](path string, v T) error {
	data, err := json.Marshal(v)
	if err != nil {
		return err
	}
	return writeFile(path, append(data, '\n'))
}

func syncDir(path string) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close())
}
