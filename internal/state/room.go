package state

import (
	"context"
	"errors"
	"fmt"
	"os"
	"syscall"
	"time"
)

const (
	// leastRoom is more than a usual write to the database takes.
	leastRoom = 256 << 10
	// RoomInterval is how often it is worth asking whether there is room.
	RoomInterval = time.Second
)

// Full returns an error that says what to do if the folder has no room, and
// else nil. It tries a write, since no count of free blocks shows a quota.
func (d *Dir) Full() error {
	f, err := os.CreateTemp(d.path, tempPrefix)
	if err == nil {
		_ = os.Remove(f.Name()) // first, so that the data need never reach the disk
		_, err = f.Write(make([]byte, leastRoom))
		_ = f.Close()
	}
	return d.explainFull(err)
}

// explainFull is nil unless err comes from a lack of room.
func (d *Dir) explainFull(err error) error {
	switch {
	case errors.Is(err, syscall.ENOSPC):
		return fmt.Errorf("the disk of the state folder %s is full; free some space there, but delete no %s* file", d.path, databaseFile)
	case errors.Is(err, syscall.EDQUOT):
		return fmt.Errorf("your quota on the disk of the state folder %s is full; free some space there, but delete no %s* file", d.path, databaseFile)
	}
	return nil
}

// WhenRoom repeats a write to the folder for as long as it fails for lack of room.
func (d *Dir) WhenRoom(ctx context.Context, write func() error) error {
	for {
		err := write()
		if d.explainFull(err) == nil {
			return err
		}
		select {
		case <-ctx.Done():
			return err
		case <-time.After(RoomInterval):
		}
	}
}
