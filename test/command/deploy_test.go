package command_test

import (
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"gotuner/test/harness"
)

func withCTAs(count string) string { return "# gotuner setting 1: NCCL_MAX_CTAS=" + count + "\n" }

func TestSettingsTravelWithACopyOfTheRules(t *testing.T) {
	harness.SkipIfShort(t, "runs a whole tuning")
	s := newGraphShell(t, "NCCL_MAX_CTAS=32")
	s.tuneByThroughput("rules", "--try", "NCCL_MAX_CTAS=16")
	s.write("copy.conf", s.read("tuned/nccl_tuner.conf"))
	s.write("other.conf", "reduce,0,1M,ring,ll,*,8,64\n"+otherwiseNCCL)
	merged := s.gotuner(0, "merge", "copy.conf", "other.conf", "-o", "fleet.conf")
	assert.Contains(t, merged.errOut, "other.conf was not measured with NCCL_MAX_CTAS=16")
	for _, file := range []string{"copy.conf", "fleet.conf"} {
		assert.Equal(t, "16", s.variablesOf(file)["NCCL_MAX_CTAS"], file)
	}

	byHand := []string{"NCCL_TUNER_PLUGIN=" + harness.Library(t), "NCCL_TUNER_CONFIG_FILE=copy.conf", s.job}
	assert.Contains(t, s.expect(0, "env", byHand...).errOut, "measured with NCCL_MAX_CTAS=16")
	assert.Empty(t, s.gotuner(0, "run", "copy.conf", "--", s.job).errOut)
}

func TestSettingsOfTheBaselineStayInTheResult(t *testing.T) {
	s := newGraphShell(t, "NCCL_MAX_CTAS=16", "NCCL_TUNER_CONFIG_FILE=fleet.conf")
	s.write("fleet.conf", withCTAs("16")+"# gotuner setting 1: NCCL_BUFFSIZE=8\n"+otherwiseNCCL)
	_, said := s.tuneByThroughput("rules")
	assert.Contains(t, s.read("tuned/nccl_tuner.conf"), withCTAs("16"))
	assert.NotContains(t, s.read("tuned/nccl_tuner.conf"), "NCCL_BUFFSIZE")
	assert.Contains(t, said, "NCCL_BUFFSIZE=8, and is now measured without it")
}

func TestMergeAndDiffCompareSettings(t *testing.T) {
	s := newRunShell(t)
	s.write("a.conf", withCTAs("16")+goodRules)
	s.write("b.conf", withCTAs("8")+goodRules)
	s.write("plain.conf", goodRules)
	assert.Contains(t, s.gotuner(1, "merge", "a.conf", "b.conf", "-o", "out.conf").out,
		"a.conf records NCCL_MAX_CTAS=16, and b.conf records NCCL_MAX_CTAS=8")
	assert.NoFileExists(t, filepath.Join(s.dir, "out.conf"))
	assert.Contains(t, s.gotuner(1, "merge", "a.conf", "plain.conf", "--span", "-o", "out.conf").errOut, "--span")

	s.gotuner(0, "merge", "a.conf", "b.conf", "--prefer", "b.conf", "-o", "out.conf")
	s.gotuner(0, "diff", "out.conf", "b.conf")
	assert.Regexp(t, `NCCL_MAX_CTAS +"8" +"16"`, s.gotuner(1, "diff", "out.conf", "a.conf").out)
	assert.Regexp(t, `NCCL_MAX_CTAS +"8" +none`, s.gotuner(1, "diff", "out.conf", "plain.conf").out)
}

func TestALibraryPathInTheSettingsKeepsThePlugin(t *testing.T) {
	byName := []string{"NCCL_TUNER_PLUGIN=libgotuner.so", "LD_LIBRARY_PATH=" + filepath.Dir(harness.Library(t))}
	for name, env := range map[string][]string{"bundled": nil, "named in the environment": byName} {
		t.Run(name, func(t *testing.T) {
			s := newRunShell(t, env...)
			s.write("tuned/nccl.env", "LD_LIBRARY_PATH=/opt/cloud/lib64\n")
			out := s.gotuner(0, "run", "tuned", "--", "sh", "-c", `echo "[$LD_LIBRARY_PATH"; exec "$0"`, s.job).out
			assert.Contains(t, out, "[/opt/cloud/lib64:")
			assert.InDelta(t, gradientsGain, lastStepsGain(t, out), 1e-9)
		})
	}
}

func TestRunLeavesIgnoredAndBlockedSignalsAsTheyAre(t *testing.T) {
	s := newRunShell(t)
	start := []string{"--ignore-signal=TERM,USR1,PIPE,QUIT,HUP", "--block-signal=USR2,INT"}
	show := []string{"grep", "-E", "^Sig(Ign|Blk)", "/proc/self/status"}
	direct := s.expect(0, "env", append(start, show...)...).out
	through := slices.Concat(start, []string{harness.Built(t, "gotuner"), "run", "tuned", "--"})
	assert.Equal(t, direct, s.expect(0, "env", append(through, show...)...).out)
}

// Like DeepSpeed's launcher for another host, this one passes on only the variables of NCCL.
func TestRunReachesDeepSpeedsOtherHosts(t *testing.T) {
	s := newRunShell(t)
	deepspeed := s.writeScript("deepspeed", `exec env -i STANDIN_STEPS=20 $(env | grep ^NCCL) "$@"`)
	assert.InDelta(t, gradientsGain, lastStepsGain(t, s.gotuner(0, "run", "tuned", "--", deepspeed, s.job).out), 1e-9)

	s.write("tuned/nccl_tuner.conf", measuredUnder2273+gradientsRule+otherwiseNCCL)
	assert.Contains(t, s.gotuner(0, "run", "tuned", "--", deepspeed, "true").errOut, ".deepspeed_env")
}

func TestAStalePluginVariableIsNamedAsTheSourceOfTheBaseTuner(t *testing.T) {
	s := newRunShell(t, "NCCL_GOTUNER_BASE_TUNER=auto", "NCCL_TUNER_PLUGIN=/opt/gone/libold-tuner.so")
	r := s.gotuner(1, "run", "tuned", "--", harness.Built(t, "gotuner"), "selftest")
	assert.Contains(t, r.errOut, "NCCL_TUNER_PLUGIN=/opt/gone/libold-tuner.so is not on this host")
	assert.Contains(t, r.out, "from NCCL_TUNER_PLUGIN")
}

func TestAVendorsVariableIsNotTakenForOurs(t *testing.T) {
	s := newRunShell(t)
	s.write("tuned/nccl.env", "NCCL_TUNER_CONFIG_PATH=/opt/cloud/tuner.textproto\n")
	assert.Equal(t, "/opt/cloud/tuner.textproto", s.variablesOf("tuned")["NCCL_TUNER_CONFIG_PATH"])
}
