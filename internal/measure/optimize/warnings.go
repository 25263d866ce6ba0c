package optimize

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"gotuner/config"
	"gotuner/internal/measure/sample"
	"gotuner/internal/text/plural"
	"gotuner/internal/text/safetext"
)

// maxHostsNamed keeps a message about a large cluster readable.
const maxHostsNamed = 8

func (f *Findings) warn(problem string, setup sample.Setup) {
	f.Warnings = append(f.Warnings, problem+": "+setup.String())
}

func (f *Findings) warnOfTable(table *sample.Table, channels sample.Channels) {
	f.warnOfChannels(table, channels)
	// An experiment judges these two by all its launches, of which the search sees only some.
	if !table.IsControlled {
		f.warnOfHosts(table)
		if !table.Baseline.IsRepeated() {
			f.warn("the default ran once, so the noise is unknown and only large gains at neighbouring sizes count; "+
				"three runs find more", table.Setup)
		}
	}
	if table.Thinned {
		f.warn(fmt.Sprintf("some candidates ran more than %d times, and are judged by a random %[1]d of their runs",
			sample.MaxLaunches), table.Setup)
	}
}

func (f *Findings) warnOfChannels(table *sample.Table, channels sample.Channels) {
	exceeds := func(curve *sample.Curve) bool { return !channels.Allow(curve.Candidate) }
	switch {
	case !slices.ContainsFunc(table.Candidates, exceeds):
	case channels == sample.Channels{}:
		f.warn("no rule gets a channel count, because too high a count can crash NCCL and the default's logs do not "+
			"show the communicator's; run the default with NCCL_DEBUG=INFO, or give --comm-channels", table.Setup)
	default:
		f.warn("candidates with more channels than the communicator has get no rule", table.Setup)
	}
}

// warnOfForcedLL128 is for a win that the logs do not show to be possible without NCCL_PROTO.
func (f *Findings) warnOfForcedLL128(table *sample.Table, offers sample.Offers) {
	isDoubtful := func(win Win) bool {
		choice := win.Curve.Candidate.Choice()
		_, isKnown := offers.Tell(table.Setup.Collective, choice)
		return win.Table == table && choice.Protocol == config.LL128 && !isKnown
	}
	choseIt := func(p sample.Point) bool { return p.NCCLChoice.Known && p.NCCLChoice.Cell.Protocol == config.LL128 }
	isShown := table.IsControlled || slices.ContainsFunc(table.Baseline.Points, choseIt)
	if !isShown && slices.ContainsFunc(f.Wins, isDoubtful) {
		f.warn("NCCL_PROTO can force LL128 where NCCL does not offer it, and its rule then never applies; "+
			"run the default with NCCL_DEBUG=INFO and NCCL_DEBUG_SUBSYS=INIT,TUNING, or run gotuner verify",
			table.Setup)
	}
}

func (f *Findings) warnOfHosts(table *sample.Table) {
	provenance := table.Provenance()
	if !provenance.HostsDiffer {
		return
	}
	apart := slices.IndexFunc(table.Candidates, table.HostsMayExplain)
	if apart < 0 {
		f.warn(fmt.Sprintf("the hosts differ from run to run (%s)", NameHosts(provenance.Hosts)), table.Setup)
		return
	}
	f.warn(fmt.Sprintf("the hosts differ: the default ran on %s, and candidates that ran on %s instead earn no rule",
		NameHosts(table.Baseline.Hosts()), NameHosts(table.Candidates[apart].Hosts())), table.Setup)
}

// NameHosts lists the first few hosts, and counts the others.
func NameHosts(hosts []string) string {
	return safetext.Printable(plural.FirstFew(hosts, maxHostsNamed, ", "))
}

// explainMissingBaseline names what keeps a setup's runs from being compared with the most similar baseline.
func explainMissingBaseline(setup sample.Setup, withBaseline []sample.Setup) string {
	var fewest []string
	for _, other := range withBaseline {
		found := differences(setup, other)
		if other.Target() == setup.Target() && (fewest == nil || len(found) < len(fewest)) {
			fewest = found
		}
	}
	text := "no default run to compare with: " + setup.String()
	if fewest != nil {
		text += "; the default's runs differ in " + safetext.Printable(strings.Join(fewest, ", and in "))
	}
	return text
}

func differences(own, baseline sample.Setup) (found []string) {
	for _, field := range []struct{ name, own, baseline string }{
		{"the GPU", own.GPU, baseline.GPU},
		{"the library's release", own.Library(), baseline.Library()},
		{"the data type", own.Data, baseline.Data},
		{"the benchmark's modes", own.Modes, baseline.Modes},
		{"NCCL's settings", own.Settings, baseline.Settings},
		{"the base tuner", own.BaseTuner, baseline.BaseTuner},
		{"numPipeOps", fmt.Sprint(own.PipeOps), fmt.Sprint(baseline.PipeOps)},
	} {
		if field.own != field.baseline {
			found = append(found, fmt.Sprintf("%s (%s there, %s here)",
				field.name, cmp.Or(field.baseline, "none logged"), cmp.Or(field.own, "none logged")))
		}
	}
	return found
}

// DescribeWrongValues returns a warning for each candidate that computed a wrong result.
func DescribeWrongValues(all []sample.WrongValues) (warnings []string) {
	for _, wrong := range all {
		consequence := "it is disqualified"
		if wrong.Candidate == sample.Baseline {
			consequence = "no rule is written there; find the fault first"
		}
		warnings = append(warnings,
			fmt.Sprintf("WRONG VALUES from %s (%s) in %s: %s", wrong.Candidate, wrong.Target, wrong.Path, consequence))
	}
	return warnings
}
