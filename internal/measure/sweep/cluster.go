package sweep

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"gotuner/internal/launch"
	"gotuner/internal/lists"
	"gotuner/internal/measure/optimize"
	"gotuner/internal/text/safetext"
)

// hasSeenCluster reports whether this run has made a launch that ended well.
func (h history) hasSeenCluster() bool {
	return slices.ContainsFunc(h, func(l *launchLog) bool { return l.isNew && !l.failed() })
}

// checkSameCluster refuses a launch that measured something else than the folder's earlier ones.
func checkSameCluster(l *launchLog, h history, dir string) error {
	earlier := h.endedWell()
	if l.failed() || len(earlier) == 0 {
		return nil
	}
	var differences []string
	if alike := slices.IndexFunc(earlier, func(other *launchLog) bool { return other.Split == l.Split }); alike >= 0 {
		differences = differencesOfShape(earlier[alike], l)
	}
	if withRows := slices.IndexFunc(earlier, func(other *launchLog) bool { return other.runs != nil }); withRows >= 0 {
		differences = append(differences, differencesOfSetup(earlier[withRows], l)...)
	}
	// Within a run the user's variables cannot change, so a difference there is one that the launcher makes anyway.
	if !h.hasSeenCluster() {
		differences = append(differences, differencesOfSettings(earlier[len(earlier)-1], l)...)
	}
	if differences == nil {
		return nil
	}
	return fmt.Errorf("this launch differs from the earlier ones in %s: %s; restore that, or choose another --out",
		dir, safetext.Printable(strings.Join(differences, "; ")))
}

func difference[T comparable](what string, before, now T) []string {
	if before == now {
		return nil
	}
	return []string{fmt.Sprintf("%s was %v, and is now %v", what, before, now)}
}

func differencesOfShape(before, now *launchLog) []string {
	return slices.Concat(
		difference("the number of ranks", before.Ranks, now.Ranks),
		difference("the number of nodes", before.Nodes, now.Nodes))
}

func differencesOfSetup(before, now *launchLog) []string {
	if now.runs == nil {
		return nil
	}
	old, current := before.runs[0].Setup, now.runs[0].Setup
	return slices.Concat(
		difference("the GPU", cmp.Or(old.GPU, "unknown"), cmp.Or(current.GPU, "unknown")),
		difference("the release", old.Library(), current.Library()),
		difference("the base tuner", cmp.Or(old.BaseTuner, "none"), cmp.Or(current.BaseTuner, "none")))
}

func differencesOfSettings(before, now *launchLog) (differences []string) {
	if before.Settings == nil || now.Settings == nil {
		return nil
	}
	all := maps.Clone(before.Settings)
	maps.Copy(all, now.Settings)
	if before.Split != now.Split {
		delete(all, splitKey)
	}
	for _, key := range slices.Sorted(maps.Keys(all)) {
		old, current := cmp.Or(before.Settings[key], "unset"), cmp.Or(now.Settings[key], "unset")
		differences = append(differences, difference(key, old, current)...)
	}
	return differences
}

const useOneAllocation = "run the sweep within one allocation (salloc or sbatch)"

func (o *Options) adviseOnQueue() {
	if launch.QueuesEachTime(o.Launcher) {
		fmt.Fprintf(o.Progress, "Each launch will wait in Slurm's queue, and may get other hosts; better %s.\n",
			useOneAllocation)
	}
}

func hostWarnings(h history) []string {
	var hosts []string
	firstHosts, haveMoved := map[string][]string{}, false // by split
	for _, l := range h.endedWell() {
		for _, run := range l.runs {
			if firstHosts[l.Split] == nil {
				firstHosts[l.Split] = run.Hosts
			}
			haveMoved = haveMoved || run.Hosts != nil && !slices.Equal(run.Hosts, firstHosts[l.Split])
			hosts = append(hosts, run.Hosts...)
		}
	}
	if !haveMoved {
		return nil
	}
	named := optimize.NameHosts(lists.Distinct(hosts))
	return []string{"the launches ran on different hosts (" + named + "), which adds noise; " + useOneAllocation}
}
