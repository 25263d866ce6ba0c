package library_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gotuner/config"
	"gotuner/test/harness"
)

const ringRule = "allreduce,0,max,ring,ll,-1,-1,-1\n"

func fingerprintOf(t *testing.T, rules string) string {
	file, err := config.Parse("", []byte(rules))
	require.NoError(t, err)
	return config.Fingerprint(file.Rules, config.FallbackRingSimple)
}

func TestCachedSettingIsReadOnceUnlessExempted(t *testing.T) {
	t.Parallel()
	for noCache, want := range map[string]string{
		"":                                  ringSimple,
		"NCCL_GOTUNER_STRICT":               ringSimple,
		"NCCL_DEBUG, NCCL_GOTUNER_FALLBACK": untouched,
		"ALL":                               untouched,
	} {
		h := tunerWith(t, treeRule, "NCCL_NO_CACHE="+noCache)
		h.Do("setenv NCCL_GOTUNER_FALLBACK nccl")
		mustInit(t, h, 1)
		assert.Equal(t, want, h.Ask(1, call(config.Reduce, 1)).String(), noCache)
		assert.Equal(t, ringSimple, h.Ask(0, call(config.Reduce, 1)).String())
	}
}

func TestConfigFileNameIsNotCached(t *testing.T) {
	t.Parallel()
	h := tunerWith(t, treeRule)
	h.Do("setenv NCCL_TUNER_CONFIG_FILE %s", harness.WriteFile(t, h.Dir, "other.conf", ringRule))
	mustInit(t, h, 1)
	assert.Equal(t, "ring/ll", allreduce(h, 1, 1))
}

func TestNoCacheRereadsTheFile(t *testing.T) {
	t.Parallel()
	h := tunerWith(t, treeRule, "NCCL_NO_CACHE=NCCL_TUNER_CONFIG_FILE")
	harness.WriteFile(t, h.Dir, ruleFile, ringRule)
	mustInit(t, h, 1)
	assert.Equal(t, "tree/ll", allreduce(h, 0, 1))
	assert.Equal(t, "ring/ll", allreduce(h, 1, 1))
}

func TestBadSettingsWarnAndGiveTheDefault(t *testing.T) {
	t.Parallel()
	for variable, want := range map[string]string{
		"NCCL_GOTUNER_FALLBACK=ncl":       "did you mean nccl? (using the default, ring-simple)",
		"NCCL_GOTUNER_STRICT=2":           "is not a switch",
		"NCCL_GOTUNER_MAX_WARNINGS=65536": "from 0 to 65535",
		"NCCL_GOTUNER_FALBACK=nccl":       "did you mean NCCL_GOTUNER_FALLBACK?",
		"GOTUNER_STRICT=1":                "did you mean NCCL_GOTUNER_STRICT?",
		"NCCL_GOTUNER_CONFIG_FILE=x":      "did you mean NCCL_TUNER_CONFIG_FILE?",
		"NCCL_GOTUNER_COLOUR=red":         "is not a setting",
		"NCCL_GOTUNER_FINGERPRINT=":       "set but empty",
	} {
		h := tunerWith(t, treeRule, variable)
		mustInit(t, h, 1)
		require.Len(t, h.Warnings, 1, variable)
		assert.Contains(t, h.Warnings[0], want)
		assert.Equal(t, ringSimple, h.Ask(0, call(config.Reduce, 1)).String())
	}
}

func TestInlineRulesTakePrecedence(t *testing.T) {
	t.Parallel()
	h := tunerWith(t, treeRule, "NCCL_TUNER_CONFIG_FILE=missing",
		"NCCL_GOTUNER_RULES=allreduce,0,1K,ring,ll,2,*,* # small; nonsense; allreduce,0,max,ring,ll128,*,*,*;")
	assert.Equal(t, "ring/ll (2 ch)", allreduce(h, 0, 1024))
	assert.Equal(t, "ring/ll128", allreduce(h, 0, 1025))
	require.Len(t, h.Warnings, 1)
	assert.Contains(t, h.Warnings[0], "NCCL_GOTUNER_RULES:2: ")
}

func TestPinnedFingerprint(t *testing.T) {
	t.Parallel()
	pinned := fingerprintOf(t, treeRule)
	pin := "NCCL_GOTUNER_FINGERPRINT=" + pinned
	assert.Contains(t, tunerWith(t, treeRule, strings.ToUpper(pin)).Infos[0], pinned)

	h := hostWith(t, ringRule, pin)
	assert.Equal(t, harness.InvalidUsage, h.Init(0, 1, 8))
	host, _ := os.Hostname()
	for _, named := range []string{host, ruleFile, pinned, fingerprintOf(t, ringRule)} {
		assert.Contains(t, h.Warnings[0], named)
	}
	assert.Equal(t, harness.InvalidUsage, hostWith(t, treeRule, pin, "NCCL_GOTUNER_FALLBACK=nccl").Init(0, 1, 8))
	assert.Equal(t, harness.InvalidUsage, hostWith(t, treeRule, pin, "NCCL_TUNER_CONFIG_FILE=").Init(0, 1, 8))
}

