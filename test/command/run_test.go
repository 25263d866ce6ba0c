package command_test

import (
	"bufio"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gotuner/internal/preflight/selftest"
	"gotuner/test/harness"
)

const measuredUnder2273 = "# gotuner origin 1: collective=allreduce | nodes=1 | ranks=4 | library=NCCL 2.27.3\n"

// newRunShell has a folder like a tuning's, and a job that ends by itself.
func newRunShell(t *testing.T, env ...string) tuneShell {
	t.Parallel()
	s := newTuneShell(t, append(env, "STANDIN_STEPS=20")...)
	s.write("tuned/nccl_tuner.conf", gradientsRule+otherwiseNCCL)
	return s
}

func (s *shell) variablesOf(args ...string) map[string]string {
	s.t.Helper()
	r := s.gotuner(0, append([]string{"run", "--print", "--json"}, args...)...)
	return decode[struct{ Variables map[string]string }](s.t, r).Variables
}

func TestRunGivesAJobItsRulesAndSettingsOverThoseInTheEnvironment(t *testing.T) {
	s := newRunShell(t, "NCCL_GOTUNER_RULES="+fastestCollectiveRule, "NCCL_GOTUNER_PLAN=gone", "NCCL_MAX_CTAS=32")
	s.write("tuned/nccl.env", "\uFEFF# mine\r\nexport NCCL_MAX_CTAS = 16 # was 32\r\n\r\nNOTE='a b; $(c)'\r\n")
	for _, args := range [][]string{{"tuned"}, {"tuned/nccl_tuner.conf"}, {"tuned", "--inline"}} {
		script := `cd /; echo "$NCCL_MAX_CTAS, $NOTE"; exec "$0"`
		r := s.gotuner(0, slices.Concat([]string{"run"}, args, []string{"--", "sh", "-c", script, s.job})...)
		assert.Contains(t, r.out, "16, a b; $(c)\n")
		assert.InDelta(t, gradientsGain, lastStepsGain(t, r.out), 1e-9)
		assert.Empty(t, r.errOut)
	}
}

func TestRunPinsTheRules(t *testing.T) {
	s := newRunShell(t)
	const editFirst = `echo 'reduce,0,1,*,*,*,*,*' >>tuned/nccl_tuner.conf; exec "$0"`
	r := s.gotuner(1, "run", "tuned", "--", "sh", "-c", editFirst, s.job)
	assert.Contains(t, r.errOut, "fingerprint mismatch")
}

func TestRunBecomesTheJob(t *testing.T) {
	s := newRunShell(t)
	s.gotuner(7, "run", "tuned", "--", "sh", "-c", "exit 7")
	assert.Contains(t, s.gotuner(1, "run", "tuned", "--", "no-such-job").errOut, "cannot start no-such-job")

	cmd := s.command(harness.Built(t, "gotuner"), "run", "tuned", "--", "sh", "-c", "echo $$; exec sleep 600")
	out, err := cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	pid, err := bufio.NewReader(out).ReadString('\n')
	require.NoError(t, err)
	assert.Equal(t, fmt.Sprintln(cmd.Process.Pid), pid)
	require.NoError(t, cmd.Process.Signal(syscall.SIGUSR1))
	assert.ErrorContains(t, cmd.Wait(), "user defined signal 1")
}

func TestRunRefusesWhatItCannotDeploy(t *testing.T) {
	s := newRunShell(t)
	s.write("bad.conf", gradientsRule+"allreduce,0,1M,trie,ll,*,*,*\n")
	s.write("unfinished/tune.json", "{}")
	s.write("typo/nccl_tuner.conf", otherwiseNCCL)
	s.write("typo/nccl.env", "NCCL_MAX_CTAS 16\n")
	for path, says := range map[string]string{
		"bad.conf": "bad.conf:2", "gone.conf": "no such file", "unfinished": "no tuning", "typo": "nccl.env:1",
	} {
		assert.Contains(t, s.gotuner(1, "run", path, "--", "touch", "ran").errOut, says)
	}
	for _, args := range []string{
		"tuned", "tuned touch ran", "tuned --print -- touch ran", "tuned --print=xml", "-- true",
	} {
		s.gotuner(2, append([]string{"run"}, strings.Fields(args)...)...)
	}
	assert.NoFileExists(t, filepath.Join(s.dir, "ran"))
}

