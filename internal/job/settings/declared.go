package settings

import "gotuner/config"

// The settings. The plugin, the command and the manual's table all come from these declarations.
var (
	ConfigFile = declare(Setting{
		Key: "NCCL_TUNER_CONFIG_FILE", Type: String,
		Description: "The rule file. If unset, ./nccl_tuner.conf is used where it exists.",
	})
	Rules = declare(Setting{
		Key: Prefix + "RULES", Type: String, Cached: true,
		Description: "Rules in the variable itself, with ; between them. Takes precedence over the file.",
	})
	Fallback = declare(Setting{
		Key: Prefix + "FALLBACK", Type: String, Default: config.FallbackRingSimple.String(), Cached: true,
		Description: "What a call gets when no rule decides it: ring-simple, or nccl for NCCL's own choice.",
		canonical: func(text string) (string, error) {
			fallback, err := config.ParseFallback(text)
			return fallback.String(), err
		},
	})
	Strict = declare(Setting{
		Key: Prefix + "STRICT", Type: Bool, Default: falseText, Cached: true,
		Description: "Fail init on a bad line, instead of skipping it.",
	})
	Fingerprint = declare(Setting{
		Key: Prefix + "FINGERPRINT", Type: String, Cached: true,
		Description: "Fail init unless the rules, the fallback and the presence of a base tuner have this fingerprint.",
	})
	StatsDir = declare(Setting{
		Key: Prefix + "STATS_DIR", Type: String, Cached: true,
		Description: "Where the tuner counts calls, and the profiler writes its traces, for gotuner stats.",
	})
	Replays = declare(Setting{
		Key: Prefix + "REPLAYS", Type: Bool, Default: falseText, Cached: true,
		Description: "Let the profiler see the replays of CUDA graphs, by NCCL's own times. " +
			"That makes a graph of small collectives about 10% slower.",
	})
	Plan = declare(Setting{
		Key: Prefix + "PLAN", Type: String, Cached: true,
		Description: "The folder through which a controller steers the job, which gotuner sets. " +
			"A rank that cannot reach it keeps its rules.",
	})
	BaseTuner = declare(Setting{
		Key: Prefix + "BASE_TUNER", Type: String, Cached: true,
		Description: "Another tuner's library, which decides the calls that the rules leave to NCCL; " +
			"auto for the one that NCCL would have loaded.",
	})
	BaseProfiler = declare(Setting{
		Key:     Prefix + "BASE_PROFILER",
		Type:    String,
		Default: "auto",
		Cached:  true,
		Description: "Another profiler's library, which runs behind ours; auto for the one that NCCL finds by " +
			"itself, or none.",
	})
	MaxWarnings = declare(Setting{
		Key: Prefix + "MAX_WARNINGS", Type: Uint16, Default: "20", Cached: true, Private: true,
		Description: "How many warnings a process logs about its input, " +
			"and how many about rules that NCCL does not offer.",
	})
	Confirm = declare(Setting{
		Key: Prefix + "CONFIRM", Type: Bool, Default: falseText, Cached: true, Private: true,
		Description: "Report each init and each rule's first use on stderr, for gotuner sweep.",
	})
	Owner = declare(Setting{
		Key: Prefix + "OWNER", Type: String, Cached: true, Private: true,
		Description: "A tag by which the command that started the job knows its ranks.",
	})
	Timed = declare(Setting{
		Key: Prefix + "TIMED", Type: Bool, Default: trueText, Cached: true, Private: true,
		Description: "Whether a job under a controller is timed. gotuner run --live turns that off.",
	})
	SwitchWait = declare(Setting{
		Key: Prefix + "SWITCH_WAIT", Type: Uint16, Default: "90", Cached: true, Private: true,
		Description: "For how many seconds a collective waits for the outcome of a switch, before it fails.",
	})
	Survey = declare(Setting{
		Key: Prefix + "SURVEY", Type: String, Cached: true, Private: true,
		Description: "Record the variables in this list, and the cells that NCCL offers, for gotuner tune.",
	})
)

// ReadFallback returns the fallback in effect.
func (r *Registry) ReadFallback() config.Fallback {
	fallback, _ := config.ParseFallback(r.Read(Fallback).Text) // Read returns only valid values
	return fallback
}
