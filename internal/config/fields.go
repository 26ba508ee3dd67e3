package config

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/validate/content"

	"github.com/rejoin/rejoin/internal/textfile"
)

// A field parses a value that is not empty and stores it in a Config.
type field struct {
	shape shape
	show  func() string // the stored value, or a checksum of one that may be secret
	store func(value) error
}

type shape int

const (
	single shape = iota
	listed
	keyed // a list of key=value, or a mapping
)

func shown[T any](dst *T) func() string { return func() string { return fmt.Sprint(*dst) } }

func text(dst *string, checks ...check) field {
	return field{single, shown(dst), func(v value) error {
		*dst = v.text
		return checkAll(v.text, append(checks, printable)...)
	}}
}

// noting records whether the user chose the value of f.
func noting(chosen *bool, f field) field {
	return field{f.shape, f.show, func(v value) error {
		*chosen = v.chosen
		return f.store(v)
	}}
}

func path(dst *string) field {
	return field{single, shown(dst), func(v value) (err error) {
		*dst, err = textfile.Resolve(v.dir, v.text)
		return err
	}}
}

// pathBeside starts a relative path at the folder of an earlier key's file.
func pathBeside(file, dst *string) field {
	return field{single, shown(dst), func(v value) error {
		v.dir = filepath.Dir(*file)
		return path(dst).store(v)
	}}
}

func oneOf(dst *string, choices ...string) field {
	return field{single, shown(dst), func(v value) error {
		i := slices.IndexFunc(choices, func(c string) bool { return strings.EqualFold(c, v.text) })
		if i < 0 {
			return fmt.Errorf("%q is not allowed; use one of %s", v.text, strings.Join(choices, ", "))
		}
		*dst = choices[i]
		return nil
	}}
}

func boolean(dst *bool) field {
	return field{single, shown(dst), func(v value) error {
		var ok bool
		if *dst, ok = textfile.Bool(v.text); !ok {
			return fmt.Errorf("%q is neither true nor false", v.text)
		}
		return nil
	}}
}

// longest keeps sums of timeouts far from overflow.
const longest = 365 * 24 * time.Hour

// pause is a duration that may be zero.
func pause(dst *time.Duration) field {
	return field{single, shown(dst), func(v value) (err error) {
		*dst, err = time.ParseDuration(strings.ToLower(strings.Join(strings.Fields(v.text), "")))
		switch {
		case err != nil && isNumber(v.text):
			return fmt.Errorf("%[1]s needs a unit; write %[1]ss for seconds or %[1]sm for minutes", v.text)
		case err != nil:
			return fmt.Errorf("%q is not a duration; write it like 45s, 10m or 1h30m", v.text)
		case *dst < 0:
			return fmt.Errorf("%q is negative; write it like 45s, 10m or 1h30m", v.text)
		case *dst > longest:
			return fmt.Errorf("%q is more than a year; choose a shorter time", v.text)
		}
		return nil
	}}
}

func isNumber(s string) bool {
	_, err := strconv.ParseFloat(s, 64)
	return err == nil && strings.Trim(s, "0123456789.") == ""
}

func count(dst *int) field {
	return field{single, shown(dst), func(v value) (err error) {
		if *dst, err = strconv.Atoi(v.text); err != nil || *dst < 0 {
			return fmt.Errorf("%q is not a count: write a whole number, such as 18", v.text)
		}
		return nil
	}}
}

func timeout(dst *time.Duration) field {
	return field{single, shown(dst), func(v value) error {
		if err := pause(dst).store(v); err != nil || *dst > 0 {
			return err
		}
		return errors.New("must be more than zero; leave it out for the default")
	}}
}

func link(dst *string) field {
	return field{single, shown(dst), func(v value) error {
		*dst = strings.TrimRight(v.text, "/")
		return webURL(v.text)
	}}
}

