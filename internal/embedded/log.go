//go:build !slim

package embedded

import (
	"errors"
	"fmt"

	"go.temporal.io/server/common/log/tag"
	"go.uber.org/zap"
)

// serverLog is the server's logger. The server reports as errors much that is
// routine, such as a poll that its caller gave up, and real trouble reaches the
// client as an error anyway; so all of it is debug output.
type serverLog struct {
	z     *zap.Logger
	fatal chan error
}

func newServerLog(z *zap.Logger) serverLog {
	return serverLog{z: z.Named("server"), fatal: make(chan error, 1)}
}

func (serverLog) Debug(string, ...tag.Tag)             {}
func (serverLog) Info(string, ...tag.Tag)              {}
func (l serverLog) Warn(msg string, tags ...tag.Tag)   { l.write(msg, tags) }
func (l serverLog) Error(msg string, tags ...tag.Tag)  { l.write(msg, tags) }
func (l serverLog) DPanic(msg string, tags ...tag.Tag) { l.write(msg, tags) }
func (l serverLog) Panic(msg string, tags ...tag.Tag)  { l.Fatal(msg, tags...) }

// Fatal must not return. It parks the goroutine rather than end the process,
// whose exit code 1 would read as a node that failed the test.
func (l serverLog) Fatal(msg string, tags ...tag.Tag) {
	l.write(msg, tags)
	for _, t := range tags {
		if t.Key() == "error" {
			msg = fmt.Sprintf("%s: %v", msg, t.Value())
		}
	}
	select {
	case l.fatal <- errors.New(msg):
	default:
	}
	select {}
}

func (l serverLog) write(msg string, tags []tag.Tag) {
	entry := l.z.Check(zap.DebugLevel, msg)
	if entry == nil {
		return
	}
	fields := make([]zap.Field, 0, len(tags))
	for _, t := range tags {
		if t.Key() != "sys-stack-trace" {
			fields = append(fields, zap.String(t.Key(), fmt.Sprint(t.Value())))
		}
	}
	entry.Write(fields...)
}
