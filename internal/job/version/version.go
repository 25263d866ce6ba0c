// Package version names the build, which the library and the command share.
package version

const release = "0.3.0"

// commit is set by the linker.
var commit string

// String returns the release, followed by the commit where the build knows it.
func String() string {
	if commit == "" {
		return release
	}
	return release + "+" + commit
}