func TestRunKeepsTheBaseTunerThatTheRulesWereMeasuredOver(t *testing.T) {
	s := newRunShell(t)
	const overBase = "# gotuner origin 1: collective=allreduce | nodes=1 | ranks=4 | base-tuner=Fake\n"
	s.write("tuned/nccl_tuner.conf", overBase+gradientsRule+otherwiseNCCL)
	assert.Equal(t, "auto", s.variablesOf("tuned")["NCCL_GOTUNER_BASE_TUNER"])

	base := harness.Built(t, "fakes/libnccl-tuner-v6.so")
	s.write("tuned/tune.json", fmt.Sprintf(`{"version": 2, "base_tuner": %q}`, base))
	assert.Equal(t, base, s.variablesOf("tuned")["NCCL_GOTUNER_BASE_TUNER"])
	s.gotuner(0, "run", "tuned", "--", harness.Built(t, "gotuner"), "selftest")

	s.env = append(s.env, "NCCL_GOTUNER_BASE_TUNER=none")
	assert.Contains(t, s.gotuner(0, "run", "tuned", "--print").errOut, "which is off")
}

func TestRunPrintsForAShellAndForAPod(t *testing.T) {
	s := newRunShell(t)
	s.write("tuned/nccl.env", `NOTE='it'\''s "$(HOME)"'`)
	script := s.gotuner(0, "run", "tuned", "--print").out
	out := s.expect(0, "sh", "-c", script+`echo "$NOTE"; `+s.job).out
	assert.Contains(t, out, `it's "$(HOME)"`)
	assert.InDelta(t, gradientsGain, lastStepsGain(t, out), 1e-9)

	pod := s.gotuner(0, "run", "tuned", "--print=pod", "--plugin", "/usr/lib/libgotuner.so").out
	pin := strings.TrimSpace(s.gotuner(0, "fingerprint", "tuned/nccl_tuner.conf").out)
	for name, value := range map[string]string{
		"NCCL_TUNER_PLUGIN":        "/usr/lib/libgotuner.so",
		"NCCL_GOTUNER_RULES":       "allreduce,16M,64M,ring,simple,8,1,4;*,0,max,*,*,*,*,*",
		"NCCL_GOTUNER_FINGERPRINT": pin,
		"NOTE":                     `it's \"$$(HOME)\"`,
	} {
		assert.Contains(t, pod, "  - name: "+name+"\n    value: \""+value+"\"\n")
	}
	assert.NotRegexp(t, "LD_LIBRARY_PATH|CONFIG_FILE", pod)
}

// Open MPI starts ranks on another host with an empty environment, as this agent does in place of ssh.
func TestRunForwardsItsVariablesUnderOpenMPI(t *testing.T) {
	s := newRunShell(t)
	s.write("tuned/nccl.env", "NCCL_MAX_CTAS=16\n")
	agent := s.writeScript("agent", `shift; exec env -i PATH="$PATH" HOME="$PWD" TMPDIR="$PWD" sh -c "$*"`)
	mpirun := filepath.Join(s.dir, "mpirun")
	launcher := openMPI(t, "1")
	require.NoError(t, os.Symlink(launcher[0], mpirun))
	job := slices.Concat([]string{mpirun}, launcher[1:], []string{
		"--mca", "plm_rsh_agent", agent, "--host", "far-away",
		"sh", "-c", `echo "[$NCCL_MAX_CTAS]"; STANDIN_STEPS=20 $0`, s.job,
	})
	assert.Contains(t, s.expect(0, "env", append([]string{"NCCL_MAX_CTAS=16"}, job...)...).out, "[]")
	for _, list := range []string{"", "PATH"} {
		env := []string{harness.Built(t, "gotuner"), "run", "tuned", "--"}
		if list != "" {
			env = append([]string{"OMPI_MCA_mca_base_env_list=" + list}, env...)
		}
		out := s.expect(0, "env", append(env, job...)...).out
		assert.Contains(t, out, "[16]")
		assert.InDelta(t, gradientsGain, lastStepsGain(t, out), 1e-9)
	}
}

