// Package command_test runs the built command as a user does.
package command_test

import (
	"bytes"
	"context"
	"encoding/json"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"gotuner/test/harness"
)

const goodRules = "allreduce,0,1M,tree,ll,*,*,*\n*,0,max,*,*,*,*,*\n"

// A shell is a working directory and an environment.
type shell struct {
	t   *testing.T
	dir string
	env []string
}

type result struct {
	code        int
	out, errOut string
}

func newShell(t *testing.T, env ...string) *shell {
	// Launchers that share a session folder fail when one removes it as another starts.
	sessions := t.TempDir()
	forOpenMPI := []string{
		"OMPI_ALLOW_RUN_AS_ROOT=1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1",
		"OMPI_MCA_orte_tmpdir_base=" + sessions, "PRTE_MCA_prte_tmpdir_base=" + sessions,
	}
	return &shell{t, harness.WorkDir(t), harness.Env(append(forOpenMPI, env...)...)}
}

func (s *shell) processes() []int { return harness.ProcessesIn(s.t, s.dir) }

func (s *shell) write(name, text string) string { return harness.WriteFile(s.t, s.dir, name, text) }

func (s *shell) writeScript(name, commands string) string {
	path := s.write(name, "#!/bin/sh\n"+commands+"\n")
	require.NoError(s.t, os.Chmod(path, 0o755))
	return path
}

func (s *shell) read(name string) string {
	s.t.Helper()
	text, err := os.ReadFile(s.dir + "/" + name)
	require.NoError(s.t, err)
	return string(text)
}

func (s *shell) command(program string, args ...string) *exec.Cmd {
	// The limit only turns a hang into a failure.
	ctx, cancel := context.WithTimeout(s.t.Context(), 8*time.Minute)
	s.t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir, cmd.Env = s.dir, s.env
	return cmd
}

func (s *shell) run(program string, args ...string) result {
	s.t.Helper()
	var out, errOut bytes.Buffer
	cmd := s.command(program, args...)
	cmd.Stdout, cmd.Stderr = &out, &errOut
	require.NoError(s.t, cmd.Start())
	_ = cmd.Wait() // the exit code tells
	return result{cmd.ProcessState.ExitCode(), out.String(), errOut.String()}
}

func (s *shell) expect(code int, program string, args ...string) result {
	s.t.Helper()
	r := s.run(program, args...)
	require.Equal(s.t, code, r.code, "%s %v\n%s%s", program, args, r.out, r.errOut)
	return r
}

// gotuner runs the command, and requires an exit code.
func (s *shell) gotuner(code int, args ...string) result {
	s.t.Helper()
	return s.expect(code, harness.Built(s.t, "gotuner"), args...)
}

func decode[T any](t *testing.T, r result) (value T) {
	t.Helper()
	require.NoError(t, json.Unmarshal([]byte(r.out), &value))
	return value
}

func openMPI(t *testing.T, ranks string) []string {
	mpirun := harness.Need(t, "mpirun.openmpi", "orterun", "prterun")
	return []string{mpirun, "--oversubscribe", "--tag-output", "--mca", "oob_tcp_if_include", "lo", "-np", ranks}
}
