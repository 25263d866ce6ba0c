package command_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"gotuner/test/harness"
)

// startScripted plays a job at some multiple of its own clock's pace, as a real run.
func startScripted(t *testing.T, name string, speed int, flags ...string) realRun {
	s := newTuneShell(t)
	s.job = s.writeScript("job.sh",
		fmt.Sprintf("exec %s %s %d 1", harness.Built(t, "standin/script"), inJobs(t, name), speed))
	return s.startRealRun(flags...)
}

func TestRulesThatLoseOverLongBlocksAreWithdrawnForGood(t *testing.T) {
	harness.SkipIfShort(t, "plays 40,000 steps")
	t.Parallel()
	r := startScripted(t, "late-debt.job", 4000)
	r.await(onProvenRules)
	assert.Contains(t, r.read("tuned/nccl_tuner.conf"), "tree,simple")
	r.await(onTheBaseline)
	assert.Regexp(t, `(?s)They stay.*are withdrawn.*With those rules, a step is [\d.]+% slower.*The longest block`,
		r.said())
	assert.NotContains(t, r.read("tuned/nccl_tuner.conf"), "tree,simple")
	assert.Contains(t, r.read("tuned/result.json"), `"withdrawn": true`)
	r.terminate()

	again := r.startRealRun("--min-gain", "0.5%")
	again.await(onTheBaseline)
	assert.NotRegexp(t, ": (searching|confirming)", again.said())
}

func TestRulesThatGainSurviveTheirRechecks(t *testing.T) {
	harness.SkipIfShort(t, "runs a whole tuning")
	t.Parallel()
	r := newTuneShell(t).startRealRun()
	r.awaitTwice("They stay.")
	assert.NotContains(t, r.said(), onTheBaseline)
}

func TestRulesForALaterStageOfAPipelineAreRecheckedToo(t *testing.T) {
	harness.SkipIfShort(t, "plays 10,000 steps")
	t.Parallel()
	startScripted(t, "pipeline.job", 40).await("They stay.")
}

func TestWithoutRechecksTheVerdictIsTheEnd(t *testing.T) {
	harness.SkipIfShort(t, "runs a whole tuning")
	t.Parallel()
	r := newTuneShell(t).startRealRun("--recheck=false")
	r.await("is no longer timed")
	for range 3 {
		assert.InDelta(t, bestGain, r.awaitSteadyGain(), 1e-9)
	}
	assert.NotContains(t, r.read("tuned/tune.json"), "recheck")
}

func TestCallsThatChangeForGoodAreSearchedAgain(t *testing.T) {
	harness.SkipIfShort(t, "tunes a job twice")
	t.Parallel()
	r := startScripted(t, "changing.job", 15)
	r.awaitTwice(onProvenRules)
	assert.Contains(t, r.said(), "calls have changed")
	assert.Contains(t, r.read("tuned/tunings/1/nccl_tuner.conf"), "tree,simple")
	assert.Contains(t, r.read("tuned/nccl_tuner.conf"), "pat,simple")
}

func TestAnInconclusiveRealRunGoesOnByItself(t *testing.T) {
	harness.SkipIfShort(t, "plays a long confirmation")
	t.Parallel()
	rules := harness.WriteFile(t, t.TempDir(), "tree.conf", "allreduce,0,max,tree,simple,*,*,*\n"+otherwiseNCCL)
	// The gain fades so slowly that noise now and then lets it pass, and this test is of what follows when it does not.
	for range 4 {
		r := startScripted(t, "long-heat.job", 1000, "--rules", rules)
		r.await("The job runs on under")
		if first, _, _ := strings.Cut(r.said(), "The job runs on under"); strings.Contains(first, "Inconclusive") {
			r.awaitTwice(": confirming rules")
			assert.NotContains(t, r.said(), "Launch 2")
			return
		}
		r.terminate()
	}
	t.Fatal("no confirmation was inconclusive")
}
