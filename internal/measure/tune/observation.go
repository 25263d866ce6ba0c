package tune

import (
	"slices"
	"time"

	"gotuner/config"
	"gotuner/internal/job/origin"
	"gotuner/internal/job/trace"
	"gotuner/internal/job/trial"
	"gotuner/internal/lists"
	"gotuner/internal/measure/estimate"
	"gotuner/internal/measure/sample"
	"gotuner/internal/measure/steps"
)

// An observation is what the first phase learnt. Later launches and runs all go by the same one.
type observation struct {
	// stage is that of the process which leads. OtherStages were watched for calls that it lacks.
	stage
	OtherStages []stage `json:"other_stages,omitempty"`

	Hosts     []string `json:"hosts"`
	Steps     int      `json:"steps"`
	StepNanos float64  `json:"step_ns"`
	StdDev    float64  `json:"scatter"`
	// LongestStall and MostWork are as in estimate.Known.
	LongestStall float64 `json:"longest_stall_ns,omitempty"`
	MostWork     float64 `json:"most_work,omitempty"`
	// HostStep is a step's time on its host's clock, which in a simulation is not the GPU's. It is 0 if unknown.
	HostStep time.Duration `json:"host_step_ns,omitempty"`
	// IsTentative says that the launch ended while the step could still have been a micro-batch.
	IsTentative bool `json:"is_tentative,omitempty"`
	// IsExact says that its reductions are left alone.
	IsExact bool `json:"is_exact,omitempty"`
	// CollectiveShare is the part of a step in which some collective runs.
	CollectiveShare float64     `json:"collective_share"`
	Estimators      []estimator `json:"estimators,omitempty"`
	// GPUs counts the job's processes, or the ranks of its largest communicator if those are more.
	GPUs int `json:"gpus,omitempty"`
	// Times are those of its steps.
	Times []float32 `json:"times_ns,omitempty"`

	Classes []class `json:"classes"`
	// Omissions are calls in no class, and so are CapturedCalls, which are in CUDA graphs.
	Omissions     []omission `json:"omissions,omitempty"`
	CapturedCalls uint64     `json:"captured_calls,omitempty"`

	// These are as in trace.Description.
	GPU       string `json:"gpu,omitempty"`
	Library   string `json:"library,omitempty"`
	BaseTuner string `json:"base_tuner,omitempty"`
}

// A stage is how to time one process, which stands for all that make the same calls.
type stage struct {
	Seats   []seat        `json:"seats,omitempty"`
	Pattern steps.Pattern `json:"pattern"`
}

func newObservation(got observedCalls, found steps.Finding, minGain float64) *observation {
	leader, files := got.process, got.ranks
	cut := found.Cut(leader)
	typical := slices.DeleteFunc(slices.Clone(cut), func(step steps.Step) bool { return !step.Typical })

	seen := &observation{Steps: len(cut), StepNanos: steps.MedianNanos(cut), IsTentative: !found.IsSettled}
	seen.Seats, seen.Pattern, seen.IsExact = seatsOf(leader), found.Pattern, got.isExact
	seen.HostStep = hostTimeOf(cut, leader) / time.Duration(len(cut))
	seen.describeCluster(files)
	seen.CapturedCalls, _ = leader.Captured()
	seen.CollectiveShare, _, _ = steps.BusyShares(cut, leader)
	seen.StdDev = estimate.SuccessiveStdDev(steps.TypicalNanos(cut))
	for _, step := range cut {
		seen.Times = append(seen.Times, float32(step.Nanos))
	}
	seen.Estimators = findEstimators(files)

	classes := findClasses(leader, typical, seen.StepNanos)
	for i := range classes {
		if classes[i].matters(classes, minGain) && !seen.mustKeep(classes[i].Target) {
			classes[i].chooseCandidates(files, seen.BaseTuner != "")
		}
	}
	seen.addClasses(classes)
	// Until the step is sure, a rare call may be the very one that ends it, and must stay a surprise.
	if found.IsSettled {
		seen.addRareCalls(leader, cut[len(cut)/steps.Opening:])
	}
	seen.addExtremes(leader, cut[len(cut)/steps.Opening:])
	seen.addOtherStagesCalls(leader, files)
	return seen
}