func TestMalformedFingerprintFailsInit(t *testing.T) {
	t.Parallel()
	right := fingerprintOf(t, treeRule)
	for _, value := range []string{right[1:], right + "0", "0x" + right[2:], right[:7] + "g" + right[8:], " "} {
		h := hostWith(t, treeRule, "NCCL_GOTUNER_FINGERPRINT="+value)
		assert.Equal(t, harness.InvalidUsage, h.Init(0, 1, 8))
		assert.Contains(t, h.Warnings[0], "malformed")
	}
}

func TestParamIntegersOfEveryWidth(t *testing.T) {
	t.Parallel()
	limits := map[string][4]string{ // too small, smallest, largest, too large
		"I8":  {"-129", "-128", "127", "128"},
		"I16": {"-32769", "-32768", "32767", "32768"},
		"I32": {"-2147483649", "-2147483648", "2147483647", "2147483648"},
		"I64": {"-9223372036854775809", "-9223372036854775808", "9223372036854775807", "9223372036854775808"},
		"U8":  {"-1", "0", "255", "256"},
		"U16": {"-1", "0", "65535", "65536"},
		"U32": {"-1", "0", "4294967295", "4294967296"},
		"U64": {"-1", "0", "18446744073709551615", "18446744073709551616"},
	}
	for width, l := range limits {
		for text, want := range map[string]string{l[0]: "7", l[1]: l[1], l[2]: l[2], l[3]: "7", "12x": "7"} {
			t.Run(width+"="+text, func(t *testing.T) {
				key := "NCCL_GOTUNER_TEST_" + width
				h := unopenedHostWith(t, harness.TestBuild(t), treeRule, key+"="+text).Open(0)
				require.Equal(t, "0 1", h.Line("bind %s", key))
				for getter := range limits {
					if getter == width {
						assert.Equal(t, "0 "+want+" 4 4", h.Line("get-integer %s", getter))
					} else {
						assert.Equal(t, "4 0 4 4", h.Line("get-integer %s", getter), getter)
					}
				}
				assert.Equal(t, "4 untouched", h.Line("get-string"))
				mustInit(t, h, 0)
				assert.Equal(t, text != want, len(h.Warnings) == 1, h.Warnings)
			})
		}
	}
}

func TestParamRules(t *testing.T) {
	t.Parallel()
	const (
		fallback    = "NCCL_GOTUNER_FALLBACK"
		strict      = "NCCL_GOTUNER_STRICT"
		maxWarnings = "NCCL_GOTUNER_MAX_WARNINGS"
		configFile  = "NCCL_TUNER_CONFIG_FILE"
	)
	for name, exchange := range map[string][]string{ // commands, each followed by its answer
		"string": {"bind " + fallback, "0 1", "get-string", "0 nccl", "get-integer U8", "4 0 4 4"},
		"switch is no integer": {
			"bind " + strict, "0 1", "get-integer U8", "4 0 4 4", "get-integer I8", "4 0 4 4", "get-raw 8", "0 1 01",
		},
		"unknown key in Bind": {"bind " + fallback, "0 1", "bind NCCL_NOTHING", "4 0", "get-string", "0 nccl"},
		"unknown key as text": {"get-parameter NCCL_NOTHING", "4 0 NULL"},
		"values as text":      {"get-parameter " + strict, "0 4 TRUE", "get-parameter " + maxWarnings, "0 2 20"},
		"raw string":          {"bind " + fallback, "0 1", "get-raw 5", "0 5 6e63636c00"},
		"raw integer":         {"bind " + maxWarnings, "0 1", "get-raw 2", "0 2 1400", "get-integer U16", "0 20 4 4"},
		"small buffer":        {"bind " + fallback, "0 1", "get-raw 4", "4 0 ", "get-raw 0", "4 0 "},
		"NULL arguments": {
			"bind " + fallback, "0 1",
			"null-params " + fallback, strings.TrimSpace(strings.Repeat("4\n", 14)),
		},
		"strings are per thread": {"two-threads " + fallback + " " + strict, "0 4 TRUE\nnccl"},
		"cached": {
			"get-parameter " + fallback, "0 4 nccl",
			"setenv " + fallback + " ring-simple", "",
			"get-parameter " + fallback, "0 4 nccl",
		},
		"not cached": {
			"get-parameter " + configFile, "0 10 rules.conf",
			"setenv " + configFile + " x", "",
			"get-parameter " + configFile, "0 1 x",
		},
	} {
		t.Run(name, func(t *testing.T) {
			h := hostWith(t, treeRule, fallback+"=NCCL", strict+"=yes")
			for ; len(exchange) > 0; exchange = exchange[2:] {
				assert.Equal(t, exchange[1], h.Line("%s", exchange[0]), exchange[0])
			}
		})
	}
}

func TestPrivateKeysAreListedOnlyOnRequest(t *testing.T) {
	t.Parallel()
	for _, dumpAll := range []int{0, 1} {
		h := hostWith(t, treeRule, fmt.Sprint("NCCL_PARAM_DUMP_ALL=", dumpAll))
		for _, listing := range []string{h.Line("keys"), h.Line("dump")} {
			assert.Contains(t, listing, "NCCL_GOTUNER_FALLBACK")
			assert.Equal(t, dumpAll, strings.Count(listing, "NCCL_GOTUNER_MAX_WARNINGS"))
		}
		assert.Contains(t, h.Line("dump"), "NCCL_TUNER_CONFIG_FILE=rules.conf")
	}
}