func secretLink(dst *Secret) field {
	return field{single, func() string { return Checksum(dst.Reveal()) }, func(v value) error {
		*dst = NewSecret(v.text)
		return webURL(v.text)
	}}
}

func secretLinkFile(dst *Secret) field {
	return field{single, secretLink(dst).show, func(v value) error {
		if strings.Contains(v.text, "://") {
			return errors.New("holds a URL; give the path of a file, or use webhook.url")
		}
		file, err := textfile.Resolve(v.dir, v.text)
		if err != nil {
			return err
		}
		line, err := textfile.ReadLine(file)
		if err != nil {
			return fmt.Errorf("%s: %w", file, err)
		}
		return secretLink(dst).store(value{text: strings.TrimSpace(line)})
	}}
}

// items reads a list from the file, or from a text that is either a YAML
// list in brackets or separated by commas.
func (v value) items() ([]string, error) {
	if v.list != nil {
		return v.list, nil
	}
	if strings.HasPrefix(v.text, "[") {
		root, err := textfile.YAML(v.text)
		if err != nil {
			return nil, errNotList
		}
		return listOf(root, listed)
	}
	var items []string
	for item := range strings.SplitSeq(v.text, ",") {
		if item = strings.TrimSpace(item); item != "" {
			items = append(items, item)
		}
	}
	return items, nil
}

func words(dst *[]string) field {
	return field{listed, func() string { return strings.Join(slices.Sorted(slices.Values(*dst)), ",") }, func(v value) (err error) {
		if *dst, err = v.items(); slices.Contains(*dst, "") {
			return errors.New("has an empty item; remove it")
		}
		return err
	}}
}

// argv never quotes the command in an error: its arguments may hold a token.
func argv(dst *[]string) field {
	return field{listed, func() string { return commandChecksum(*dst) }, func(v value) error {
		if v.list == nil && !strings.HasPrefix(v.text, "[") {
			return errors.New(`must be a list, since no shell splits it: ["reboot-tool", "--node", "{node}"]`)
		}
		args, err := v.items()
		switch {
		case err != nil || len(args) == 0:
			return err
		case args[0] == "" || strings.Contains(args[0], NodePlaceholder):
			return errors.New(`must start with the program alone, one argument an item: ["reboot-tool", "{node}"]`)
		case !strings.Contains(strings.Join(args, " "), NodePlaceholder):
			return errors.New("has no {node}, so it would reboot the same machine for every node; add {node} to an argument")
		case strings.Contains(args[0], "/"):
			args[0], err = textfile.Resolve(v.dir, args[0])
		}
		*dst = args
		return err
	}}
}

// commandChecksum leaves out the program's folder, which differs from host to host.
func commandChecksum(args []string) string {
	if len(args) == 0 {
		return ""
	}
	return Checksum(fmt.Sprintf("%q %q", filepath.Base(args[0]), args[1:]))
}

func pairs(marks map[string]string) string {
	var all []string
	for key, value := range marks {
		all = append(all, key+"="+value)
	}
	slices.Sort(all)
	return strings.Join(all, ",")
}

// marks reads labels or annotations.
func marks(dst *map[string]string, valueChecks ...check) field {
	return field{keyed, func() string { return pairs(*dst) }, func(v value) error {
		items, err := v.items()
		if err != nil {
			return err
		}
		*dst = map[string]string{}
		for _, item := range items {
			key, val, ok := strings.Cut(item, "=")
			key, val = strings.TrimSpace(key), strings.TrimSpace(val)
			if !ok {
				return fmt.Errorf("%q has no value; write key=value", item)
			}
			if len(content.IsLabelKey(key)) > 0 {
				return fmt.Errorf("%q is not a Kubernetes key; write it like example.com/name", key)
			}
			if _, twice := (*dst)[key]; twice {
				return fmt.Errorf("%s is listed twice; keep one", key)
			}
			if err := checkAll(val, valueChecks...); err != nil {
				return err
			}
			(*dst)[key] = val
		}
		return nil
	}}
}
