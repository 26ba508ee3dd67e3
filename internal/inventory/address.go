package inventory

import (
	"errors"
	"net"
	"net/netip"
	"net/url"
	"regexp"
	"strconv"
	"strings"
)

var (
	// redfishScheme matches Metal3's names for Redfish.
	redfishScheme = regexp.MustCompile(`^(redfish(-virtualmedia|-uefihttp)?|(idrac|ilo5)-(redfish|virtualmedia))(\+https?)?$`)
	// A host name's last label is not a number, or 10.0.0.256 would be one.
	hostName    = regexp.MustCompile(`^([a-z0-9_][a-z0-9_-]*\.)*[0-9]*[a-z_][a-z0-9_-]*$|^([a-z0-9_][a-z0-9_-]*\.)*[0-9]+-[a-z0-9_-]+$`)
	redfishPath = regexp.MustCompile(`(?i)^(/redfish(/v1(/Systems(/[^/]+)?)?)?)?/?$`)
	systemName  = regexp.MustCompile(`^[^/?#]*$`)

	defaultPorts = map[string]int{"http": 80, "https": 443}

	errAddress = errors.New("is not an address; write a host, host:port, [IPv6]:port or https://host")
)

// parseAddress returns a BMC's endpoint in one canonical form, so that two
// spellings of it compare equal, and the system that its path names, if any.
func parseAddress(cell string) (endpoint *url.URL, system string, err error) {
	if strings.Contains(cell, "@") {
		return nil, "", errors.New("holds a user or a password; move them to username and password_file")
	}
	scheme, rest := "https", cell
	if written, after, ok := strings.Cut(cell, "://"); ok {
		if scheme, err = transport(strings.ToLower(written)); err != nil {
			return nil, "", err
		}
		rest = after
	} else if ip, ok := bareIP(cell); ok {
		return &url.URL{Scheme: scheme, Host: bracket(ip.String())}, "", nil
	}

	u, err := url.Parse(scheme + "://" + rest)
	if err != nil {
		return nil, "", errAddress
	}
	host, ok := canonicalHost(u)
	if !ok {
		return nil, "", errAddress
	}
	path := redfishPath.FindStringSubmatch(u.Path)
	if path == nil || u.RawQuery != "" || u.Fragment != "" {
		return nil, "", errors.New("has something after the host; remove it, or write /redfish/v1/Systems/ID")
	}
	return &url.URL{Scheme: scheme, Host: host}, strings.TrimPrefix(path[4], "/"), nil
}

func transport(scheme string) (string, error) {
	switch {
	case scheme == "http" || scheme == "https":
		return scheme, nil
	case !redfishScheme.MatchString(scheme):
		return "", errors.New("is not a Redfish address; write https://host, or for IPMI leave it empty and set reboot_command")
	case strings.HasSuffix(scheme, "+http"):
		return "http", nil
	}
	return "https", nil
}

// bareIP reads an IP address, also with the prefix length that NetBox adds.
func bareIP(cell string) (netip.Addr, bool) {
	if prefix, err := netip.ParsePrefix(cell); err == nil {
		return prefix.Addr().Unmap(), !prefix.Addr().Unmap().IsUnspecified()
	}
	ip, err := netip.ParseAddr(cell)
	return ip.Unmap(), err == nil && !ip.Unmap().IsUnspecified() && !strings.ContainsAny(ip.Zone(), "/?#[]% ")
}

func canonicalHost(u *url.URL) (string, bool) {
	host := strings.TrimSuffix(strings.ToLower(u.Hostname()), ".")
	if ip, ok := bareIP(u.Hostname()); ok && (ip.Is4() || strings.HasPrefix(u.Host, "[")) {
		host = ip.String()
	} else if !hostName.MatchString(host) {
		return "", false
	}
	if u.Port() == "" {
		return bracket(host), true
	}
	port, err := strconv.Atoi(u.Port())
	if port == defaultPorts[u.Scheme] {
		return bracket(host), true
	}
	return net.JoinHostPort(host, strconv.Itoa(port)), err == nil && port > 0 && port <= 65535
}

func bracket(host string) string {
	if strings.Contains(host, ":") {
		return "[" + host + "]"
	}
	return host
}

// systemID reads a system's ID, or its Redfish path.
func systemID(cell string) (string, bool) {
	if path := redfishPath.FindStringSubmatch(cell); path != nil {
		return strings.TrimPrefix(path[4], "/"), true
	}
	return cell, systemName.MatchString(cell)
}
