package settings_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gotuner/internal/job/settings"
	"gotuner/test/harness"
)

func read(t *testing.T, s *settings.Setting, text string) settings.Value {
	t.Setenv(s.Key, text)
	return new(settings.Registry).Read(s)
}

func ofType(kind settings.Type) *settings.Setting {
	return &settings.Setting{Key: "SETTINGS_TEST", Type: kind, Default: "1"}
}

func TestValidValuesBecomeCanonical(t *testing.T) {
	for _, c := range []struct {
		setting    *settings.Setting
		text, want string
		raw        string
	}{
		{settings.Strict, " Yes ", "TRUE", "\x01"},
		{settings.Strict, "off", "FALSE", "\x00"},
		{settings.Fallback, " NCCL", "nccl", "nccl\x00"},
		{settings.ConfigFile, " a file ", " a file ", " a file \x00"},
		{ofType(settings.Uint16), " 0258", "258", "\x02\x01"},
		{ofType(settings.Int8), "-128", "-128", "\x80"},
		{ofType(settings.Int32), "-2", "-2", "\xfe\xff\xff\xff"},
		{ofType(settings.Uint64), "18446744073709551615", "18446744073709551615", "\xff\xff\xff\xff\xff\xff\xff\xff"},
	} {
		value := read(t, c.setting, c.text)
		assert.Equal(t, settings.Value{Setting: c.setting, Text: c.want, Set: true, Used: true}, value)
		assert.Equal(t, []byte(c.raw), value.Raw(), c.text)
	}
}

func TestInvalidValuesGiveTheDefaultAndAProblem(t *testing.T) {
	for _, c := range []struct {
		setting       *settings.Setting
		text, problem string
	}{
		{settings.Strict, "2", "is not a switch"},
		{settings.Fallback, "ncl", "did you mean nccl?"},
		{ofType(settings.Int8), "128", "from -128 to 127"},
		{ofType(settings.Uint8), "-1", "from 0 to 255"},
		{ofType(settings.Uint32), "0x10", "from 0 to 4294967295"},
	} {
		value := read(t, c.setting, c.text)
		assert.Equal(t, c.setting.Default, value.Text)
		assert.False(t, value.Used)
		assert.Contains(t, value.Problem, c.problem)
	}
}

func TestEmptyVariableIsSetButNotUsed(t *testing.T) {
	want := settings.Value{Setting: settings.Fallback, Text: "ring-simple", Set: true}
	assert.Equal(t, want, read(t, settings.Fallback, ""))
}

// Read does not parse a default, so a misspelt one would go unnoticed.
func TestEveryDefaultIsCanonical(t *testing.T) {
	for _, s := range settings.All() {
		value := read(t, s, s.Default)
		assert.Empty(t, value.Problem)
		assert.Equal(t, s.Default, value.Text)
	}
}

func TestCachedSettingIsReadOnceUnlessExempted(t *testing.T) {
	for noCache, want := range map[string]bool{
		"":                                false,
		"NCCL_GOTUNER_STRICTER":           false,
		"NCCL_DEBUG, NCCL_GOTUNER_STRICT": true,
		"ALL":                             true,
	} {
		t.Setenv("NCCL_NO_CACHE", noCache)
		t.Setenv(settings.Strict.Key, "0")
		var registry settings.Registry
		registry.Read(settings.Strict)
		t.Setenv(settings.Strict.Key, "1")
		assert.Equal(t, want, registry.Read(settings.Strict).Bool(), noCache)
	}
}

func TestProblemsIncludePrivateSettings(t *testing.T) {
	harness.UnsetNCCLVariables(t)
	t.Setenv(settings.MaxWarnings.Key, "many")
	problems := new(settings.Registry).Problems()
	require.Len(t, problems, 1)
	assert.Contains(t, problems[0], settings.MaxWarnings.Key)
}

func TestPrivateSettingsAreListedOnlyOnRequest(t *testing.T) {
	t.Setenv("NCCL_PARAM_DUMP_ALL", "0")
	assert.Contains(t, settings.Listed(), settings.Strict)
	assert.NotContains(t, settings.Listed(), settings.Confirm)
	t.Setenv("NCCL_PARAM_DUMP_ALL", "1")
	assert.Equal(t, settings.All(), settings.Listed())
}

func TestMisspelt(t *testing.T) {
	for key, hint := range map[string]string{
		"NCCL_GOTUNER_STRIKT":      "did you mean NCCL_GOTUNER_STRICT?",
		"nccl_gotuner_strict":      "did you mean NCCL_GOTUNER_STRICT?",
		"GOTUNER_STRICT":           "did you mean NCCL_GOTUNER_STRICT?",
		"NCCL_GOTUNER_CONFIG_FILE": "did you mean NCCL_TUNER_CONFIG_FILE?",
		"NCCL_GOTUNER_COLOUR":      "gotuner settings lists them",
		"NCCL_GOTUNER_STRICT":      "",
		"GOTUNER_INSTALL_PREFIX":   "", // a user's own variable
	} {
		t.Run(key, func(t *testing.T) {
			harness.UnsetNCCLVariables(t)
			t.Setenv(key, "1")
			problems := settings.Misspelt()
			if hint == "" {
				assert.Empty(t, problems)
				return
			}
			require.Len(t, problems, 1)
			assert.Contains(t, problems[0], hint)
		})
	}
}
