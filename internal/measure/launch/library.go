package launch

import (
	"os"
	"path/filepath"

	"gotuner/internal/job/tunerlib"
)

// BundledLibrary returns the plugin that was built or installed with this command, or "" if there is none.
func BundledLibrary() string {
	self, err := os.Executable()
	if err != nil {
		return ""
	}
	for _, dir := range []string{".", "../lib"} {
		path := filepath.Join(filepath.Dir(self), dir, tunerlib.OurName)
		if _, err := os.Stat(path); err == nil {
			return path
		}
	}
	return ""
}
