package report

import (
	"time"

	"gotuner/internal/control/desk"
	"gotuner/internal/job/origin"
	"gotuner/internal/measure/estimate"
)

// A Tuning is the end of one run of gotuner tune. It has a verdict, the next launch, or only an observation.
type Tuning struct {
	estimate.Judgement
	// InProgress, unless it is empty, says how far a tuning has come that has no verdict yet.
	InProgress string `json:"-"`
	// Job is the command line, and WrittenAt the date of the result.
	Job           string      `json:"job,omitempty"`
	WrittenAt     time.Time   `json:"date,omitzero"`
	NextLaunch    *NextLaunch `json:"next_launch,omitempty"`
	IsObservation bool        `json:"observed_only,omitempty"`

	// Gain and Margin, at 95% confidence, are shares of the baseline's whole time. They are nil without a confirmation.
	Gain   *float64 `json:"gain"`
	Margin *float64 `json:"margin"`
	// IsSlower says that given rules are proven to lose.
	IsSlower bool `json:"slower,omitempty"`
	// IsWithdrawn says that a recheck has shown rules to lose which had been approved.
	IsWithdrawn bool `json:"withdrawn,omitempty"`
	// StoredAt is when the verdict was first given, if this run only read it from the folder.
	StoredAt time.Time `json:"stored_at,omitzero"`
	// Rules are those that the gain was measured for, if the verdict is for them. The baseline's are not among them.
	Rules []TunedRule `json:"rules"`
	// Settings are the variables that the gain was measured with, beside the rules.
	Settings    map[string]string `json:"settings"`
	Fingerprint string            `json:"fingerprint,omitempty"` // of the rule file, under the default fallback
	MinGain     float64           `json:"min_gain"`
	Baseline    string            `json:"baseline"`
	BaseTuner   string            `json:"base_tuner,omitempty"` // its name; it is part of the baseline
	Given       string            `json:"given,omitempty"`
	// BaseTunerSetting is the value that loaded the base tuner.
	BaseTunerSetting string `json:"base_tuner_setting,omitempty"`

	// Whole is nil unless whole launches were compared. If rules were then searched within a launch, Parts has the
	// results of the two.
	Whole *WholeLaunches `json:"whole_launches,omitempty"`
	Parts []*Tuning      `json:"-"`

	// LongestBlock is the most steps in a row that one side ran for the verdict, and StretchSeconds about their time.
	LongestBlock   int       `json:"longest_block_steps,omitempty"`
	StretchSeconds float64   `json:"stretch_seconds,omitempty"`
	SetAside       *SetAside `json:"stalls_set_aside,omitempty"`
	LeftOut        []LeftOut `json:"left_out,omitempty"`
	// IsBlock says that the job's step could not be told. All that is given by the step is then by a cycle of calls.
	IsBlock bool `json:"is_block,omitempty"`

	// IsExact says that nothing was tried which could change the order of a sum.
	IsExact  bool           `json:"exact,omitempty"`
	SlowRank *desk.SlowRank `json:"slow_rank,omitempty"`
	// LatestRecheck is a sentence, or "".
	LatestRecheck string `json:"-"`

	GPU             string  `json:"gpu,omitempty"`
	GPUs            int     `json:"gpus,omitempty"`
	Library         string  `json:"library,omitempty"`
	Hosts           string  `json:"hosts,omitempty"` // of the observation, for people
	StepMillis      float64 `json:"step_ms,omitempty"`
	CollectiveShare float64 `json:"collective_share,omitempty"`
	Classes         []Class `json:"classes,omitempty"`
	Steps           int     `json:"steps"`
	ConfirmedSteps  int     `json:"confirmed_steps,omitempty"`
	Launches        int     `json:"launches"`

	// Forecast is what was expected after the observation. LostSeconds is how much longer the trials took than the
	// baseline would have, and RepaidAfterSeconds how long the job must run under the rules to save that.
	Forecast           *Forecast `json:"forecast,omitempty"`
	LostSeconds        *float64  `json:"lost_seconds,omitempty"`
	RepaidAfterSeconds *float64  `json:"repaid_after_seconds,omitempty"`

	Warnings   []string `json:"warnings"`
	Incomplete bool     `json:"incomplete,omitempty"`

	// WantsMore says that the verdict is inconclusive, and that more steps could settle it.
	WantsMore bool `json:"-"`

	// Origins say what the rules hold for, and BaselineRules follow them in the file.
	Origins       []origin.Origin `json:"-"`
	BaselineRules []string        `json:"-"`
	// Inherited are the settings that the baseline's file or the given one records, and that the job had.
	Inherited origin.Settings `json:"-"`
	// RuleFile belongs at RulesPath. Both are empty if the run has no result to leave.
	RuleFile  string `json:"-"`
	RulesPath string `json:"-"`
	// OwnDir, unless it is empty, keeps this job's result beside those of others.
	OwnDir string `json:"-"`
	// SettingsPath is empty unless settings could have been found.
	SettingsPath string `json:"-"`
	// Deployment is the command that runs a job under the result.
	Deployment string  `json:"-"`
	Timeline   []Phase `json:"-"`
	// Confirmation has the mean step of each pair of blocks behind the gain, in nanoseconds, by estimate's sides.
	Confirmation [][2]float64 `json:"-"`
}

// Unit names what was timed.
func (t *Tuning) Unit() string {
	switch {
	case t.IsBlock:
		return "cycle"
	case t.Whole != nil && t.Whole.Metric != "":
		return "job's"
	}
	return "step"
}

// SetAside is the share of each side's time that lay in stalls such as checkpoints. They count equally for both.
type SetAside struct {
	Baseline float64 `json:"baseline"`
	Rules    float64 `json:"rules"`
	// Gain and Margin are with those stalls left where they fell.
	Gain   float64 `json:"gain_with_them"`
	Margin float64 `json:"margin_with_them"`
}

// LeftOut is calls for which nothing was tried.
type LeftOut struct {
	Calls  string   `json:"calls"`
	Share  *float64 `json:"share"` // their GPU time, of the job's; nil if that is unknown
	Reason string   `json:"reason"`
}

// A TunedRule is a line of the rule file.
type TunedRule struct {
	Text string `json:"rule"`
}

// A Class is calls that were tuned together.
type Class struct {
	Description  string  `json:"description"`
	CallsPerStep float64 `json:"calls_per_step"`
	Share        float64 `json:"share"` // its GPU time, of the step's
	Usual        string  `json:"baseline_choice,omitempty"`
	// Tried is what the search saw. It tends to overrate its winners, so this is no part of the result.
	Tried []Trial `json:"-"`
}

// A Trial is how a candidate fared in the search.
type Trial struct {
	Choice        string
	Gain, Margin  float64 // Margin is 0 if it was not measured
	IsFinalist    bool
	Failure       string // if it was dropped
	WhyUnmeasured string
}

// A NextLaunch is a launch that the user is to make.
type NextLaunch struct {
	Phase     string   `json:"phase"`
	Variables []string `json:"variables"` // KEY=value
	// Steps and Seconds are about how long the job needs to run, once it has started. The observation has no Seconds.
	Steps   int     `json:"steps"`
	Seconds float64 `json:"seconds,omitempty"`
}

// Conclude gives a tuning its verdict, as estimate.Conclude does.
func (t *Tuning) Conclude(isProven bool, doubt *estimate.Doubt) {
	t.Judgement, t.WantsMore = estimate.Conclude(isProven, doubt), !isProven && doubt != nil && doubt.NeedsMoreData
}
