package launch

import (
	"cmp"
	"debug/elf"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"gotuner/internal/job/settings"
	"gotuner/internal/job/tunerlib"
)

// siteProfiler returns the value of the base profiler's setting that keeps the one which a job started here would have.
func siteProfiler() string {
	named := os.Getenv(tunerlib.ProfilerKey)
	if IsOurs(named) {
		named = ""
	}
	value := cmp.Or(os.Getenv(settings.BaseProfiler.Key), named, tunerlib.Auto)
	value, _ = absoluteIfPath(value) // if that fails, the library is not found
	return value
}

// ProfilerVariables make a plugin of ours the job's profiler, with the site's own behind it.
func ProfilerVariables(plugin string) []string {
	variables := []string{tunerlib.ProfilerKey + "=" + plugin}
	if site := siteProfiler(); !tunerlib.IsAuto(site) {
		variables = append(variables, settings.BaseProfiler.Key+"="+site)
	}
	return variables
}

// CheckSiteProfiler returns an error if this host has the site's profiler, and that cannot run behind ours.
// It does not load the library, which may need a GPU.
func CheckSiteProfiler() error {
	site := siteProfiler()
	if tunerlib.IsAuto(site) {
		site = ""
	}
	names := tunerlib.ProfilerNamesToTry(site)
	if names == nil {
		return nil
	}
	dirs := append(filepath.SplitList(os.Getenv(tunerlib.LibraryPathKey)), systemLibraryDirs()...)
	path := cmp.Or(findLibrary(names, dirs), findLibrary(tunerlib.NetNamesToTry(), dirs))
	library, err := elf.Open(path)
	if err != nil {
		return nil // the ranks may have it, and they warn if they cannot host it
	}
	defer library.Close()
	symbols, _ := library.DynamicSymbols() // without them, NCCL finds no profiler in it either
	_, err = tunerlib.ChooseProfilerABI(path, func(name string) bool {
		return slices.ContainsFunc(symbols,
			func(s elf.Symbol) bool { return s.Name == name && s.Section != elf.SHN_UNDEF })
	})
	if err != nil {
		return fmt.Errorf("%w; set %s=none to do without it", err, tunerlib.ProfilerKey)
	}
	return nil
}

func systemLibraryDirs() []string {
	ofArchitectures, _ := filepath.Glob("/usr/lib/*-linux-gnu") // the pattern is valid
	return append(ofArchitectures, "/usr/local/lib", "/usr/lib64", "/usr/lib")
}
