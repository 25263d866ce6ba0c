package probe

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gotuner/internal/job/record"
)

func TestOpenSaysWhyThereIsNoTuner(t *testing.T) {
	_, err := open("None")
	assert.ErrorContains(t, err, "turns tuners off")

	_, err = open("no-such-tuner")
	assert.ErrorContains(t, err, "; libnccl-tuner-no-such-tuner.so: ", "both of NCCL's names were tried")

	foreign, err := open("libm.so.6")
	require.NoError(t, err)
	assert.Nil(t, foreign.tuner)
	assert.FileExists(t, foreign.Path)
}

func TestFindingsOfAnInit(t *testing.T) {
	noFile := record.Warning{Topic: record.AboutNoRuleFile, Text: "no file"}
	other := record.Warning{Topic: "of a later release", Text: "two\nlines"}
	for name, c := range map[string]struct {
		init record.Init
		want Findings
	}{
		"clean": {
			record.Init{Fingerprint: "aaaa", Source: "rules", HasRuleFile: true},
			Findings{Fingerprint: "aaaa", Source: "rules", HasRuleFile: true},
		},
		"no file": {
			record.Init{Warnings: []record.Warning{noFile}},
			Findings{Problems: []string{"no file"}, OnlyLacksRuleFile: true},
		},
		"no file and another warning": {
			record.Init{Warnings: []record.Warning{other, noFile}},
			Findings{Problems: []string{"two lines", "no file"}},
		},
		"no file and a failure": {
			record.Init{Warnings: []record.Warning{noFile}, Failure: &record.Failure{Text: "stopped"}},
			Findings{Problems: []string{"no file", "stopped"}},
		},
	} {
		var got Findings
		got.addInit(&c.init)
		assert.Equal(t, c.want, got, name)
	}
}

func TestFloodOfWarningsIsCutButKeepsTheFailure(t *testing.T) {
	long := record.Warning{Text: strings.Repeat("x", 5000)}
	var f Findings
	f.addInit(&record.Init{
		Warnings: slices.Repeat([]record.Warning{long}, 1000),
		Failure:  &record.Failure{Text: "stopped"},
	})
	require.Len(t, f.Problems, maxWarningBytes/maxTextLength+1)
	assert.Equal(t, "stopped", f.Problems[len(f.Problems)-1])
}
