package record

import (
	"cmp"
	"maps"
	"slices"
	"strings"
)

// maxSettingsBytes keeps a record under 1024 bytes, with a host name of 64 and a base tuner's of 24. A launcher may
// split a longer line, and put another rank's output between the parts.
const maxSettingsBytes = 760

var (
	settingPrefixes = []string{"NCCL_", "RCCL_"}
	// These steer the plugin or the log, and so not how NCCL communicates.
	ignoredPrefixes = []string{"NCCL_GOTUNER_", "NCCL_TUNER_PLUGIN", "NCCL_TUNER_CONFIG_FILE", "NCCL_DEBUG"}
	perLaunchKeys   = []string{"NCCL_COMM_ID", "NCCL_HOSTID"}
	secretWords     = []string{"KEY", "TOKEN", "SECRET", "PASSWORD"}
)

// IsSetting reports whether a variable belongs in a record's Settings.
func IsSetting(key string) bool {
	startsKey := func(prefix string) bool { return strings.HasPrefix(key, prefix) }
	isInKey := func(word string) bool { return strings.Contains(strings.ToUpper(key), word) }
	return slices.ContainsFunc(settingPrefixes, startsKey) &&
		!slices.ContainsFunc(ignoredPrefixes, startsKey) &&
		!slices.Contains(perLaunchKeys, key) &&
		!slices.ContainsFunc(secretWords, isInKey)
}

// FitSettings returns as many whole settings as a record has room for, and how many it left out.
// It leaves out the longest, so ranks with equal settings keep the same ones.
func FitSettings(all map[string]string) (kept map[string]string, omitted int) {
	sizes := map[string]int{}
	for key, value := range all {
		sizes[key] = len(encode(key)) + len(":") + len(encode(value)) + len(",")
	}
	shortestFirst := slices.SortedFunc(maps.Keys(all), func(a, b string) int {
		return cmp.Or(cmp.Compare(sizes[a], sizes[b]), cmp.Compare(a, b))
	})

	kept = map[string]string{}
	used := 0
	for _, key := range shortestFirst {
		used += sizes[key]
		if used > maxSettingsBytes {
			break
		}
		kept[key] = all[key]
	}
	return kept, len(all) - len(kept)
}
