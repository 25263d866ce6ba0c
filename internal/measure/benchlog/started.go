package benchlog

import (
	"regexp"
	"strings"
	"time"
)

// isoTime matches the dates of nccl-tests -S and of most tools that stamp lines. A zone is left out, so a run's start
// is what its host's clock showed.
var (
	isoTime      = regexp.MustCompile(`\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d`)
	openMPIStamp = regexp.MustCompile(openMPITime)
)

// noteStart takes the first date on a line of the run for its start.
func (run *loggedRun) noteStart(line string) {
	const colonsInATime = 2
	if !run.started.IsZero() || strings.Count(line, ":") < colonsInATime {
		return
	}
	// A date that does not parse leaves the start unknown.
	if stamp := isoTime.FindString(line); stamp != "" {
		run.started, _ = time.Parse(time.DateTime, strings.Replace(stamp, "T", " ", 1))
	} else {
		run.started, _ = time.Parse(time.ANSIC, openMPIStamp.FindString(line))
	}
}
