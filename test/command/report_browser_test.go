package command_test

import (
	"encoding/json"
	"fmt"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gotuner/test/harness"
)

// measuringPage shows a report at some width, and then writes down its layout.
const measuringPage = `<iframe src="tuned/report.html" width="%d" height="800"></iframe>
<script>
onload = () => {
  const report = frames[0].document, page = report.documentElement;
  const colours = side => [...report.querySelectorAll(".legend ." + side)]
    .map(entry => getComputedStyle(entry, "::before").color);
  document.body.textContent = "layout " + JSON.stringify({
    overflow: page.scrollWidth - page.clientWidth,
    chartWidths: [...report.querySelectorAll("figure svg")].map(chart => chart.getBoundingClientRect().width),
    verdictTop: report.querySelector(".verdict").getBoundingClientRect().top,
    baseline: colours("baseline"),
    rules: colours("proposed"),
  });
};
</script>`

type layout struct {
	Overflow, VerdictTop float64
	ChartWidths          []float64
	Baseline, Rules      []string
}

func (s tuneShell) layoutOfReport(width int) (got layout) {
	page := s.write("measure.html", fmt.Sprintf(measuringPage, width))
	dom := s.expect(0, harness.Need(s.t, "chromium"), "--headless", "--no-sandbox", "--disable-gpu",
		"--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND", "--allow-file-access-from-files",
		"--user-data-dir="+s.dir+"/browser", "--dump-dom", "file://"+page).out
	found := regexp.MustCompile(`layout (\{.*\})`).FindStringSubmatch(dom)
	require.NotNil(s.t, found, dom)
	require.NoError(s.t, json.Unmarshal([]byte(found[1]), &got))
	return got
}

func (s tuneShell) assertReportRenders() {
	for device, width := range map[string]int{"phone": 375, "laptop": 1280} {
		got := s.layoutOfReport(width)
		assert.Zero(s.t, got.Overflow, "the page scrolls sideways on a %s", device)
		assert.Less(s.t, got.VerdictTop, 200.0, device)
		require.GreaterOrEqual(s.t, len(got.ChartWidths), 2, device)
		for _, chartWidth := range got.ChartWidths {
			assert.Greater(s.t, chartWidth, 280.0, device)
		}
		require.NotEmpty(s.t, got.Rules)
		require.NotEmpty(s.t, got.Baseline)
		assert.NotContains(s.t, got.Baseline, got.Rules[0], "the sides differ in colour")
	}
}

func TestReportOfATuningRendersOnAPhoneAndALaptop(t *testing.T) {
	harness.SkipIfShort(t, "starts a browser")
	t.Parallel()
	s := newTuneShell(t)
	s.tune("rules", "--min-gain", "3%")
	s.assertReportRenders()
}

func TestReportOfWholeLaunchesRendersOnAPhoneAndALaptop(t *testing.T) {
	harness.SkipIfShort(t, "starts a browser")
	s := newGraphShell(t)
	s.job = s.writeScript("job", s.job+" && echo p99: 80.00")
	s.tuneByThroughput("rules", "--guard", `p99: (\S+)`)
	s.assertReportRenders()
}
