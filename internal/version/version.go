// Package version says which build of rejoin this is.
package version

import "runtime/debug"

// release is set by the linker in a release build.
var release string

// String is the release, or else what the Go toolchain recorded.
func String() string {
	if release != "" {
		return release
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "devel"
}
