// Package textfile reads the files that people write by hand or export from
// a spreadsheet.
//
// Whatever the editor saved, callers get UTF-8 with "\n" line ends and no
// byte-order mark. Reads are bounded, and no error quotes a file's content,
// which may be a password.
package textfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
)

// Read returns the text of a file of at most limitMiB mebibytes. Its errors
// leave the path for the caller to name.
func Read(path string, limitMiB int64) (string, error) {
	// Without O_NONBLOCK, opening a pipe that nobody writes to would hang.
	f, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return "", withoutPath(err)
	}
	defer f.Close()

	limit := limitMiB << 20
	data, err := io.ReadAll(io.LimitReader(f, limit+1))
	if err != nil {
		return "", withoutPath(err)
	}
	if int64(len(data)) > limit {
		return "", fmt.Errorf("is larger than the limit of %d MiB; check that it is the right file", limitMiB)
	}
	return Decode(data)
}

func withoutPath(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err
	}
	return err
}

// ReadLine returns the only line of a file that holds a secret. Spaces are
// kept, since a password may begin or end with one.
func ReadLine(path string) (string, error) {
	text, err := Read(path, 1)
	if err != nil {
		return "", err
	}
	switch line := strings.Trim(text, "\n"); {
	case strings.TrimSpace(line) == "":
		return "", errors.New("is empty")
	case strings.Contains(line, "\n"):
		return "", errors.New("has more than one line")
	default:
		return line, nil
	}
}

var lineEnds = strings.NewReplacer("\r\r\n", "\n", "\r\n", "\n", "\r", "\n", "\ufeff", "")

// Decode turns UTF-8, UTF-16, UTF-32 or Windows-1252 into plain UTF-8.
func Decode(data []byte) (string, error) {
	if startsWith(data, "PK\x03\x04") || startsWith(data, "\xd0\xcf\x11\xe0") {
		return "", errors.New("is a workbook or an archive, not text; save it as CSV or YAML")
	}
	decoded, err := encodingOf(data).NewDecoder().Bytes(data)
	if err != nil || bytes.IndexByte(decoded, 0) >= 0 {
		return "", errors.New("is not text (it holds NUL bytes); save it as UTF-8")
	}
	// Some Windows tools end a file with Ctrl-Z.
	return strings.TrimSuffix(lineEnds.Replace(string(decoded)), "\x1a"), nil
}

// encodingOf looks at the whole file. x/net's charset.DetermineEncoding looks
// at the first KiB, and takes some UTF-8 for Windows-1252.
func encodingOf(data []byte) encoding.Encoding {
	switch {
	case startsWith(data, "\xff\xfe\x00\x00"), startsWith(data, "\x00\x00\xfe\xff"):
		return utf32.UTF32(utf32.LittleEndian, utf32.UseBOM)
	case startsWith(data, "\xff\xfe"), len(data) >= 4 && data[1] == 0 && data[3] == 0:
		return unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)
	case startsWith(data, "\xfe\xff"), len(data) >= 4 && data[0] == 0 && data[2] == 0:
		return unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)
	case startsWith(data, "\xef\xbb\xbf"), utf8.Valid(data):
		return unicode.UTF8
	default:
		return charmap.Windows1252
	}
}

func startsWith(data []byte, prefix string) bool { return bytes.HasPrefix(data, []byte(prefix)) }

// Resolve makes path absolute. A leading "~" is the home folder, and a
// relative path starts at dir, or at the working directory if dir is empty.
func Resolve(dir, path string) (string, error) {
	if path == "~" || strings.HasPrefix(path, "~/") {
		home, err := os.UserHomeDir()
		if err != nil {
			return "", fmt.Errorf("cannot expand ~ (%w); give an absolute path", err)
		}
		path = filepath.Join(home, path[1:])
	}
	if !filepath.IsAbs(path) {
		path = filepath.Join(dir, path)
	}
	return filepath.Abs(path)
}
