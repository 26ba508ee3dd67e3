// Package frozen keeps what a released commit produced, and compares today's
// output with it. Only tests import it.
//
// A recording lies in a testdata folder that is named for its commit. It is
// written once and never changed.
package frozen

import (
	"compress/gzip"
	"errors"
	"io"
	"os"
	"path/filepath"
)

// Write gzips data into a new file. If the file exists, the error is [os.ErrExist].
func Write(path string, data []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return err
	}
	packer, _ := gzip.NewWriterLevel(file, gzip.BestCompression) // The level is valid.
	_, err = packer.Write(data)
	return errors.Join(err, packer.Close(), file.Close())
}

// Read returns the data that [Write] was given.
func Read(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := gzip.NewReader(file)
	if err != nil {
		return nil, err
	}
	return io.ReadAll(data)
}
