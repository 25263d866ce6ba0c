// Package compat_test holds the built artefacts to what each release promised.
//
// Each folder of testdata/released was recorded from that commit's build, and testdata/stored holds files that a
// release wrote. Both stand for users' programs and files, so a failure here is fixed in the product and never in
// testdata.
package compat_test

import (
	"bytes"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gotuner/test/harness"
)

var record = flag.String("record", "", "once the checks pass, take this build as the release of that `commit`")

func releasedPath(release, name string) string {
	return filepath.Join(harness.Root(), "test", "compat", "testdata", "released", release, name)
}

// releasedPaths returns a file of each release that has one under a name.
func releasedPaths(t *testing.T, name string) []string {
	t.Helper()
	paths, err := filepath.Glob(releasedPath("*", name))
	require.NoError(t, err)
	require.True(t, paths != nil || *record != "", "no release has %s", name)
	return paths
}

// released returns what the releases showed under a name. With -record, current joins them if the test passes.
func released(t *testing.T, name, current string) (text string) {
	t.Helper()
	for _, path := range releasedPaths(t, name) {
		contents, err := os.ReadFile(path)
		require.NoError(t, err)
		text += string(contents)
	}
	t.Cleanup(func() {
		if *record != "" && !t.Failed() {
			harness.WriteFile(t, releasedPath(*record, ""), name, current)
		}
	})
	return text
}

// requireNothingRemoved lets a list grow, but not lose or change a line.
func requireNothingRemoved(t *testing.T, name string, current []string) {
	t.Helper()
	require.NotEmpty(t, current)
	slices.Sort(current)
	for line := range strings.Lines(released(t, name, strings.Join(current, "\n")+"\n")) {
		line = strings.TrimSpace(line)
		assert.True(t, slices.Contains(current, line), "%s: a release has %q, and this build does not", name, line)
	}
}

type output struct {
	exitCode       int
	stdout, stderr string
}

func run(t *testing.T, dir string, env []string, program string, args ...string) output {
	t.Helper()
	var stdout, stderr bytes.Buffer
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Dir = dir
	cmd.Env = harness.Env(env...)
	cmd.Stdout = &stdout
	cmd.Stderr = &stderr
	require.NoError(t, cmd.Start())
	_ = cmd.Wait() // the exit code tells
	return output{cmd.ProcessState.ExitCode(), stdout.String(), stderr.String()}
}

func mustRun(t *testing.T, program string, args ...string) string {
	t.Helper()
	result := run(t, harness.Root(), nil, program, args...)
	require.Zero(t, result.exitCode, result.stdout+result.stderr)
	return result.stdout
}