func TestRulesInAVariableCanBePinned(t *testing.T) {
	s := newRunShell(t, "NCCL_TUNER_PLUGIN="+harness.Library(t))
	s.gotuner(2, "fingerprint")
	s.env = append(s.env, "NCCL_GOTUNER_RULES="+strings.ReplaceAll(gradientsRule+otherwiseNCCL, "\n", "; "))
	pin := s.gotuner(0, "fingerprint").out
	assert.Equal(t, s.gotuner(0, "fingerprint", "tuned/nccl_tuner.conf").out, pin)
	s.expect(0, "env", "NCCL_GOTUNER_FINGERPRINT="+pin, s.job)
}

func TestSelftestWarnsIfNoRankHasRules(t *testing.T) {
	s := newRunShell(t, "NCCL_TUNER_PLUGIN=libgotuner.so", "LD_LIBRARY_PATH="+filepath.Dir(harness.Library(t)))
	warnings := decode[selftest.Summary](t, s.gotuner(0, "selftest", "--json")).Warnings
	require.Len(t, warnings, 1)
	assert.Contains(t, warnings[0], "no rank has rules, so every call gets Ring/Simple")
	r := s.gotuner(0, "run", "tuned", "--", harness.Built(t, "gotuner"), "selftest", "--json")
	assert.Empty(t, decode[selftest.Summary](t, r).Warnings)
}

func TestRulesOfAnotherReleaseGetOneWarningInEachProcess(t *testing.T) {
	s := newRunShell(t, "NCCL_DEBUG=WARN")
	s.write("tuned/nccl_tuner.conf", measuredUnder2273+gradientsRule+otherwiseNCCL)
	const warning = "measured under NCCL 2.27.3, and this is NCCL 2.28.9"
	for _, form := range []string{"--inline=false", "--inline"} {
		r := s.gotuner(0, "run", "tuned", form, "--stats", "stats"+form, "--", s.job)
		assert.Equal(t, 4, strings.Count(r.errOut, warning), "each has three communicators")
		assert.InDelta(t, gradientsGain, lastStepsGain(t, r.out), 1e-9)
		assert.Contains(t, s.gotuner(0, "stats", "stats"+form).out,
			"measured under NCCL 2.27.3, but ran under NCCL 2.28.9")
	}
	r := s.gotuner(0, "run", "tuned", "--stats", "same", "--", "env", "STANDIN_RELEASE=22703", s.job)
	assert.NotContains(t, r.errOut+s.gotuner(0, "stats", "same").out, "measured under")
}

func TestARuleThatSetsOnlyTheChannelsDiffersFromNCCL(t *testing.T) {
	s := newRunShell(t)
	s.write("channels.conf", "allreduce,16M,64M,*,*,8,1,4\n"+otherwiseNCCL)
	s.gotuner(0, "run", "channels.conf", "--stats", "stats", "--", s.job)
	got := decode[struct {
		Differed  int
		DecidedBy struct{ Rule int } `json:"decided_by"`
	}](t, s.gotuner(0, "stats", "stats", "--json"))
	assert.GreaterOrEqual(t, got.DecidedBy.Rule, 4*2*20)
	assert.Equal(t, got.DecidedBy.Rule, got.Differed)
}
