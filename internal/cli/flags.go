package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/user"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// A nodeList is a flag that takes names with commas between them, and the
// ranges that reports print: gb200-r1-[01-04]. It can be repeated.
type nodeList []string

// mostNodes bounds what a range expands to.
const mostNodes = 100_000

var (
	listItem  = regexp.MustCompile(`(?:\[[^\]]*\]|[^,\s])+`)
	bracketed = regexp.MustCompile(`^(.*?)\[([^\]]*)\](.*)$`)
	numbers   = regexp.MustCompile(`^\s*(\d{1,9})(?:-(\d{1,9}))?\s*$`)
)

func (l *nodeList) Type() string { return "NODES" }

func (l *nodeList) String() string { return strings.Join(*l, ",") }

func (l *nodeList) Set(text string) error {
	for _, item := range listItem.FindAllString(text, -1) {
		if err := l.expand(item); err != nil {
			return err
		}
	}
	return nil
}

func (l *nodeList) expand(item string) error {
	parts := bracketed.FindStringSubmatch(item)
	if parts == nil {
		if *l = append(*l, item); len(*l) > mostNodes {
			return fmt.Errorf("that is more than %d nodes", mostNodes)
		}
		return nil
	}
	for span := range strings.SplitSeq(parts[2], ",") {
		ends := numbers.FindStringSubmatch(span)
		if ends == nil {
			return fmt.Errorf("[%s] is not a range: write it as in gb200-r1-[01-04,07]", parts[2])
		}
		first, _ := strconv.Atoi(ends[1])
		last, _ := strconv.Atoi(cmp.Or(ends[2], ends[1]))
		if last < first {
			return fmt.Errorf("the range %s runs backwards", span)
		}
		for n := first; n <= last; n++ {
			if err := l.expand(fmt.Sprintf("%s%0*d%s", parts[1], len(ends[1]), n, parts[3])); err != nil {
				return err
			}
		}
	}
	return nil
}

// A failureLimit is a number of trays, or a share of them: 3, or 10%.
type failureLimit struct{ trays, percent *int }

func (l failureLimit) Type() string { return "N|N%" }

func (l failureLimit) String() string { return "" }

func (l failureLimit) Set(text string) error {
	digits, share := strings.CutSuffix(text, "%")
	n, err := strconv.Atoi(strings.TrimSpace(digits))
	if err != nil || n < 1 || share && n > 100 {
		return errors.New("write a number that is at least 1, or a share from 1% to 100%")
	}
	if *l.trays, *l.percent = n, 0; share {
		*l.trays, *l.percent = 0, n
	}
	return nil
}

// single is a flag that has one value, and so may not drop another unsaid.
type single struct {
	pflag.Value
	given    *string
	repeated func(first string) error
}

func (s *single) Set(text string) error {
	if s.given != nil && *s.given != text {
		if err := s.repeated(*s.given); err != nil {
			return err
		}
	}
	s.given = &text
	return s.Value.Set(text)
}

// watchForRepeats refuses a second value of a flag that says what to act on.
// Of any other flag the last counts, as scripts expect, with a warning.
func (a *app) watchForRepeats(root *cobra.Command) {
	watch := func(f *pflag.Flag) {
		if slices.Contains([]string{"bool", "NODES", "stringArray", "stringSlice"}, f.Value.Type()) {
			return
		}
		f.Value = &single{Value: f.Value, repeated: func(first string) error {
			if slices.Contains([]string{"selector", "retry-failed", "domain", "end"}, f.Name) {
				return fmt.Errorf("it has been given as %q already, and takes one value", first)
			}
			fmt.Fprintf(a.stderr, "warning: --%s is given twice, and %q does not count\n", f.Name, first)
			return nil
		}}
	}
	root.PersistentFlags().VisitAll(watch)
	for _, cmd := range root.Commands() {
		cmd.Flags().VisitAll(watch)
	}
}

func (a *app) noteFlag(cmd *cobra.Command) {
	cmd.Flags().StringVar(&a.note, "note", "", "a few words for the report and the nodes' history, such as what was repaired")
}

// userName is who runs the command, also through sudo.
func userName() string {
	if current, err := user.Current(); err == nil {
		return cmp.Or(os.Getenv("SUDO_USER"), current.Username)
	}
	return cmp.Or(os.Getenv("USER"), "uid "+strconv.Itoa(os.Getuid()))
}
