package config

import (
	"cmp"
	"context"
	"fmt"
	"os/exec"
	"os/user"
	"strconv"
	"strings"
	"time"
)

const directoryTimeout = 10 * time.Second

// users reads names of this host's users. It looks none up, so that a user
// directory that is down keeps nobody from cancelling a run.
func users(dst *[]string) field {
	return field{listed, shown(dst), func(v value) error {
		err := words(dst).store(v)
		for _, name := range *dst {
			if err = cmp.Or(err, printable(name)); err == nil && oneWord(name) != nil {
				err = fmt.Errorf("%q holds a space; separate names with commas: [ada, grace]", name)
			}
		}
		return err
	}}
}

// AllowedIDs looks up AllowUsers. With an error it returns those that it has found.
func (t Temporal) AllowedIDs() (ids []int, err error) {
	for _, name := range t.AllowUsers {
		if uid, unknown := userID(name); unknown == nil {
			ids = append(ids, uid)
		} else if err == nil {
			err = fmt.Errorf("temporal.allow_users: %w", unknown)
		}
	}
	return ids, err
}

// userID takes a number for itself, since a container's user may have no name.
func userID(name string) (int, error) {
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
