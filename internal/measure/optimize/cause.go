package optimize

// A Cause is why a candidate earned no rule at a size.
type Cause string

// These causes settle the matter.
const (
	TooSmall         Cause = "too-small"
	Outdone          Cause = "outdone"
	SameAsDefault    Cause = "same-as-default"
	GaveWrongValues  Cause = "wrong-values"
	TooManyChannels  Cause = "too-many-channels"
	NotOffered       Cause = "not-offered"
	NeedlessChannels Cause = "needless-channels"
)

// These causes leave it open whether there is a gain.
const (
	FaultyBaseline  Cause = "faulty-default"
	Unverified      Cause = "unverified"
	Contradicted    Cause = "contradicted"
	OtherHosts      Cause = "other-hosts"
	UnknownChannels Cause = "unknown-channels"
	SharedByAll     Cause = "shared-by-all"
	Isolated        Cause = "isolated"
	Disturbed       Cause = "disturbed"
	SingleLaunch    Cause = "single-launch"
	Noisy           Cause = "noisy"
)

// openCauses has the most telling cause first. A verdict gives the first that it finds as its reason.
var openCauses = []Cause{
	FaultyBaseline, Unverified, Contradicted, OtherHosts, UnknownChannels, SharedByAll, Isolated, SingleLaunch, Noisy,
	Disturbed,
}

// addRuns is the next step of the causes that have none of their own.
const addRuns = "Add more runs of the default and the candidates, on the same hosts, or use gotuner sweep."

var causeTexts = map[Cause]struct{ explanation, nextStep string }{
	TooSmall:        {explanation: "its gain is less than the minimum"},
	Outdone:         {explanation: "another rule covers these sizes"},
	SameAsDefault:   {explanation: "it is what the default runs anyway"},
	GaveWrongValues: {explanation: "it gave wrong values"},
	TooManyChannels: {explanation: "it asks for more channels than the communicator has"},
	NotOffered: {explanation: "NCCL does not offer it: the default's own table gives it a bandwidth of 0, " +
		"so it ran only because a variable such as NCCL_PROTO forced it, and no rule could"},
	NeedlessChannels: {explanation: "its cell gains as much with NCCL's own channel count"},

	FaultyBaseline: {"the default itself gave wrong values", "Find the fault in the cluster, and measure again."},
	Unverified:     {explanation: "its rule did not pass the verification"},
	Contradicted: {
		"it is slower in another setup that the same rule would apply to",
		"Tune each setup by itself, and give each job the rules of its own.",
	},
	OtherHosts: {
		"it ran on other hosts than the default",
		"Run the default and the candidates on the same hosts, within one allocation.",
	},
	UnknownChannels: {
		"the communicator's channel count is unknown",
		"Give --comm-channels, or measure with NCCL_DEBUG=INFO.",
	},
	SharedByAll: {
		"every candidate gains about as much, so the default's runs were slow or forcing itself changed the time",
		"Use gotuner sweep, which runs the default in the same way as the candidates.",
	},
	Isolated: {
		"the neighbouring sizes do not share the gain",
		"Measure more sizes around it, or use gotuner sweep, which verifies such a gain.",
	},
	Disturbed:    {explanation: "too many launches were slowed down to tell its usual time"},
	SingleLaunch: {explanation: "it or the default ran only once, so the noise is unknown"},
	Noisy:        {explanation: "the noise is too large to prove the minimum gain or to rule it out"},
}

// Explanation completes the sentence "The candidate has no rule, because".
func (c Cause) Explanation() string { return causeTexts[c].explanation }

// NeedsLaunches reports whether more launches of the same kind could settle the matter.
func (c Cause) NeedsLaunches() bool { return c == Noisy || c == Disturbed || c == SingleLaunch }
