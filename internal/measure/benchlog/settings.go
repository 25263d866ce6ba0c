package benchlog

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"gotuner/internal/job/settings"
	"gotuner/internal/job/tunerlib"
)

// A setting is a variable that can change a run's times, besides those that force its candidate. Every variable counts
// unless it is known to be harmless, because NCCL gains new ones with each release.

var (
	// harmlessVariable matches the names that cannot change a time, or that differ from launch to launch.
	harmlessVariable = regexp.MustCompile(`^[NR]CCL_(?:` + strings.Join([]string{
		// logging and diagnosis
		`(?:\w+_)?(?:DEBUG|DUMP|LOG|RAS|NVTX)(?:_\w+)?`, `SET_THREAD_NAME`, `REPORT_CONNECT_PROGRESS`,
		// how a launch finds its peers, and when it gives up
		`COMM_ID`, `HOSTID`, `OOB_NET_\w+`, `\w*(?:TIMEOUT|RETRY)\w*`, `(?:ASYNC_)?ERROR_HANDLING`, `BLOCKING_WAIT`,
		// what containers, modules and job scripts set, and the library never reads
		`(?:\w+_)?(?:VERSION|HOME|ROOT|DIR|PATH|PREFIX)`, `INCLUDE`, `LIB(?:RARY)?`, `PACKAGE\w*`, `TESTS?(?:_\w+)?`,
		// what our plugin reports
		`GOTUNER_(?:CONFIRM|FINGERPRINT|MAX_WARNINGS|STRICT)`,
	}, "|") + `)$`)

	secretVariable = regexp.MustCompile(`TOKEN|SECRET|PASS(?:W|PHRASE|$)|CREDENTIAL|AUTH|MAGIC|(?:_|API|ACCESS)KEY`)
	// plainValue matches the values that are short, and cannot be an address with a password in it.
	plainValue = regexp.MustCompile(`^[^@?]{1,120}$`)
)

// channelVariables are the pairs that bound the channel count, of which a run uses one to force a count.
var channelVariables = [][]string{
	{"NCCL_MIN_NCHANNELS", "NCCL_MAX_NCHANNELS"},
	{"NCCL_MIN_CTAS", "NCCL_MAX_CTAS"},
	{"NCCL_MIN_NRINGS", "NCCL_MAX_NRINGS"},
}

// ruleVariables give a tuner plugin its rules.
var ruleVariables = []string{settings.ConfigFile.Key, settings.Rules.Key}

// settingsOf returns a run's settings, as sample.Setup.Settings spells them.
func (f *file) settingsOf(run *loggedRun, forced label) string {
	env := run.environment
	variables := map[string]string{}
	maps.Copy(variables, f.said.variables)
	if run.loadedTuner != "" {
		variables[tunerVariable] = run.loadedTuner
	}
	if run.loadedProfiler != "" {
		variables[tunerlib.ProfilerKey] = run.loadedProfiler
	}
	maps.Copy(variables, env.variables)
	for _, name := range slices.Concat(env.forcingVariables(forced), f.reader.IgnoredSettings) {
		delete(variables, name)
	}
	var words []string
	for name, value := range variables {
		if !harmlessVariable.MatchString(name) && !secretVariable.MatchString(name) {
			words = append(words, settingWord(name, value))
		}
	}
	slices.Sort(words)
	return strings.Join(words, " ")
}

// forcingVariables returns the names of the variables by which a label was forced.
func (e environment) forcingVariables(forced label) []string {
	names := []string{algoVariable, protoVariable}
	if forced.channels.named {
		names = append(names, e.variablesForChannels(forced.channels.value)...)
	}
	isForcedByRules := forced.namesCell() && !e.setsAlgoOrProto() && slices.ContainsFunc(ruleVariables, e.has)
	if isForcedByRules {
		names = slices.Concat(names, ruleVariables, []string{tunerVariable, settings.Fallback.Key})
	}
	return names
}

func (e environment) variablesForChannels(count uint8) []string {
	differs := func(name string) bool { return e.variables[name] != strconv.Itoa(int(count)) }
	for _, pair := range channelVariables {
		if names := slices.DeleteFunc(slices.Clone(pair), differs); len(names) > 0 {
			return names
		}
	}
	return nil
}

// settingWord returns KEY=value as one word. A value that is not fit to show is told apart by a digest.
func settingWord(name, value string) string {
	if !plainValue.MatchString(value) {
		digest := sha256.Sum256([]byte(value))
		return fmt.Sprintf("%s=(hidden:%x)", name, digest[:2])
	}
	return name + "=" + strings.Join(strings.Fields(value), ",")
}
