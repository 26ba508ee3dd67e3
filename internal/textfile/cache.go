package textfile

import (
	"os"
	"sync"
	"time"
)

// A Cache spares the parsing of a file that has not changed. Its zero value is empty.
type Cache[T any] struct {
	mu    sync.Mutex
	value T
	of    os.FileInfo
}

// coarsestStamp is how far apart two writes can be and leave one modification time.
const coarsestStamp = 2 * time.Second

// Load returns what load makes of the file now. With an error comes the last good value, if any.
func (c *Cache[T]) Load(path string, load func(string) (T, error)) (T, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	now, err := os.Stat(path)
	if was := c.of; err == nil && was != nil && os.SameFile(was, now) && was.ModTime().Equal(now.ModTime()) && was.Size() == now.Size() {
		return c.value, nil
	}
	if c.of = nil; err != nil || time.Since(now.ModTime()).Abs() < coarsestStamp {
		now = nil
	}
	value, err := load(path)
	if err == nil {
		c.value, c.of = value, now
	}
	return c.value, err
}
