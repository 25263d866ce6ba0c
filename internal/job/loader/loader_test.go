package loader_test

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gotuner/internal/job/loader"
	"gotuner/internal/job/record"
	"gotuner/internal/job/settings"
	"gotuner/test/harness"
)

const (
	treeRule = "allreduce,0,max,tree,ll,*,*,*\n"
	ringRule = "allreduce,0,max,ring,ll,*,*,*\n"
)

// newLoader returns a loader in an empty folder, with no settings but those given as KEY=VALUE.
func newLoader(t *testing.T, env ...string) *loader.Loader {
	harness.UnsetNCCLVariables(t)
	t.Chdir(t.TempDir())
	for _, entry := range env {
		key, value, _ := strings.Cut(entry, "=")
		t.Setenv(key, value)
	}
	return &loader.Loader{}
}

func mustLoad(t *testing.T, l *loader.Loader) *loader.Policy {
	t.Helper()
	policy, err := l.Load()
	require.NoError(t, err)
	return policy
}

func takeTopics(l *loader.Loader) []record.Topic {
	var topics []record.Topic
	for _, warning := range l.TakeWarnings() {
		topics = append(topics, warning.Topic)
	}
	return topics
}

func TestSourcesInOrderOfPrecedence(t *testing.T) {
	for source, env := range map[string][]string{
		"NCCL_GOTUNER_RULES": {"NCCL_GOTUNER_RULES=" + treeRule, "NCCL_TUNER_CONFIG_FILE=named"},
		"named":              {"NCCL_TUNER_CONFIG_FILE=named"},
		"./nccl_tuner.conf":  nil,
	} {
		l := newLoader(t, env...)
		harness.WriteFile(t, ".", "named", treeRule)
		harness.WriteFile(t, ".", loader.DefaultFile, treeRule)
		policy := mustLoad(t, l)
		assert.Equal(t, source, policy.Source())
		assert.True(t, policy.HasRuleFile())
		assert.Empty(t, l.TakeWarnings())
	}
}

func TestMissingDefaultFileWarnsOnceAndDoesNotStandInForANamedOne(t *testing.T) {
	l := newLoader(t)
	policy := mustLoad(t, l)
	assert.False(t, policy.HasRuleFile())
	assert.Same(t, policy, mustLoad(t, l))
	assert.Equal(t, []record.Topic{record.AboutNoRuleFile}, takeTopics(l))

	t.Setenv(settings.ConfigFile.Key, loader.DefaultFile)
	_, err := l.Load()
	assert.ErrorIs(t, err, fs.ErrNotExist)
}

func TestDanglingLinkAsDefaultFileFails(t *testing.T) {
	l := newLoader(t)
	require.NoError(t, os.Symlink("gone", loader.DefaultFile))
	_, err := l.Load()
	assert.ErrorIs(t, err, fs.ErrNotExist)
}

func TestFileIsReadOnceUnderAnyOfItsNames(t *testing.T) {
	l := newLoader(t, "NCCL_TUNER_CONFIG_FILE=rules")
	harness.WriteFile(t, ".", "rules", treeRule)
	absolute, err := filepath.Abs("rules")
	require.NoError(t, err)
	first := mustLoad(t, l)

	harness.WriteFile(t, ".", "rules", ringRule)
	for _, name := range []string{"./rules", absolute} {
		t.Setenv(settings.ConfigFile.Key, name)
		assert.Same(t, first, mustLoad(t, l), name)
	}
	t.Chdir(t.TempDir())
	t.Setenv(settings.ConfigFile.Key, "rules")
	assert.Same(t, first, mustLoad(t, l), "after a change of directory")
}

func TestRereadingKeepsThePolicyUntilTheFileChanges(t *testing.T) {
	l := newLoader(t, "NCCL_TUNER_CONFIG_FILE=rules", "NCCL_NO_CACHE=ALL")
	harness.WriteFile(t, ".", "rules", treeRule)
	first := mustLoad(t, l)
	assert.Same(t, first, mustLoad(t, l))
	harness.WriteFile(t, ".", "rules", ringRule)
	assert.NotEqual(t, first.Fingerprint, mustLoad(t, l).Fingerprint)
}

func TestFailures(t *testing.T) {
	host, err := os.Hostname()
	require.NoError(t, err)
	for _, c := range []struct {
		kind      record.FailureKind
		setting   string
		headline  string
		namesHost bool
	}{
		{record.UnreadableRules, "NCCL_TUNER_CONFIG_FILE=gone", "cannot read the rules", true},
		{record.BadLines, "NCCL_GOTUNER_STRICT=1", "./nccl_tuner.conf:2", false},
		{record.MalformedPin, "NCCL_GOTUNER_FINGERPRINT=xyz", "NCCL_GOTUNER_FINGERPRINT is malformed", true},
		{record.PinMismatch, "NCCL_GOTUNER_FINGERPRINT=0123456789abcdef", "fingerprint mismatch", true},
	} {
		t.Run(string(c.kind), func(t *testing.T) {
			l := newLoader(t, c.setting)
			harness.WriteFile(t, ".", loader.DefaultFile, treeRule+"nonsense\n")
			_, err := l.Load()
			failure, ok := errors.AsType[*loader.Failure](err)
			require.True(t, ok, err)

			detail, ok := strings.CutPrefix(failure.WithoutHost(), c.headline+": ")
			require.True(t, ok, failure.WithoutHost())
			if c.namesHost {
				assert.EqualError(t, err, c.headline+" on host "+host+": "+detail)
			} else {
				assert.EqualError(t, err, failure.WithoutHost())
			}
			want := &record.Failure{Kind: c.kind, Text: failure.WithoutHost()}
			assert.Equal(t, want, loader.InitRecord(nil, nil, err).Failure)
		})
	}
}

func TestPinMayHaveSpacesAndCapitals(t *testing.T) {
	rules := "NCCL_GOTUNER_RULES=" + treeRule
	fingerprint := mustLoad(t, newLoader(t, rules)).Fingerprint
	mustLoad(t, newLoader(t, rules, "NCCL_GOTUNER_FINGERPRINT= "+strings.ToUpper(fingerprint)+"\n"))
}

func TestFileWithoutRulesWarnsUnlessNCCLIsToChoose(t *testing.T) {
	for fallback, want := range map[string][]record.Topic{"ring-simple": {record.AboutRules}, "nccl": nil} {
		l := newLoader(t, "NCCL_GOTUNER_FALLBACK="+fallback)
		harness.WriteFile(t, ".", loader.DefaultFile, "# nothing\n")
		mustLoad(t, l)
		assert.Equal(t, want, takeTopics(l), fallback)
	}
}

func TestWarningsAreNotRepeatedAndEndAtTheLimit(t *testing.T) {
	l := newLoader(t, "NCCL_GOTUNER_MAX_WARNINGS=2")
	l.Warn(record.AboutStats, "again")
	l.Warn(record.AboutStats, "again")
	assert.Equal(t, []record.Topic{record.AboutStats}, takeTopics(l))
	for i := range 5 {
		l.Warn(record.AboutRules, fmt.Sprint(i))
	}
	assert.Equal(t, []record.Topic{record.AboutRules, record.AboutLimit}, takeTopics(l))
}
