package launch_test

import (
	"context"
	"fmt"
	"io"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gotuner/internal/measure/launch"
)

// noLimit only turns a hang into a failure.
const noLimit = 5 * time.Minute

func TestFailuresAreTold(t *testing.T) {
	run := func(timeout time.Duration, argv ...string) error {
		return launch.Run(t.Context(), argv, timeout, io.Discard, io.Discard)
	}
	require.NoError(t, run(noLimit, "true"))
	assert.ErrorIs(t, run(noLimit, "./no-such-program"), launch.ErrNotStarted)
	assert.ErrorIs(t, run(50*time.Millisecond, "sleep", "600"), launch.ErrTimeout)
	var exit *exec.ExitError
	require.ErrorAs(t, run(noLimit, "sh", "-c", "exit 3"), &exit)
	assert.Equal(t, 3, exit.ExitCode())
}

func TestCancellingEndsTheLaunchersChildrenToo(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	var child string
	output := &launch.Lines{Each: func(line []byte) {
		child = string(line)
		cancel()
	}}
	err := launch.Run(ctx, []string{"sh", "-c", "sleep 600 & echo $!; wait"}, noLimit, output, io.Discard)
	require.ErrorIs(t, err, context.Canceled)
	assert.Eventually(t, func() bool {
		// A zombie has no command line.
		return exec.Command("grep", "-q", "sleep", "/proc/"+child+"/cmdline").Run() != nil
	}, noLimit, 10*time.Millisecond)
}

func TestAShellReadsQuotedWordsBack(t *testing.T) {
	words := []string{"plain", "", "a b", "it's", "*;$HOME", "`id`\n"}
	printed, err := exec.Command("sh", "-c", "printf '[%s]' "+launch.Quote(words)).Output()
	require.NoError(t, err)
	assert.Equal(t, "["+strings.Join(words, "][")+"]", string(printed))
}

func TestLinesJoinsPieces(t *testing.T) {
	var got []string
	lines := &launch.Lines{Each: func(line []byte) { got = append(got, string(line)) }}
	for _, piece := range []string{"o", "ne\r\n\ntw", "o\nthree"} {
		fmt.Fprint(lines, piece)
	}
	lines.Flush()
	assert.Equal(t, []string{"one", "two", "three"}, got)
}

func TestTailKeepsTheLastLinesThatSaySomething(t *testing.T) {
	var tail launch.Tail
	for i := range 20 {
		tail.Add(fmt.Sprint("\x1bline", i))
		tail.Add("-----")
	}
	require.Len(t, tail, 8)
	assert.Equal(t, " line19", tail[7])
}
