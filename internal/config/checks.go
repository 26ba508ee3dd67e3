package config

import (
	"errors"
	"fmt"
	"net"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"unicode"

	"k8s.io/apimachinery/pkg/api/validate/content"
)

// A check says what is wrong with a text, and how to write it.
type check func(string) error

func checkAll(s string, checks ...check) error {
	for _, c := range checks {
		if err := c(s); err != nil {
			return err
		}
	}
	return nil
}

func printable(s string) error {
	if strings.ContainsFunc(s, func(r rune) bool { return !unicode.IsPrint(r) }) {
		return fmt.Errorf("%q holds an invisible character; retype it", s)
	}
	return nil
}

func oneWord(s string) error {
	if strings.ContainsFunc(s, unicode.IsSpace) {
		return fmt.Errorf("%q holds a space; remove it", s)
	}
	return nil
}

func userName(s string) error {
	if strings.Contains(s, ":") {
		return errors.New("holds a colon; give the user name alone, and the password in bmc.password_file")
	}
	return nil
}

func namespaceName(s string) error {
	if len(content.IsDNS1123Label(s)) > 0 {
		return fmt.Errorf("%q is not a namespace name; use up to 63 lower-case letters, digits and hyphens", s)
	}
	return nil
}

func labelValue(s string) error {
	if len(content.IsLabelValue(s)) > 0 {
		return fmt.Errorf("%q is not a label value; use up to 63 letters, digits, '-', '_' and '.'", s)
	}
	return nil
}

var digestForm = regexp.MustCompile(`^sha256:[0-9a-f]{64}$`)

func digest(s string) error {
	if !digestForm.MatchString(s) {
		return fmt.Errorf("%q is not a digest; write sha256: and 64 lower-case hex digits", s)
	}
	return nil
}

func hostPort(s string) error {
	if strings.ContainsAny(s, "/@") {
		return errors.New("must be host:port, with no scheme, user or path")
	}
	_, port, err := net.SplitHostPort(s)
	if err == nil {
		_, err = strconv.ParseUint(port, 10, 16)
	}
	if err != nil {
		return fmt.Errorf("%q is not host:port; write it like 127.0.0.1:7233", s)
	}
	return oneWord(s)
}

func loopback(s string) error {
	if host, _, _ := net.SplitHostPort(s); strings.EqualFold(host, "localhost") || net.ParseIP(host).IsLoopback() {
		return nil
	}
	return fmt.Errorf("%q is not a loopback address, and the embedded server has no login: it knows only the users of this host; "+
		"listen on 127.0.0.1 and forward the port over SSH", s)
}

// webURL never quotes its argument, which may hold a token.
func webURL(s string) error {
	if u, err := url.Parse(s); err != nil || (u.Scheme != "http" && u.Scheme != "https") || u.Hostname() == "" {
		return errors.New("must be a URL that starts with https:// or http://")
	}
	return nil
}
