package launch

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"gotuner/internal/job/tunerlib"
)

// BundledLibrary returns the plugin that was built or installed with this command, or "" if there is none.
func BundledLibrary() string {
	self, err := os.Executable()
	if err != nil {
		return ""
	}
	// A folder of its own can go on the loader's path without bringing other libraries along.
	// Only the wheel's copy in libexec survives pip install --target.
	for _, dir := range []string{".", "../lib/gotuner", "../libexec/gotuner", "../lib"} {
		path := filepath.Join(filepath.Dir(self), dir, tunerlib.OurName)
		if _, err := os.Stat(path); err == nil {
			return path
		}
	}
	return ""
}

// ChooseLibrary returns the plugin for the ranks to load, unless the user gave one. It respects a library of ours that
// the environment names, but passes over a cloud vendor's tuner there.
func ChooseLibrary(given string) (string, error) {
	inherited := os.Getenv(tunerlib.Key)
	if !IsOurs(inherited) {
		inherited = ""
	}
	return absoluteIfPath(cmp.Or(given, inherited, BundledLibrary(), tunerlib.OurName))
}

// IsOurs reports whether the value of a variable that names a plugin seems to name ours.
// The folder does not count, because a vendor's library may be installed beside ours.
func IsOurs(value string) bool { return strings.Contains(filepath.Base(value), tunerlib.OurTunerName) }

// PluginVariables returns what makes NCCL load a plugin. NCCL 2.27.3 loads one only by name.
func PluginVariables(plugin string, byName bool) []string {
	if byName {
		return NameOnPath(plugin, os.Getenv(tunerlib.LibraryPathKey))
	}
	return []string{tunerlib.Key + "=" + plugin}
}

// NameOnPath returns the variables that name a plugin without its folder, and add that to a loader's path.
func NameOnPath(plugin, libraryPath string) []string {
	if !tunerlib.IsPath(plugin) {
		return []string{tunerlib.Key + "=" + plugin}
	}
	if !slices.Contains(filepath.SplitList(libraryPath), filepath.Dir(plugin)) {
		libraryPath = strings.TrimPrefix(libraryPath+":"+filepath.Dir(plugin), ":")
	}
	return []string{tunerlib.Key + "=" + filepath.Base(plugin), tunerlib.LibraryPathKey + "=" + libraryPath}
}

// FindOnLibraryPath returns the file that a plugin's bare name stands for in this environment, or "".
func FindOnLibraryPath(plugin string) string {
	if tunerlib.IsPath(plugin) {
		return ""
	}
	return findLibrary(tunerlib.NamesToTry(plugin), filepath.SplitList(os.Getenv(tunerlib.LibraryPathKey)))
}

// findLibrary returns the file of the first name that is a path or lies in one of some folders, or "".
func findLibrary(names, dirs []string) string {
	for _, name := range names {
		places := dirs
		if tunerlib.IsPath(name) {
			places = []string{""}
		}
		for _, dir := range places {
			path, _ := filepath.Abs(filepath.Join(dir, name)) // a failure gives a path that does not exist
			if _, err := os.Stat(path); err == nil {
				return path
			}
		}
	}
	return ""
}
