// Package compat_test holds the built artefacts to what the latest release promised.
//
// testdata/released was recorded from that release's build, and testdata/stored holds files that a release wrote.
// Both stand for users' programs and files, so a failure here is mended in the product and never in testdata.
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

var record = flag.Bool("record", false, "once the checks pass, take this build as the release to compare with")

func releasedPath(name string) string {
	return filepath.Join(harness.Root(), "test", "compat", "testdata", "released", name)
}

// released returns what the release showed under a name. With -record, current replaces it if the test passes.
func released(t *testing.T, name, current string) string {
	t.Helper()
	path := releasedPath(name)
	text, err := os.ReadFile(path)
	if !*record {
		require.NoError(t, err)
		return string(text)
	}
	t.Cleanup(func() {
		if !t.Failed() {
			harness.WriteFile(t, filepath.Dir(path), filepath.Base(path), current)
		}
	})
	if err != nil {
		return current
	}
	return string(text)
}

// requireNothingRemoved lets a list grow, but not lose or change a line.
func requireNothingRemoved(t *testing.T, name string, current []string) {
	t.Helper()
	require.NotEmpty(t, current)
	slices.Sort(current)
	for line := range strings.Lines(released(t, name, strings.Join(current, "\n")+"\n")) {
		line = strings.TrimSpace(line)
		assert.True(t, slices.Contains(current, line), "%s: the release has %q, and this build does not", name, line)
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
