package bundle

import (
	"bytes"
	"embed"
	"strings"
	"text/template"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/evidence"
	"github.com/rejoin/rejoin/internal/phrase"
	"github.com/rejoin/rejoin/internal/render/view"
	"github.com/rejoin/rejoin/internal/seq"
)

//go:embed pages
var pageFiles embed.FS

// Text from a cluster, a BMC or a user reaches a page only through code or lines,
// where Markdown takes nothing for markup and a search still finds it.
var pages = template.Must(template.New("").Funcs(template.FuncMap{
	"code": code, "lines": block, "word": phrase.Word, "instant": view.Instant, "diagnosis": diagnosis,
}).ParseFS(pageFiles, "pages/*.md"))

func addPage[T tray | campaignPage](p packer, name, page string, of T) {
	var text bytes.Buffer
	p.fail(pages.ExecuteTemplate(&text, page, of))
	p.add(File{Path: name, Status: evidence.OK}, text.Bytes())
}

type campaignPage struct {
	view.Campaign
	Packed     []tray
	Anonymized bool
}

// diagnosis leaves out where to look, which the reader cannot.
func diagnosis(d api.Diagnosis) []view.Fact {
	d.Command = ""
	return view.Diagnosis(d)
}

func code(text string) string {
	if text = view.Clean(text); strings.TrimSpace(text) == "" {
		return "not reported"
	} else if strings.Contains(text, "`") {
		text = " " + text + " "
	}
	return fence(text, 1) + text + fence(text, 1)
}

func block(lines []string) string {
	text := strings.Join(seq.Map(lines, view.Clean), "\n")
	return fence(text, 3) + "text\n" + text + "\n" + fence(text, 3)
}

// fence is a run of backticks that text does not have.
func fence(text string, least int) string {
	longest := 0
	for run := range strings.FieldsFuncSeq(text, func(r rune) bool { return r != '`' }) {
		longest = max(longest, len(run))
	}
	return strings.Repeat("`", max(least, longest+1))
}
