package settings

import (
	"fmt"
	"slices"
	"strings"

	"gotuner/internal/job/cenv"
	"gotuner/internal/text/safetext"
	"gotuner/internal/text/spelling"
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
	value, known := r.cache[s]
	if known && s.Cached && !CacheDisabled(s) {
		return value
	}
	if r.cache == nil {
		r.cache = map[*Setting]Value{}
	}
	r.cache[s] = readVariable(s)
	return r.cache[s]
}

func readVariable(s *Setting) Value {
	text, set := cenv.Lookup(s.Key)
	value := Value{Setting: s, Text: s.Default, Set: set}
	if text == "" {
		return value
	}
	canonical, err := s.parse(text)
	if err != nil {
		value.Problem = fmt.Sprintf("%s: %v (using the default, %s)", s.Key, err, s.Default)
		return value
	}
	value.Text = canonical
	value.Used = true
	return value
}

// Problems reads every setting, and describes each variable whose value is invalid.
func (r *Registry) Problems() []string {
	var problems []string
	for _, s := range declared {
		if problem := r.Read(s).Problem; problem != "" {
			problems = append(problems, problem)
		}
	}
	return problems
}

// CacheDisabled reports whether NCCL_NO_CACHE lists the setting, or is ALL.
func CacheDisabled(s *Setting) bool {
	list, _ := cenv.Lookup(noCacheKey)
	for entry := range strings.SplitSeq(list, ",") {
		key := strings.TrimSpace(entry)
		if key == s.Key || key == "ALL" {
			return true
		}
	}
	return false
}

// Listed returns the published settings, and the private ones too if NCCL_PARAM_DUMP_ALL is on.
func Listed() []*Setting {
	text, _ := cenv.Lookup(dumpAllKey)
	dumpAll, _ := parseBool(strings.TrimSpace(text)) // anything but a switch counts as off
	var listed []*Setting
	for _, s := range declared {
		if !s.Private || dumpAll == trueText {
			listed = append(listed, s)
		}
	}
	return listed
}

// Misspelt describes each variable that has our prefix, or most of it, but is no setting.
func Misspelt() []string {
	var keys []string
	for _, s := range declared {
		keys = append(keys, s.Key)
	}
	var problems []string
	for _, key := range cenv.Keys() {
		withoutNCCL := strings.TrimPrefix(strings.ToUpper(key), "NCCL_")
		name, ours := strings.CutPrefix(withoutNCCL, "GOTUNER_")
		if !ours || slices.Contains(keys, key) {
			continue
		}
		problem := fmt.Sprintf("%s is not a setting and has no effect", safetext.Quote(key))
		meant, near := closestKey(name, keys)
		switch {
		case near:
			problems = append(problems, fmt.Sprintf("%s; did you mean %s?", problem, meant))
		case strings.HasPrefix(key, Prefix):
			problems = append(problems, problem+"; gotuner settings lists them")
		}
	}
	return problems
}

// closestKey tries a name with our prefix, and then with that of ConfigFile.
func closestKey(name string, keys []string) (key string, near bool) {
	if key, near := spelling.Closest(Prefix+name, keys); near {
		return key, true
	}
	return spelling.Closest("NCCL_TUNER_"+name, keys)
}
