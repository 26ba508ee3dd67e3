package config

import (
	"context"
	"fmt"
	"os/exec"
	"os/user"
	"strconv"
	"strings"
	"time"
)

const directoryTimeout = 10 * time.Second

// users reads names of this host's users, and stores their IDs.
func users(dst *[]int) field {
	return field{listed, shown(dst), func(v value) error {
		var names []string
		if err := words(&names).store(v); err != nil {
			return err
		}
		*dst = nil
		for _, name := range names {
			uid, err := userID(name)
			if err != nil {
				return err
			}
			*dst = append(*dst, uid)
		}
		return nil
	}}
}

// userID takes a number for itself, since a container's user may have no name.
func userID(name string) (int, error) {
	if err := printable(name); err != nil {
		return 0, err
	}
	if oneWord(name) != nil {
		return 0, fmt.Errorf("%q holds a space; separate names with commas: [ada, grace]", name)
	}
	if uid, err := strconv.ParseUint(name, 10, 32); err == nil {
		return int(uid), nil
	}
	if u, err := user.Lookup(name); err == nil {
		return strconv.Atoi(u.Uid)
	}
	// A static binary reads only /etc/passwd. id(1) also asks LDAP and its like.
	ctx, cancel := context.WithTimeout(context.Background(), directoryTimeout)
	defer cancel()
	if printed, err := exec.CommandContext(ctx, "id", "-u", "--", name).Output(); err == nil {
		return strconv.Atoi(strings.TrimSpace(string(printed)))
	}
	if ctx.Err() != nil {
		return 0, fmt.Errorf("this host's user directory does not answer about %q; try again, or give the numeric user ID", name)
	}
	return 0, fmt.Errorf("this host has no user %q; give the name that `id -un` prints for them, or remove it", name)
}
