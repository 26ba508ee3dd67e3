package webhook

import (
	"fmt"
	"regexp"
	"strings"
	"unicode"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/campaign"
	"github.com/rejoin/rejoin/internal/phrase"
	"github.com/rejoin/rejoin/internal/render/view"
	"github.com/rejoin/rejoin/internal/seq"
)

// A message is the body of a request. A chat shows only its text, to somebody
// who has seen no other message.
type message struct {
	campaign.Notice
	Next string `json:"next"`
}

func compose(n campaign.Notice) message {
	lead, args := next(n)
	detail := phrase.Cause(n.Message) // the next command leads there
	n.Text = view.Join("\n",
		"rejoin: "+headline(n),
		"Campaign "+code(n.RunID)+view.Prefixed(" in the cluster ", cluster(n.Cluster)),
		counts(n),
		view.Prefixed("Not back: ", code(view.Nodes(n.NodesDown))),
		view.Prefixed("Detail: ", code(detail)),
		"Next: `"+phrase.Command(lead)+" "+strings.Join(seq.Map(args, inertWord), " ")+"`",
	)
	return message{n, phrase.Command(lead, args...)}
}

func headline(n campaign.Notice) (text string) {
	tray := code(n.Node) + view.Prefixed(" of the rack ", code(n.Rack))
	switch n.Event {
	case campaign.FirstFailure:
		text = tray + " is the first tray to fail"
	case campaign.TrayDown:
		text = tray + " was rebooted and has not come back"
	case campaign.RackStopped:
		text = "the rack " + code(n.Rack) + " has stopped with trays untested"
	case campaign.Halted:
		text = "halted, so no further tray starts"
	case campaign.Finished:
		text = "finished with the verdict " + string(n.Verdict)
	}
	if n.Reason != "" {
		text += " (" + code(string(n.Reason)) + ")"
	}
	return text
}

// cluster adds the UID, since many contexts have the same name and a pod has none.
func cluster(c api.Cluster) string {
	return view.Join(", ", code(c.Context), view.Prefixed("UID ", code(phrase.Short(c.UID))))
}

// counts takes for untested every tray that was due a verdict, and has neither passed nor failed.
func counts(n campaign.Notice) string {
	s := n.Summary
	untested := s.Blocked + s.Skipped + s.Error + s.NotRun
	all := s.Pass + s.Fail + untested + s.Excluded
	if all == 0 {
		return ""
	}
	text := fmt.Sprintf("%s: %d passed, %d failed, %d untested", view.Plural(all, "tray"), s.Pass, s.Fail, untested)
	if s.Excluded > 0 {
		text += fmt.Sprintf(", %d excluded", s.Excluded)
	}
	if n.Event != campaign.Finished {
		text += " so far"
	}
	return text
}

func next(n campaign.Notice) (lead string, args []string) {
	switch args = []string{n.RunID}; {
	case n.Node != "":
		return "report", append(args, n.Node)
	case n.Event != campaign.Finished:
		return "status", args
	case n.Verdict == api.Pass || n.Summary == api.Summary{}:
		return "report", args
	default:
		return "qualify --retry-failed", args
	}
}

// Chats differ in how they escape, and some find mentions and links even in a
// code span. So what could start one, or end the span, never reaches them.
var (
	active     = regexp.MustCompile("[`<>&@]|://|(?i:www\\.)")
	lookalikes = strings.NewReplacer("`", "'", "<", "‹", ">", "›", "&", "＆", "@", "＠", ":", "[:]", ".", "[.]")
)

// code shows foreign text for reading.
func code(text string) string {
	if text == "" {
		return ""
	}
	return "`" + active.ReplaceAllStringFunc(view.Clean(phrase.Clip(text)), lookalikes.Replace) + "`"
}

// inertWord is [phrase.Word] for a command in a code span. A shell reads the same word from it.
func inertWord(text string) string {
	if !active.MatchString(text) && view.Clean(text) == text {
		return phrase.Word(text)
	}
	return "$'" + strings.Join(seq.Map([]byte(text), func(b byte) string {
		if r := rune(b); r <= unicode.MaxASCII && (unicode.IsLetter(r) || unicode.IsDigit(r) || r == '-' || r == ' ') {
			return string(r)
		}
		return fmt.Sprintf(`\x%02x`, b)
	}), "") + "'"
}
