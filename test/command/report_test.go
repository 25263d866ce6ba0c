package command_test

import (
	"encoding/json"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gotuner/test/harness"
)

func TestReportIsSelfContainedAndKeepsTextAsText(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	s.write("default<b>.log", benchmarkLog("<script>alert(1)</script>", 100))
	s.write("tree.log", benchmarkLog("<script>alert(1)</script>", 50))
	s.gotuner(0, "optimize", ".", "-o", "out", "--report", "page")
	page := s.read("page")
	assert.Contains(t, page, "&lt;script&gt;")
	assert.NotRegexp(t, `<script|<b>|src=|<link`, page)
	assert.Regexp(t, `(?s)<svg.*Bus bandwidth.*Speed-up.*allreduce,736,736M`, page)
}

func TestReportNamesItsCommandVersionAndFingerprint(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	s.write("my logs/default.log", benchmarkLog("GPU", 100))
	s.write("my logs/tree.log", benchmarkLog("GPU", 50))
	r := s.gotuner(0, "optimize", "my logs", "-o", "out", "--report", "page")
	page := s.read("page")
	assert.Contains(t, page, "gotuner optimize &#39;my logs&#39; -o out --report page")
	assert.Regexp(t, `\d{4}-\d\d-\d\d \d\d:\d\d \S+, by gotuner \d`, page)

	fingerprint := regexp.MustCompile(`[0-9a-f]{16}`).FindString(s.gotuner(0, "fingerprint", "out").out)
	require.NotEmpty(t, fingerprint)
	assert.Contains(t, page, fingerprint)
	assert.Contains(t, r.out, fingerprint)
}

func TestTheVerdictComesLastInTheTerminal(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	s.write("logs/default.log", benchmarkLog("GPU", 100))
	s.write("logs/tree.log", benchmarkLog("GPU", 50))
	both := s.expect(0, "sh", "-c", `"$0" optimize logs -o out 2>&1`, harness.Built(t, "gotuner")).out
	assert.Regexp(t, `\nWrote out\.\nwarning: .*\n\nFound 1 rule: .*\nEverything else .*\n$`, both)

	asJSON := s.gotuner(0, "optimize", "logs", "--json")
	assert.True(t, json.Valid([]byte(asJSON.out)))
	assert.Contains(t, asJSON.errOut, "warning:")
}

func TestReportOfTheH200SweepLeadsWithItsRule(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	r := s.gotuner(0, "optimize", harness.Shared(t, "h200-sweep"), "--report", "page")
	for _, text := range []string{r.out, s.read("page")} {
		assert.Regexp(t, `Found 1 rule: ring/simple is 1\d\.\d% faster than the default from 8 MiB to 16 MiB`, text)
		assert.Less(t, strings.Index(text, "allreduce, 1 node, 4 ranks, NVIDIA"), strings.Index(text, "ranks, NVIDIA"))
	}
}

func TestReportsOfDoubtfulLogsAreInconclusive(t *testing.T) {
	t.Parallel()
	for folder, reason := range map[string]string{"too-noisy": "noise is too large", "slow-node": "other hosts"} {
		s := newShell(t)
		r := s.gotuner(0, "optimize", harness.Shared(t, "hard-logs/"+folder), "-o", "out", "--report", "page")
		for _, text := range []string{r.out, s.read("out"), s.read("page")} {
			assert.Regexp(t, `(?s)Inconclusive: .*`+reason+`.*Next step: `, text)
			assert.NotContains(t, text, "already best")
		}
	}
}
