package sweep

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"gotuner/internal/launch"
	"gotuner/internal/measure/optimize"
	"gotuner/internal/text/safetext"
)

// checkSameCluster refuses a launch that measured something else than the folder's earlier ones.
func (s *sweep) checkSameCluster(l *logged) error {
	if l.failed() {
		return nil
	}
	earlier := s.history.where(func(other *logged) bool { return other != l && !other.failed() })
	isFirstOfRun := !s.hasCheckedCluster
	s.hasCheckedCluster = true
	if earlier == nil {
		return nil
	}
	var differences []string
	if alike := slices.IndexFunc(earlier, func(other *logged) bool { return other.Split == l.Split }); alike >= 0 {
		differences = differencesOfShape(earlier[alike], l)
	}
	if withRows := slices.IndexFunc(earlier, func(other *logged) bool { return other.runs != nil }); withRows >= 0 {
		differences = append(differences, differencesOfSetup(earlier[withRows], l)...)
	}
	// Within a run the user's variables cannot change, so a difference there is one that the launcher makes anyway.
	if isFirstOfRun {
		differences = append(differences, differencesOfSettings(earlier[len(earlier)-1], l)...)
	}
	if differences == nil {
		return nil
	}
	return fmt.Errorf("this launch differs from the earlier ones in %s: %s; restore that, or choose another --out",
		s.Dir, safetext.Printable(strings.Join(differences, "; ")))
}

func difference[T comparable](what string, before, now T) []string {
	if before == now {
		return nil
	}
	return []string{fmt.Sprintf("%s was %v, and is now %v", what, before, now)}
}

func differencesOfShape(before, now *logged) []string {
	return slices.Concat(
		difference("the number of ranks", before.Ranks, now.Ranks),
		difference("the number of nodes", before.Nodes, now.Nodes))
}

func differencesOfSetup(before, now *logged) []string {
	if now.runs == nil {
		return nil
	}
	old, current := before.runs[0].Setup, now.runs[0].Setup
	return slices.Concat(
		difference("the GPU", cmp.Or(old.GPU, "unknown"), cmp.Or(current.GPU, "unknown")),
		difference("the release", old.Library(), current.Library()),
		difference("the base tuner", cmp.Or(old.BaseTuner, "none"), cmp.Or(current.BaseTuner, "none")))
}

func differencesOfSettings(before, now *logged) (differences []string) {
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

func (s *sweep) adviseOnQueue() {
	if launch.QueuesEachTime(s.Launcher) {
		fmt.Fprintf(s.Progress, "Each launch will wait in Slurm's queue, and may get other hosts; better %s.\n",
			useOneAllocation)
	}
}

func (s *sweep) warnOfHosts() {
	var hosts []string
	firstHosts, haveMoved := map[string][]string{}, false // by split
	for _, l := range s.history.where(func(l *logged) bool { return s.counts(l) && !l.failed() }) {
		for _, run := range l.runs {
			if firstHosts[l.Split] == nil {
				firstHosts[l.Split] = run.Hosts
			}
			haveMoved = haveMoved || run.Hosts != nil && !slices.Equal(run.Hosts, firstHosts[l.Split])
			hosts = append(hosts, run.Hosts...)
		}
	}
	if haveMoved {
		hosts = slices.Compact(slices.Sorted(slices.Values(hosts)))
		s.warnf("the launches ran on different hosts (%s), which adds noise; %s",
			optimize.NameHosts(hosts), useOneAllocation)
	}
}
