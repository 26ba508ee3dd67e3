package state

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"slices"
)

const usersFile = "allowed-users.json"

// AllowUsers sets the IDs of the other users whom the folder's server serves, whichever process hosts it.
func (d *Dir) AllowUsers(ids []int) error {
	if len(ids) == 0 {
		if err := os.Remove(d.join(usersFile)); !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		return nil
	} else if slices.Equal(ids, d.AllowedUsers()) {
		return nil
	}
	return writeJSON(d.join(usersFile), ids)
}

// AllowedUsers is empty if they cannot be read.
func (d *Dir) AllowedUsers() (ids []int) {
	if text, err := os.ReadFile(d.join(usersFile)); err != nil || json.Unmarshal(text, &ids) != nil {
		return nil
	}
	return ids
}
