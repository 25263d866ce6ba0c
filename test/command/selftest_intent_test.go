package command_test

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"gotuner/internal/preflight/selftest"
	"gotuner/test/harness"
)

const (
	staleRules = "allreduce,0,2M,tree,ll,*,*,*\n*,0,max,*,*,*,*,*\n"

	fileKey     = "NCCL_TUNER_CONFIG_FILE"
	inlineKey   = "NCCL_GOTUNER_RULES"
	fallbackKey = "NCCL_GOTUNER_FALLBACK"
	pinKey      = "NCCL_GOTUNER_FINGERPRINT"
)

// submitter returns a shell with the README's plugin. In env, PIN stands for the fingerprint of the file rules.
// The folder node has a stale default file, and the folder empty has none.
func submitter(t *testing.T, env ...string) *shell {
	s := newShell(t, "NCCL_TUNER_PLUGIN=libgotuner.so", "LD_LIBRARY_PATH="+filepath.Dir(harness.Library(t)))
	s.write("rules", goodRules)
	s.write("copy", "# elsewhere\n"+goodRules)
	s.write("bad", staleRules+"nonsense\n")
	s.write("node/rules", staleRules)
	s.write("node/nccl_tuner.conf", staleRules)
	s.write("empty/.keep", "")
	pin := strings.TrimSpace(s.gotuner(0, "fingerprint", "rules").out)
	for _, entry := range env {
		s.env = append(s.env, strings.Replace(entry, "=PIN", "="+pin, 1))
	}
	return s
}

func (s *shell) selftest(code int, launcher ...string) string {
	s.t.Helper()
	return s.gotuner(code, append([]string{"selftest", "--"}, launcher...)...).out
}

// onEveryRank returns a launcher of two ranks, which first runs a shell command.
func onEveryRank(command string) []string {
	return []string{"sh", "-c", command + `; export WORLD_SIZE=2; RANK=1 "$@" & RANK=0 "$@"; wait`, "sh"}
}

func TestSelftestComparesTheRanksWithTheShell(t *testing.T) {
	harness.SkipIfShort(t, "starts a launcher many times")
	t.Parallel()
	const (
		file     = fileKey + "=rules"
		pinned   = file + " " + pinKey + "=PIN"
		inline   = inlineKey + "=allreduce,0,1M,tree,ll,*,*,*;*,0,max,*,*,*,*,*"
		fallback = fallbackKey + "=nccl"
	)
	for name, c := range map[string]struct {
		env, onRanks string
		code         int
		want         string
	}{
		"file lost":      {file, "unset " + fileKey, 1, "ranks 0-1 .* no rule file; " + fileKey + " did not arrive"},
		"file empty":     {file, fileKey + "=", 1, fileKey + " did not arrive"},
		"inline lost":    {file + " " + inline, "cd node; unset " + inlineKey, 1, inlineKey + " did not arrive"},
		"fallback lost":  {file + " " + fallback, "unset " + fallbackKey, 1, "rules; " + fallbackKey + " did not"},
		"pin lost":       {pinned, "unset " + pinKey, 1, `ranks 0-1 on \S+: ` + pinKey + " did not arrive"},
		"only pin kept":  {pinned, "unset " + fileKey, 1, "init fails; " + fileKey + " did not arrive"},
		"only a pin":     {pinKey + "=PIN", "cd node; unset " + pinKey, 1, "stale.*" + pinKey + " did not arrive"},
		"stale file":     {file, "cd node", 1, "/node/rules is stale(?s:.*)this shell has \\w+ from rules"},
		"stale default":  {file, "cd node; unset " + fileKey, 1, "node/nccl_tuner.conf is stale.*did not arrive"},
		"other file":     {file, fileKey + "=node/rules", 1, fileKey + " has another value"},
		"other inline":   {file, "export '" + inlineKey + "=*,0,max,*,*,*,*,*'", 1, inlineKey + " has another value"},
		"other fallback": {file, "export " + fallback, 1, fallbackKey + " is nccl"},
		"other pin": {
			pinned, `cd node; ` + pinKey + `=$("$1" fingerprint rules)`, 1, pinKey + ` is \w+\n.*this shell pins`,
		},
		"strict shell": {
			fileKey + "=bad NCCL_GOTUNER_STRICT=1", file, 1, `this shell has \w+ from bad`,
		},
		"plugin lost":       {file, "unset NCCL_TUNER_PLUGIN", 1, "NCCL_TUNER_PLUGIN did not arrive"},
		"library path lost": {file, "LD_LIBRARY_PATH=/other", 1, "LD_LIBRARY_PATH did not arrive"},
		"unreadable, lost":  {fileKey + "=/inside", "cd node; unset " + fileKey, 1, fileKey + " did not arrive"},

		"another path":        {pinned, fileKey + "=copy", 0, `PASSED  \] 14`},
		"another variable":    {file, "unset " + fileKey + "; export '" + inline + "'", 0, `PASSED  \] 14`},
		"pin in capitals":     {pinned, pinKey + "=$(echo $" + pinKey + " | tr a-f A-F)", 0, `PASSED  \] 14`},
		"pin before own file": {fileKey + "=node/rules " + pinKey + "=PIN", file, 0, `PASSED  \] 14`},
		"default fallback":    {file + " " + fallbackKey + "=ring-simple", "unset " + fallbackKey, 0, `PASSED  \] 14`},
		"unreadable here":     {fileKey + "=nccl_tuner.conf", "cd node", 0, "WARNING.*only with each other"},
		"no rules named":      {"", "cd node", 0, `PASSED  \] 14`},
		"only a fallback":     {fallback, "cd node; unset " + fallbackKey, 0, "WARNING.*" + fallbackKey + " is nccl"},
	} {
		t.Run(name, func(t *testing.T) {
			assert.Regexp(t, c.want, submitter(t, strings.Fields(c.env)...).selftest(c.code, onEveryRank(c.onRanks)...))
		})
	}
}

