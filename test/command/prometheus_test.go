package command_test

import (
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gotuner/test/harness"
)

func alertsPath() string { return filepath.Join(harness.Root(), "configs/alerts.yml") }

func TestAlertsFireWhenTheyShould(t *testing.T) {
	t.Parallel()
	cases, err := filepath.Abs("testdata/alerts_test.yml")
	require.NoError(t, err)
	newShell(t).expect(0, harness.Need(t, "promtool"), "test", "rules", cases)
}

// serve starts a server on a free port of the loopback, and returns its address.
func (s *shell) serve(program string, args ...string) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(s.t, err)
	require.NoError(s.t, listener.Close())
	address := listener.Addr().String()
	cmd := s.command(program, append(args, "--web.listen-address="+address)...)
	require.NoError(s.t, cmd.Start())
	s.t.Cleanup(func() {
		_ = cmd.Process.Kill() // the end of the test may have done that already
		_ = cmd.Wait()
	})
	return address
}

// query returns the value of an expression that has a single series.
func query(address, expression string) (float64, error) {
	response, err := http.Get("http://" + address + "/api/v1/query?query=" + url.QueryEscape(expression))
	if err != nil {
		return 0, err
	}
	defer response.Body.Close()
	var answer struct {
		Data struct{ Result []struct{ Value [2]any } }
	}
	if err := json.NewDecoder(response.Body).Decode(&answer); err != nil {
		return 0, err
	}
	if len(answer.Data.Result) != 1 {
		return 0, fmt.Errorf("%s has %d series", expression, len(answer.Data.Result))
	}
	return strconv.ParseFloat(fmt.Sprint(answer.Data.Result[0].Value[1]), 64)
}

func TestPrometheusScrapesAJobAndAlertsOnIt(t *testing.T) {
	harness.SkipIfShort(t, "waits for Prometheus")
	prometheus, exporter := harness.Need(t, "prometheus"), harness.Need(t, "prometheus-node-exporter")
	s := newRunShell(t, "NCCL_PROFILER_PLUGIN=libgotuner.so")
	s.write("tuned/nccl_tuner.conf", measuredUnder2273+gradientsRule+otherwiseNCCL)
	s.write("stale.conf", otherwiseNCCL)
	s.gotuner(0, "run", "stale.conf", "--stats", "stats", "--", "env", "-u", "NCCL_PROFILER_PLUGIN", s.job)
	s.gotuner(0, "run", "tuned", "--stats", "stats", "--", "env", "STANDIN_STEPS=400", s.job)
	counts := decode[struct{ Calls float64 }](t, s.gotuner(1, "stats", "stats", "--json"))
	const run = `a "run" \ of {mine}`
	s.write("textfiles/job.prom", s.gotuner(0, "stats", "stats", "--prometheus", "--run", run).out)
	s.expect(0, "sh", "-c", "promtool check metrics <textfiles/job.prom")

	node := s.serve(exporter,
		"--collector.disable-defaults", "--collector.textfile", "--collector.textfile.directory=textfiles")
	s.write("prometheus.yml", fmt.Sprintf(`
global: {scrape_interval: 1s, evaluation_interval: 1s}
rule_files: [%q]
scrape_configs: [{job_name: node, static_configs: [{targets: [%q]}]}]`, alertsPath(), node))
	server := s.serve(prometheus, "--config.file=prometheus.yml", "--storage.tsdb.path=data")

	const byRule, hits = `gotuner_calls_total{decided_by="rule",ranks="4"}`, `gotuner_rule_hits_total{line="2"}`
	for expression, want := range map[string]float64{
		fmt.Sprintf(`sum(gotuner_calls_total{run=%q})`, run):               counts.Calls,
		"sum(" + byRule + ") / sum(" + hits + ")":                          1,
		`sum(gotuner_communicators{nccl_release="NCCL 2.28.9"})`:           12,
		`round(gotuner_step_seconds, 0.02)`:                                0.1,
		`absent(ALERTS{alertname="GotunerRanksDisagree"}) and on() ALERTS`: 1, // a restart is no disagreement
		`ALERTS{alertname="GotunerReleaseChanged",alertstate="firing"}`:    1,
	} {
		assert.EventuallyWithT(t, func(c *assert.CollectT) {
			got, err := query(server, expression)
			assert.NoError(c, err)
			assert.InDelta(c, want, got, 1e-9, expression)
		}, time.Minute, pollEvery)
	}
}

func TestEveryQueryOfTheDashboardIsValidAndNamesOurMetrics(t *testing.T) {
	t.Parallel()
	text, err := os.ReadFile(filepath.Join(harness.Root(), "configs/grafana.json"))
	require.NoError(t, err)
	dashboard := decode[struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}](t, result{out: string(text)})
	source, err := os.ReadFile(filepath.Join(harness.Root(), "internal/metrics/metrics.go"))
	require.NoError(t, err)

	require.NotEmpty(t, dashboard.Panels)
	rules := "groups:\n- name: dashboard\n  rules:\n"
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			rules += fmt.Sprintf("  - {record: panel, expr: %q}\n", target.Expr)
			metricName := regexp.MustCompile(`gotuner_(\w+?)(?:_total)?\b`)
			for _, name := range metricName.FindAllStringSubmatch(target.Expr, -1) {
				assert.Contains(t, string(source), strconv.Quote(name[1]))
			}
		}
	}
	s := newShell(t)
	s.expect(0, harness.Need(t, "promtool"), "check", "rules", "--lint=none", s.write("rules.yml", rules))
}