func (o *observation) addExtremes(p *steps.Process, cut []steps.Step) {
	var series estimate.Series
	for _, step := range cut {
		work, _ := o.sortCalls(step, p)
		series = append(series, estimate.Step{Nanos: float64(step.Nanos), Work: work})
	}
	var known estimate.Known
	known.Add(series)
	o.LongestStall, o.MostWork = known.LongestStall, known.MostWork
}

// hostTimeOf returns for how long a process was launching the calls of some steps.
func hostTimeOf(cut []steps.Step, p *steps.Process) (span time.Duration) {
	all := steps.Step{FirstGroup: cut[0].FirstGroup, EndGroup: cut[len(cut)-1].EndGroup}
	for _, comm := range p.Comms {
		if ops := opsOf(all, comm); len(ops) > 0 {
			span = max(span, time.Duration(ops[len(ops)-1].Noted-ops[0].Noted))
		}
	}
	return span
}

// addClasses omits those for which a plan has no room.
func (o *observation) addClasses(classes []class) {
	for _, c := range classes {
		if len(o.Classes) < trial.MaxClasses {
			o.Classes = append(o.Classes, c)
		} else {
			o.Omissions = append(o.Omissions, c.omission(tooMany))
		}
	}
}

func (o *observation) describeCluster(files []*trace.File) {
	var models []string
	processes := map[string]bool{}
	for _, file := range files {
		processes[file.Process] = true
		o.GPUs = max(o.GPUs, file.Ranks, len(processes))
		o.Hosts = append(o.Hosts, file.Host)
		if file.GPU != "" {
			models = append(models, file.GPU)
		}
	}
	o.Hosts = lists.Distinct(o.Hosts)
	o.GPU, o.Library, o.BaseTuner = origin.JoinGPUs(models), files[0].Library, files[0].BaseTuner
}

// stages returns all that were watched. A launch names one by its index.
func (o *observation) stages() []stage { return append([]stage{o.stage}, o.OtherStages...) }

// step returns the time of one of the job's own steps.
func (o *observation) step() time.Duration {
	return time.Duration(o.StepNanos) / time.Duration(o.Pattern.JobSteps)
}

func (o *observation) hasClassFor(target sample.Target, bytes uint64) bool {
	for i := range o.Classes {
		if o.Classes[i].holds(target, bytes) {
			return true
		}
	}
	return false
}

// lacksCandidatesFor reports whether a class was passed over, under a higher minimum gain, that matters under this one.
func (o *observation) lacksCandidatesFor(minGain float64) bool {
	return slices.ContainsFunc(o.Classes, func(c class) bool {
		// It was weighed against the classes of its own stage.
		own := slices.DeleteFunc(slices.Clone(o.Classes), func(other class) bool { return other.Stage != c.Stage })
		return c.matters(own, minGain) && !c.wasConsidered() && !o.mustKeep(c.Target)
	})
}

// candidates returns those with which a search begins.
func (o *observation) candidates() (candidates []candidate) {
	for i, class := range o.Classes {
		for number := range class.Candidates {
			candidates = append(candidates, candidate{i, number + 1})
		}
	}
	return candidates
}

func (o *observation) choiceOf(c candidate) config.Choice {
	return choiceOf(o.Classes[c.class].choices()[c.number-1])
}

// onFewerChannels returns the candidates that have the cell of one, and set the channels.
func (o *observation) onFewerChannels(classIndex int, cell config.Cell) (candidates []candidate) {
	for number, choice := range o.Classes[classIndex].choices() {
		if choice.Channels != 0 && config.CellAt(choice.Cell) == cell {
			candidates = append(candidates, candidate{classIndex, number + 1})
		}
	}
	return candidates
}

func targetOf(comm *trace.File, collective config.Collective) sample.Target {
	return sample.Target{Collective: collective, Nodes: comm.Nodes, Ranks: comm.Ranks}
}
