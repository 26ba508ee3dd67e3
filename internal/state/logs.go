package state

import "os"

const logsDir = "logs"

// OpenLog opens the log of a run's background process, to add to it.
func (d *Dir) OpenLog(id string) (*os.File, error) {
	if err := os.MkdirAll(d.join(logsDir), 0o700); err != nil {
		return nil, err
	}
	return os.OpenFile(d.LogPath(id), os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o600)
}

// LogPath names the file that [Dir.OpenLog] opens.
func (d *Dir) LogPath(id string) string { return d.join(logsDir, fileName(id)+".log") }
