// Package phrase keeps the parts of a message short. Messages end up in
// workflow histories, and a cluster sets no limit on what it says.
package phrase

import (
	"fmt"
	"strings"
	"time"
)

// Clip bounds text from the cluster.
func Clip(text string) string { return ClipTo(text, 400) }

// ClipTo cuts text after some bytes, and marks the cut.
func ClipTo(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit], "") + "…"
}

// Short abbreviates a boot ID, UID or container ID.
func Short(id string) string {
	if _, bare, ok := strings.Cut(id, "://"); ok {
		id = bare
	}
	if len(id) <= 12 {
		return id
	}
	return id[:8] + "…"
}

// List names a few things and counts the rest.
func List(names []string) string {
	const shown = 8
	if len(names) <= shown {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:shown], ", "), len(names)-shown)
}

// Time is an instant in UTC, to the second.
func Time(t time.Time) string { return t.UTC().Format(time.RFC3339) }