func TestSelftestTakesTheShellsDefaultFileAsMeant(t *testing.T) {
	t.Parallel()
	s := submitter(t)
	s.write("nccl_tuner.conf", goodRules)
	s.selftest(0, onEveryRank("true")...)
	assert.Contains(t, s.selftest(1, onEveryRank("cd node")...), "/node/nccl_tuner.conf is stale")
	assert.Regexp(t, "no rule file(?s:.*)give "+fileKey+" its absolute path", s.selftest(1, onEveryRank("cd empty")...))
}

func TestSelftestReadsTheShellsConfButDoesNotForwardIt(t *testing.T) {
	t.Parallel()
	s := submitter(t, "NCCL_CONF_FILE=nccl.conf")
	s.write("nccl.conf", fileKey+"=rules\n")
	s.selftest(0, onEveryRank("true")...)
	assert.Regexp(t, fileKey+" did not arrive(?s:.*)comes from nccl.conf; give every rank that file and NCCL_CONF_FILE",
		s.selftest(1, onEveryRank("unset NCCL_CONF_FILE")...))
}

func TestSelftestSaysHowThisLauncherForwards(t *testing.T) {
	t.Parallel()
	for launcher, want := range map[string]string{
		"./srun":                  "--export=" + fileKey,
		"timeout 600 ./orterun":   "-x " + fileKey,
		"env A=1 ./mpiexec.hydra": "-genv " + fileKey + ` "$` + fileKey + `"`,
		"nice -n 1 ./torchrun":    "on each node, before it starts: export " + fileKey,
		"./deepspeed":             ".deepspeed_env for each: " + fileKey,
		"timeout -k 5 600 ./ssh":  "put after the host: env " + fileKey,
		"./sudo ./srun":           "sudo drops variables before that; put after it: env " + fileKey,
		"./submit":                "put after it, in the job too: env " + fileKey,
	} {
		s := submitter(t, fileKey+"=rules")
		for _, word := range strings.Fields(launcher) {
			if strings.HasPrefix(word, "./") {
				s.writeScript(word, "unset "+fileKey+`; exec sh -c "$*"`)
			}
		}
		assert.Contains(t, s.selftest(1, strings.Fields(launcher)...), want, launcher)
	}
}

func TestSelftestTellsOneMpirunFromTheOther(t *testing.T) {
	t.Parallel()
	for want, launcher := range map[string][]string{
		"-x " + pinKey:    openMPI(t, "2"),
		"-genv " + pinKey: {harness.Need(t, "mpiexec.hydra"), "-np", "2"},
	} {
		s := submitter(t, fileKey+"=rules", pinKey+"=PIN")
		s.writeScript("mpirun", "exec "+launcher[0]+` "$@"`)
		launcher[0] = "./mpirun"
		s.selftest(0, launcher...)
		assert.Contains(t, s.selftest(1, append(launcher, "env", "-u", pinKey)...), want)
	}
}

func TestSelftestFindsOneStaleFileOnEveryRankOfOpenMPI(t *testing.T) {
	t.Parallel()
	s := submitter(t)
	s.write("nccl_tuner.conf", goodRules)
	out := s.selftest(1, append(openMPI(t, "2"), "--wdir", filepath.Join(s.dir, "node"))...)
	assert.Regexp(t, `ranks 0-1 on .*/node/nccl_tuner.conf is stale`, out)
}

func TestSelftestWarnsOfAPluginByPath(t *testing.T) {
	t.Parallel()
	const want = "NCCL 2.27.3 cannot load"
	warnings := func(s *shell, launcher ...string) []string {
		args := slices.Concat([]string{"selftest", "--json", "--"}, launcher)
		return decode[selftest.Summary](t, s.gotuner(0, args...)).Warnings
	}
	byPath := "NCCL_TUNER_PLUGIN=" + harness.Library(t)
	assert.Regexp(t, `\[ WARNING  \] .*`+want, submitter(t, byPath).selftest(0))
	assert.Contains(t, strings.Join(warnings(submitter(t), "env", byPath), "\n"), want)
	byName := warnings(submitter(t, byPath), "env", "NCCL_TUNER_PLUGIN=libgotuner.so")
	assert.NotContains(t, strings.Join(byName, "\n"), want)
}

func TestSelftestAloneSaysThatTheAllocationIsLarger(t *testing.T) {
	t.Parallel()
	for env, warns := range map[string]bool{
		"SLURM_JOB_NUM_NODES=2": true, "SLURM_JOB_NUM_NODES=1": false, "FLUX_JOB_NNODES=2": true,
		"PBS_NODEFILE=two": true, "LSB_DJOB_HOSTFILE=one": false,
	} {
		s := submitter(t, env)
		s.write("one", "a\na\n")
		s.write("two", "a\nb\na\n")
		assert.Equal(t, warns, strings.Contains(s.selftest(0), "only this host was checked"), env)
	}
}
