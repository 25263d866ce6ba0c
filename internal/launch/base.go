package launch

import (
	"fmt"
	"os"
	"path/filepath"

	"gotuner/internal/job/settings"
	"gotuner/internal/job/tunerlib"
)

// ChooseBaseTuner returns the base tuner for the ranks to load, or "" for none. If the environment names a tuner that
// ours will displace without one, it also returns a warning.
func ChooseBaseTuner() (base, warning string, err error) {
	return ResolveBaseTuner(os.Getenv(settings.BaseTuner.Key))
}

// ResolveBaseTuner is ChooseBaseTuner for another value than the environment's.
func ResolveBaseTuner(wanted string) (base, warning string, err error) {
	base, vendors := wanted, os.Getenv(tunerlib.Key)
	namesVendor := tunerlib.AsksForBase(vendors) && !IsOurs(vendors)
	switch {
	case base == "" && namesVendor:
		return "", fmt.Sprintf("%s=%s is displaced, and is no part of the baseline; set %s=%s to measure against it",
			tunerlib.Key, vendors, settings.BaseTuner.Key, tunerlib.Auto), nil
	case !tunerlib.AsksForBase(base):
		return "", "", nil
	case tunerlib.IsAuto(base) && namesVendor:
		base = vendors // the ranks will find ours in that variable
		if _, err := os.Stat(base); err != nil && tunerlib.IsPath(base) {
			warning = fmt.Sprintf("%s=%s is not on this host, and %s makes it the base tuner, so a rank that lacks "+
				"it will stop; if the variable is stale, unset it", tunerlib.Key, vendors, tunerlib.Auto)
		}
	}
	base, err = absoluteIfPath(base)
	return base, warning, err
}

// absoluteIfPath allows for a launcher that starts the ranks in another directory.
func absoluteIfPath(library string) (string, error) {
	if tunerlib.IsPath(library) {
		return filepath.Abs(library)
	}
	return library, nil
}
