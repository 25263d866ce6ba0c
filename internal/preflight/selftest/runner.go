// Package selftest starts a worker on every rank through the user's launcher, and judges whether the ranks
// would agree, with each other and with the shell that submits the job.
package selftest

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// A Status is how a check ended.
type Status string

// The statuses.
const (
	Passed  Status = "OK"
	Skipped Status = "SKIPPED"
	Failed  Status = "FAILED"
)

// A Suite gives its checks their set-up and tear-down. Either may be nil.
type Suite struct {
	Name     string
	SetUp    func(*T) // if it skips or fails, the check does not run
	TearDown func(*T) // runs whatever happened before
}

// A Check is one question about the job.
type Check struct {
	Suite *Suite
	Name  string
	Perf  bool
	Run   func(*T)

	covers *stage // if not nil, the check fails for every rank that stops at this stage
}

// FullName returns Suite.Name.
func (c Check) FullName() string { return c.Suite.Name + "." + c.Name }

// A Result is one check's verdict.
type Result struct {
	Name     string    `json:"name"`
	Status   Status    `json:"status"`
	Messages []string  `json:"messages,omitempty"`
	Groups   []Group   `json:"groups,omitempty"` // the ranks at fault
	Perf     []PerfRow `json:"perf,omitempty"`
}

// A PerfRow is one measurement.
type PerfRow struct {
	Label string  `json:"label"`
	Value float64 `json:"value"`
	Unit  string  `json:"unit"`
}

// T is a running check's view of the job.
type T struct {
	Job    *Job
	Ranks  []*Report // those that the check is about; set-up narrows them
	result Result

	failedAt map[*stage]string // the check that has failed for the ranks that stop at a stage
}

// Failf fails the check and lets it go on.
func (t *T) Failf(format string, args ...any) {
	t.result.Status = Failed
	t.Logf(format, args...)
}

// Skipf marks the check as skipped, unless it has failed.
func (t *T) Skipf(format string, args ...any) {
	if t.result.Status != Failed {
		t.result.Status = Skipped
	}
	t.Logf(format, args...)
}

// Logf adds a line to the check's report.
func (t *T) Logf(format string, args ...any) {
	t.result.Messages = append(t.result.Messages, fmt.Sprintf(format, args...))
}

// step turns a panic into a failure, so that tear-down and the other checks still run.
func (t *T) step(f func(*T)) {
	defer func() {
		if cause := recover(); cause != nil {
			t.Failf("the check itself broke: %v", cause)
		}
	}()
	if f != nil {
		f(t)
	}
}

// Judge runs the checks on a job.
func Judge(job *Job, checks []Check) []Result {
	var results []Result
	failedAt := map[*stage]string{}
	for _, check := range checks {
		t := &T{Job: job, Ranks: job.Reports, failedAt: failedAt}
		t.result = Result{Name: check.FullName(), Status: Passed}
		t.step(check.Suite.SetUp)
		if t.result.Status == Passed {
			t.step(check.Run)
		}
		if t.result.Status == Failed && check.covers != nil && failedAt[check.covers] == "" {
			failedAt[check.covers] = check.FullName()
		}
		t.step(check.Suite.TearDown)
		results = append(results, t.result)
	}
	return results
}

// A Selection picks checks.
type Selection struct {
	Filter                string // A,B keeps the names that contain either; -A,B drops them
	ExcludePerf, OnlyPerf bool
}

func (s Selection) picks(check Check) bool {
	if check.Perf && s.ExcludePerf {
		return false
	}
	if !check.Perf && s.OnlyPerf {
		return false
	}
	list, excludes := strings.CutPrefix(s.Filter, "-")
	texts := strings.FieldsFunc(list, func(r rune) bool { return r == ',' })
	if len(texts) == 0 {
		return true
	}
	listed := slices.ContainsFunc(texts, func(text string) bool {
		return strings.Contains(check.FullName(), strings.TrimPrefix(text, "-")) // -A,-B means the same as -A,B
	})
	if excludes {
		return !listed
	}
	return listed
}

// Select returns the registered checks that the selection picks; none is an error.
func Select(s Selection) ([]Check, error) {
	var selected []Check
	var names []string
	for _, check := range checks {
		if s.picks(check) {
			selected = append(selected, check)
		}
		names = append(names, check.FullName())
	}
	if selected == nil {
		return nil, errors.New("no check is selected; the checks are " + strings.Join(names, ", "))
	}
	return selected, nil
}
