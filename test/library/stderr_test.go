package library_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gotuner/test/harness"
)

// stderrOf ends a host, and returns the plugin's lines on its stderr.
func stderrOf(t *testing.T, h *harness.Host) []string {
	t.Helper()
	stderr, err := h.Wait()
	require.NoError(t, err, stderr)
	var lines []string
	for line := range strings.Lines(stderr) {
		if strings.HasPrefix(line, "TUNER/gotuner: ") {
			lines = append(lines, line)
		}
	}
	return lines
}

func TestStderrMentionsProblemsOnlyIfNCCLHidesThem(t *testing.T) {
	t.Parallel()
	const (
		shown        = ""
		byLevel      = "(NCCL_DEBUG=WARN shows them all)"
		bySubsystems = "(NCCL_DEBUG=WARN without NCCL_DEBUG_SUBSYS shows them all)"
	)
	for env, remedy := range map[string]string{
		"UNRELATED=1": byLevel, "NCCL_DEBUG=": byLevel, "NCCL_DEBUG=VERSION": byLevel, "NCCL_DEBUG=NONE": byLevel,
		"NCCL_DEBUG=ERROR": byLevel, "NCCL_DEBUG=OFF": byLevel, "NCCL_DEBUG=0": byLevel,
		"NCCL_DEBUG=WARNING": byLevel, "NCCL_DEBUG=WARN\r": byLevel, "NCCL_DEBUG=WARN,INFO": byLevel,

		"NCCL_DEBUG=WARN": shown, "NCCL_DEBUG=info": shown, "NCCL_DEBUG=ABORT": shown, "NCCL_DEBUG=Trace": shown,

		"NCCL_DEBUG=WARN;NCCL_DEBUG_SUBSYS=":            bySubsystems,
		"NCCL_DEBUG=INFO;NCCL_DEBUG_SUBSYS=TUNER":       bySubsystems,
		"NCCL_DEBUG=INFO;NCCL_DEBUG_SUBSYS=INIT NET":    bySubsystems,
		"NCCL_DEBUG=INFO;NCCL_DEBUG_SUBSYS=^NET, all":   bySubsystems,
		"NCCL_DEBUG=INFO;NCCL_DEBUG_SUBSYS=,TUNER,net":  shown,
		"NCCL_DEBUG=INFO;NCCL_DEBUG_SUBSYS=^CALL,ALLOC": shown,
	} {
		t.Run(env, func(t *testing.T) {
			h := tunerWith(t, "bad\nworse\n", strings.Split(env, ";")...)
			mustInit(t, h, 1)
			h.Do("setenv NCCL_TUNER_CONFIG_FILE missing")
			require.Equal(t, harness.InvalidUsage, h.Init(2, 2, 16))
			lines := stderrOf(t, h)
			if remedy == shown {
				assert.Empty(t, lines)
				return
			}
			require.Len(t, lines, 2)
			assert.Contains(t, lines[0], remedy+"; the first: rules.conf:1: ")
			assert.Contains(t, lines[1], "cannot read the rules")
		})
	}
}
