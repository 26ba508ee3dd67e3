// Package telemetry is how rejoin tells operators about itself: one log that
// every library writes to, Prometheus metrics, and health endpoints.
//
// A log entry is always one line of printable text, whatever a cluster, a BMC
// or a user put into it.
package telemetry

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/go-logr/zapr"
	"go.opentelemetry.io/otel"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/log"
	"go.temporal.io/sdk/temporal"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
	"go.uber.org/zap/zapgrpc"
	"google.golang.org/grpc/grpclog"
	"k8s.io/klog/v2"
)

// NewLogger returns a logger that writes lines to w, from level up: debug,
// info (the default), warn or error. It also takes over the process-wide logs
// of client-go, gRPC, OpenTelemetry and the standard library, so call it first.
func NewLogger(w io.Writer, level string) (*zap.Logger, error) {
	threshold, err := zapcore.ParseLevel(level)
	if err != nil || threshold > zapcore.ErrorLevel {
		return nil, fmt.Errorf("unknown log level %q: use debug, info, warn or error", level)
	}
	encoder := zapcore.NewConsoleEncoder(zapcore.EncoderConfig{
		TimeKey:          "time",
		LevelKey:         "level",
		NameKey:          "name",
		MessageKey:       "message",
		EncodeTime:       zapcore.ISO8601TimeEncoder,
		EncodeLevel:      zapcore.CapitalLevelEncoder,
		EncodeDuration:   zapcore.StringDurationEncoder,
		ConsoleSeparator: " ",
	})
	out := zapcore.Lock(zapcore.AddSync(printable{w}))
	logger := zap.New(zapcore.NewCore(encoder, out, threshold), zap.ErrorOutput(out))

	// What these libraries call an error, they retry or return to us.
	klog.SetLogger(zapr.NewLogger(demote(logger.Named("kubernetes"), 1)))
	otel.SetLogger(zapr.NewLogger(demote(logger.Named("metrics"), 1)))
	grpclog.SetLoggerV2(zapgrpc.NewLogger(demote(logger.Named("grpc"), 3)))
	zap.RedirectStdLog(demote(logger, 1))
	return logger, nil
}

// printable escapes all that a terminal would act on, but for the newline that
// ends each entry.
type printable struct{ w io.Writer }

func (p printable) Write(entry []byte) (int, error) {
	var line strings.Builder
	for _, r := range strings.ToValidUTF8(strings.TrimSuffix(string(entry), "\n"), string(utf8.RuneError)) {
		if strconv.IsGraphic(r) {
			line.WriteRune(r)
		} else {
			line.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	line.WriteByte('\n')
	_, err := io.WriteString(p.w, line.String())
	return len(entry), err
}

// demote returns a logger whose entries count for some levels less than they
// claim. One that falls below debug is dropped.
func demote(l *zap.Logger, by zapcore.Level) *zap.Logger {
	return l.WithOptions(zap.WrapCore(func(c zapcore.Core) zapcore.Core { return demoted{c, by} }))
}

type demoted struct {
	zapcore.Core
	by zapcore.Level
}

func (d demoted) Enabled(l zapcore.Level) bool { return d.Core.Enabled(l - d.by) }

func (d demoted) With(fields []zapcore.Field) zapcore.Core {
	return demoted{d.Core.With(fields), d.by}
}

func (d demoted) Check(e zapcore.Entry, checked *zapcore.CheckedEntry) *zapcore.CheckedEntry {
	if !d.Enabled(e.Level) {
		return checked
	}
	e.Level -= d.by
	return checked.AddCore(e, d)
}

// Write counts a routine error as a detail.
func (d demoted) Write(e zapcore.Entry, fields []zapcore.Field) error {
	if slices.ContainsFunc(fields, func(f zapcore.Field) bool { return routine(f.Interface) }) {
		e.Level = zapcore.DebugLevel
	}
	if !d.Core.Enabled(e.Level) {
		return nil
	}
	return d.Core.Write(e, fields)
}

// TemporalLogger adapts l for the Temporal SDK, and so for workflows and activities.
func TemporalLogger(l *zap.Logger) log.Logger { return sdkLogger{l.Sugar()} }

type sdkLogger struct{ z *zap.SugaredLogger }

func (l sdkLogger) Debug(msg string, keyvals ...any) { l.z.Debugw(msg, withoutStack(keyvals)...) }
func (l sdkLogger) Info(msg string, keyvals ...any)  { l.log(zapcore.InfoLevel, msg, keyvals) }
func (l sdkLogger) Warn(msg string, keyvals ...any)  { l.log(zapcore.WarnLevel, msg, keyvals) }
func (l sdkLogger) Error(msg string, keyvals ...any) { l.z.Errorw(msg, withoutStack(keyvals)...) }
func (l sdkLogger) With(keyvals ...any) log.Logger   { return sdkLogger{l.z.With(keyvals...)} }

func (l sdkLogger) log(level zapcore.Level, msg string, keyvals []any) {
	if msg == "Started Worker" || msg == "Stopped Worker" || slices.ContainsFunc(keyvals, routine) {
		level = zapcore.DebugLevel
	}
	l.z.Logw(level, msg, withoutStack(keyvals)...)
}

// routine recognises the server's word that a task has been cancelled, handed
// over or outlived by its workflow, and a request that the worker itself has
// ended. All are part of an ordinary run.
func routine(value any) bool {
	err, ok := value.(error)
	if !ok {
		return false
	}
	_, gone := errors.AsType[*serviceerror.NotFound](err)
	_, abandoned := errors.AsType[*serviceerror.Canceled](err)
	return gone || abandoned || temporal.IsCanceledError(err) || errors.Is(err, context.Canceled) || err.Error() == "worker stopping"
}

// withoutStack drops the stack that the SDK logs with a panic. The workflow's
// history keeps it.
func withoutStack(keyvals []any) []any {
	kept := make([]any, 0, len(keyvals))
	for i := 0; i < len(keyvals); i += 2 {
		if key, _ := keyvals[i].(string); key != "StackTrace" && key != "PanicStack" {
			kept = append(kept, keyvals[i:min(i+2, len(keyvals))]...)
		}
	}
	return kept
}
