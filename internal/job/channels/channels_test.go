package channels_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gotuner/config"
	"gotuner/internal/job/channels"
	"gotuner/match"
	"gotuner/test/harness"
)

const (
	crashingRule = "allgather,0,max,ring,simple,16,*,*"
	affected     = 23007
)

var shape = match.Comm{Nodes: 2, Ranks: 16}

func warning(t *testing.T, rules string, shape match.Comm, release int) string {
	file, err := config.ParseInline("f", rules)
	require.NoError(t, err)
	require.Empty(t, file.Problems)
	var watch channels.Watch
	return watch.Warning(file, shape, release)
}

func TestWarningNamesARuleThatCanWin(t *testing.T) {
	harness.UnsetNCCLVariables(t)
	const none = 0
	for rules, line := range map[string]int{
		crashingRule:                            1,
		"*,0,max,*,*,2,*,*":                     1,
		"allgather,1G,1G,pat,simple,2,2,16,1,1": 1,
		"allgather,0,max,ring,simple,1,*,*":     none,
		"allgather,0,max,ring,simple,*,*,*":     none,
		"allgather,0,max,ring,simple,16,4..,*":  none,
		"allgather,0,max,ring,simple,16,*,*,2":  none,
		"allgather,1K/rank,2K,ring,ll,16,*,*":   none,
		"broadcast,0,max,ring,simple,16,*,*":    none,
		"*,0,max,tree,*,16,*,*":                 none,

		"allgather,0,max,*,*,*,*,*;*,0,max,ring,simple,16,*,*": none,
		"allgather,0,max,ring,ll,*,*,*;" + crashingRule:        none,
		"allgather,0,max,ring,ll128,*,*,*;" + crashingRule:     2,
		"allgather,0,1G,*,*,*,*,*;" + crashingRule:             2,
		"allgather,0,max,*,*,*,*,*,*,0;" + crashingRule:        2,
	} {
		got := warning(t, rules, shape, affected)
		if line == none {
			assert.Empty(t, got, rules)
		} else {
			assert.Regexp(t, fmt.Sprintf("grouped broadcasts.* f:%d$", line), got, rules)
		}
	}
	assert.Empty(t, warning(t, crashingRule, match.Comm{Nodes: 1, Ranks: 1}, affected))
}

func TestWithheldCellLetsALaterRuleWin(t *testing.T) {
	for _, key := range []string{"NCCL_ALGO", "NCCL_PROTO"} {
		harness.UnsetNCCLVariables(t)
		t.Setenv(key, "anything")
		assert.NotEmpty(t, warning(t, "allgather,0,max,ring,ll,*,*,*;"+crashingRule, shape, affected), key)
	}
}

func TestOnlyAffectedReleasesWarn(t *testing.T) {
	harness.UnsetNCCLVariables(t)
	for release, warns := range map[int]bool{0: false, 22809: false, 22902: true, 23102: true, 23203: false} {
		assert.Equal(t, warns, warning(t, crashingRule, shape, release) != "", release)
	}
}

func TestSwitchingThePathOffSilencesTheWarning(t *testing.T) {
	for value, warns := range map[string]bool{"0": false, "1": true, "": true} {
		t.Setenv("NCCL_ALLGATHERV_ENABLE", value)
		assert.Equal(t, warns, warning(t, crashingRule, shape, affected) != "", value)
	}
}
