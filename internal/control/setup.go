package control

import (
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"gotuner/internal/job/settings"
	"gotuner/internal/job/trace"
	"gotuner/internal/launch"
)

const (
	// LiveName is the part of a folder that the ranks share with their controller.
	LiveName = "live"

	// newEnqueueKey chooses NCCL's new enqueue path, which reports neither a job's calls nor their groups.
	newEnqueueKey = "NCCL_ENQUEUE_REARCH_ENABLE"
)

// LiveDir is absolute, as the ranks need it.
func LiveDir(dir string) string {
	live, _ := filepath.Abs(filepath.Join(dir, LiveName)) // if that fails, the folder is not found either
	return live
}

// MakePrivate makes a folder for its owner and group only, since whoever can write there can steer the job.
// A folder that exists stays as it is.
func MakePrivate(dir string) error {
	if err := os.MkdirAll(filepath.Dir(filepath.Clean(dir)), 0o777); err != nil {
		return err
	}
	return os.MkdirAll(dir, 0o770)
}

// PrepareFolder makes the folder, and tries in it what the ranks will do there.
func PrepareFolder(dir string) error {
	if err := MakePrivate(dir); err != nil {
		return err
	}
	if err := trace.CheckFolder(dir); err != nil {
		return fmt.Errorf("the ranks could not keep their records in %s: %w; choose a folder on a shared file "+
			"system such as NFS, Lustre or GPFS, with room to spare", dir, err)
	}
	if err := CheckFolder(dir); err != nil {
		return fmt.Errorf("the job cannot be steered through %s: %w", dir, err)
	}
	return MakeFolder(LiveDir(dir))
}

// NewOwner returns the tag of a launch, which is 0 for a real run.
func NewOwner(launch int) string { return fmt.Sprintf("%d-%.10s", launch, rand.Text()) }

// Variables returns the KEY=value words that let a controller steer a rank.
func Variables(plugin, liveDir, owner string) []string {
	return append(launch.ProfilerVariables(plugin), settings.Plan.Key+"="+liveDir, settings.Owner.Key+"="+owner)
}

// EnqueueVariables turn the new enqueue path off, unless the user has chosen. Ranks must agree on that path, so every
// rank gets them, whether or not its host can steer.
func EnqueueVariables() []string {
	if os.Getenv(newEnqueueKey) != "" {
		return nil
	}
	return []string{newEnqueueKey + "=0"}
}

// CheckEnqueuePath returns a *Trouble if the environment asks for the new one.
func CheckEnqueuePath() error {
	if value, _ := strconv.ParseInt(strings.TrimSpace(os.Getenv(newEnqueueKey)), 0, 64); value == 0 {
		return nil
	}
	return &Trouble{
		Kind: NotForwarded,
		Reason: newEnqueueKey + " asks for NCCL's new enqueue path, which does not report a job's calls. " +
			"The ranks could not count them, and so could not switch together.",
		NextStep: "Unset it, or compare whole launches with tune --metric.",
	}
}
