package cli

import "runtime/debug"

// version is set by the Makefile, from git describe.
var version string

// Version names this build. A plain go install records what git says by itself.
func Version() string {
	if version != "" {
		return version
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}
