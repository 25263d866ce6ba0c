package selftest

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"gotuner/internal/job/tunerlib"
	"gotuner/internal/job/version"
	"gotuner/internal/launch"
	"gotuner/internal/preflight/probe"
)

const (
	// workerIDLength characters of base 32 are 60 random bits, so even a million workers hardly ever share an ID.
	workerIDLength = 12
	// maxCauseLength keeps a crash's cause to a few lines of the report.
	maxCauseLength = 200
	// gpuTimeoutShare leaves a worker the time to report even if both nvidia-smi and the probe hang.
	gpuTimeoutShare = 6
)

// A Report is what one worker says: first who it is, and then that again with its findings.
type Report struct {
	Worker  string `json:"worker"` // random
	Rank    int    `json:"rank"`
	Size    int    `json:"size"` // 0 if the launcher does not say
	Host    string `json:"host"`
	Command string `json:"command"` // the worker's version

	// Rank and Size are the worker's best guess among these. Only all reports together show which is right.
	Positions Positions `json:"positions,omitempty"`

	GPUs     []string        `json:"gpus,omitempty"` // the different models on its host
	Findings *probe.Findings `json:"findings,omitempty"`
	Crash    string          `json:"crash,omitempty"`
}

// Work reports on this rank. probeCommand, given the job's size as a last argument, must print probe.Findings as JSON.
// A crash of the probe goes into the report, because a launcher ends all ranks when one fails.
func Work(ctx context.Context, out io.Writer, probeCommand []string, alone bool, timeout time.Duration) error {
	report := Report{Worker: rand.Text()[:workerIDLength], Size: 1, Command: version.String()}
	report.Host, _ = os.Hostname() // the rank still identifies it
	if !alone {
		report.Rank, report.Size = unknownRank, 0
		report.Positions = readPositions()
		own := []*Report{&report}
		innermostNumbering(own, nil).number(own)
	}
	if err := report.send(out, "a"); err != nil {
		return err
	}
	report.GPUs = listGPUs(ctx, timeout/gpuTimeoutShare)
	argv := append(slices.Clone(probeCommand), strconv.Itoa(max(report.Size, 1)))
	findings, err := runProbe(ctx, argv, timeout)
	if err != nil {
		// A limit may be what the probe died of.
		causes := append([]string{err.Error()}, probe.CheckLimits()...)
		report.Crash = strings.Join(causes, "; ")
	} else {
		suggestLibrary(findings)
		report.Findings = findings
	}
	return report.send(out, "b")
}

// runProbe runs the probe in a process of its own. An error includes the first line of its stderr.
func runProbe(ctx context.Context, argv []string, timeout time.Duration) (*probe.Findings, error) {
	var stdout, stderr bytes.Buffer
	var findings probe.Findings
	err := launch.Run(ctx, argv, timeout, &stdout, &stderr)
	if err == nil {
		// A foreign library may print too, so only the last line counts.
		lines := strings.Split(strings.TrimSpace(stdout.String()), "\n")
		err = json.Unmarshal([]byte(lines[len(lines)-1]), &findings)
	}
	if err == nil {
		return &findings, nil
	}
	cause, _, _ := strings.Cut(strings.TrimSpace(stderr.String()), "\n")
	if cause == "" {
		return nil, err
	}
	return nil, fmt.Errorf("%w: %.*s", err, maxCauseLength, cause)
}

// suggestLibrary names the library that came with this command, if no variable names any.
func suggestLibrary(findings *probe.Findings) {
	bundled := launch.BundledLibrary()
	if findings.NotNamed && bundled != "" {
		findings.LoadError += fmt.Sprintf("; try %s=%s with %s in %s",
			tunerlib.Key, tunerlib.OurName, filepath.Dir(bundled), tunerlib.LibraryPathKey)
	}
}

// send writes the report. part tells a worker's two messages apart.
func (r Report) send(out io.Writer, part string) error {
	message, err := json.Marshal(r)
	if err != nil {
		return err
	}
	return writeMessage(out, r.Worker+part, message)
}
