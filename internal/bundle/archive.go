package bundle

import (
	"archive/tar"
	"cmp"
	"compress/gzip"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/evidence"
	"github.com/rejoin/rejoin/internal/version"
)

// schema is also the comment of the gzip header, by which [Is] knows a bundle.
const schema = "rejoin.bundle/v1"

// Manifest lists a bundle's other files, and those that could not be had.
type Manifest struct {
	Schema     string    `json:"schema"`
	Rejoin     string    `json:"rejoin"`
	MadeAt     time.Time `json:"made_at"`
	Anonymized bool      `json:"anonymized"`
	Files      []File    `json:"files"`
	// Elsewhere has the trays whose evidence was kept, and is not here.
	Elsewhere []api.Report `json:"-"`
}

// File is a line of the manifest. One that is not in the bundle has no checksum.
type File struct {
	Path   string          `json:"path"`
	SHA256 string          `json:"sha256"`
	Status evidence.Status `json:"status"`
	Detail string          `json:"detail,omitempty"`
	Source string          `json:"source,omitempty"`
	At     time.Time       `json:"at,omitzero"`
}

// Is reports whether a file is a bundle.
func Is(file io.Reader) bool {
	zipped, err := gzip.NewReader(file)
	return err == nil && zipped.Comment == schema
}

// An archive remembers its first error until it is closed.
type archive struct {
	Manifest Manifest
	top      string
	zip      *gzip.Writer
	tar      *tar.Writer
	err      error
}

func newArchive(w io.Writer, runID, node string) *archive {
	zip := gzip.NewWriter(w)
	zip.Comment = schema
	return &archive{
		Manifest: Manifest{Schema: schema, Rejoin: version.String(), MadeAt: time.Now().UTC().Truncate(time.Second)},
		top:      topFolder(runID, node), zip: zip, tar: tar.NewWriter(zip),
	}
}

func topFolder(runID, node string) string {
	if !strings.Contains(runID, node) {
		runID += "-" + node
	}
	return fileName("rejoin-" + runID)
}

var awkward = regexp.MustCompile(`^\W+|[^\w.-]+`)

// fileName suits any shell, and any system's limit on a name.
func fileName(text string) string {
	return fmt.Sprintf("%.240s", awkward.ReplaceAllString(text, "_"))
}

func (a *archive) fail(err error) { a.err = cmp.Or(a.err, err) }

func (a *archive) note(file File) { a.Manifest.Files = append(a.Manifest.Files, file) }

func (a *archive) add(file File, content []byte) {
	file.SHA256 = fmt.Sprintf("%x", sha256.Sum256(content))
	a.note(file)
	a.write(file.Path, content)
}

func (a *archive) write(name string, content []byte) {
	a.fail(a.tar.WriteHeader(&tar.Header{Name: path.Join(a.top, name), Size: int64(len(content)), Mode: 0o644, ModTime: a.Manifest.MadeAt}))
	_, err := a.tar.Write(content)
	a.fail(err)
}

func (a *archive) close() (Manifest, error) {
	slices.SortStableFunc(a.Manifest.Files, func(x, y File) int { return strings.Compare(x.Path, y.Path) })
	text, err := json.MarshalIndent(a.Manifest, "", "  ")
	a.write("manifest.json", append(text, '\n'))
	return a.Manifest, cmp.Or(a.err, errors.Join(err, a.tar.Close(), a.zip.Close()))
}
