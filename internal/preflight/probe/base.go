package probe

import (
	"crypto/sha256"
	"fmt"
	"os"

	"gotuner/internal/job/record"
	"gotuner/internal/job/settings"
	"gotuner/internal/job/tunerlib"
)

// A BaseTuner is the tuner that stands behind ours on a rank.
type BaseTuner struct {
	record.BaseTuner
	// Build is a hash of its file, because two releases of a vendor's tuner have one name and decide differently.
	Build string `json:"build"`
}

func describeBase(base *record.BaseTuner) *BaseTuner {
	if base == nil {
		return nil
	}
	described := &BaseTuner{record.BaseTuner{Name: oneLine(base.Name), Path: oneLine(base.Path)}, "unreadable"}
	if contents, err := os.ReadFile(base.Path); err == nil {
		described.Build = fmt.Sprintf("%.6x", sha256.Sum256(contents))
	}
	return described
}

// findDisplaced names the tuner that NCCL would load without ours, if the user has not said what to do with it.
func findDisplaced() string {
	if os.Getenv(settings.BaseTuner.Key) != "" {
		return ""
	}
	// A tuner that is too old to stand behind ours is an error here. No setting could keep that one.
	base, _ := tunerlib.FindBase(tunerlib.Auto)
	if base == nil {
		return ""
	}
	return oneLine(base.String())
}
