package settings

import (
	"fmt"
	"slices"
	"strings"

	"gotuner/internal/job/cenv"
	"gotuner/internal/job/text/safetext"
	"gotuner/internal/job/text/spelling"
)

// NCCL's own switches for its registry, which ours obeys too.
const (
	noCacheKey = "NCCL_NO_CACHE"
	dumpAllKey = "NCCL_PARAM_DUMP_ALL"
)

// A Registry reads settings and remembers the cached ones. The zero value is ready; it is not safe for concurrent use.
type Registry struct {
	cache map[*Setting]Value
}

// Read returns a setting's value: the variable's if that is valid and not empty, else the default.
func (r *Registry) Read(s *Setting) Value {
	if value, ok := r.cache[s]; ok && s.Cached && !CacheDisabled(s) {
		return value
	}
	text, set := cenv.Lookup(s.Key)
	value := Value{Setting: s, Text: s.Default, Set: set}
	if text != "" {
		if canonical, err := s.parse(text); err != nil {
			value.Problem = fmt.Sprintf("%s: %v (using the default, %s)", s.Key, err, s.Default)
		} else {
			value.Text, value.Used = canonical, true
		}
	}
	if r.cache == nil {
		r.cache = map[*Setting]Value{}
	}
	r.cache[s] = value
	return value
}

// CacheDisabled reports whether NCCL_NO_CACHE lists the setting, or is ALL.
func CacheDisabled(s *Setting) bool {
	list, _ := cenv.Lookup(noCacheKey)
	for key := range strings.SplitSeq(list, ",") {
		if key = strings.TrimSpace(key); key == s.Key || key == "ALL" {
			return true
		}
	}
	return false
}

// Listed returns the published settings, and the private ones too if NCCL_PARAM_DUMP_ALL is on.
func Listed() []*Setting {
	text, _ := cenv.Lookup(dumpAllKey)
	dumpAll, _ := parseBool(strings.TrimSpace(text))
	return slices.DeleteFunc(slices.Clone(declared), func(s *Setting) bool { return s.Private && dumpAll != trueText })
}

// Misspelt describes each variable that has our prefix, or most of it, but is no setting.
func Misspelt() []string {
	var keys, problems []string
	for _, s := range declared {
		keys = append(keys, s.Key)
	}
	for _, key := range cenv.Keys() {
		name, ours := strings.CutPrefix(strings.TrimPrefix(strings.ToUpper(key), "NCCL_"), "GOTUNER_")
		if !ours || slices.Contains(keys, key) {
			continue
		}
		problem := fmt.Sprintf("%s is not a setting and has no effect", safetext.Quote(key))
		meant, near := spelling.Closest(Prefix+name, keys)
		if !near {
			meant, near = spelling.Closest("NCCL_TUNER_"+name, keys)
		}
		switch {
		case near:
			problems = append(problems, fmt.Sprintf("%s; did you mean %s?", problem, meant))
		case strings.HasPrefix(key, Prefix):
			problems = append(problems, problem+"; gotuner settings lists them")
		}
	}
	return problems
}
