package selftest

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"time"

	"gotuner/internal/job/tunerlib"
	"gotuner/internal/job/version"
	"gotuner/internal/measure/launch"
	"gotuner/internal/preflight/probe"
)

// unknownRank is the rank of a worker whose launcher names none.
const unknownRank = -1

// A Report is what one worker says: first who it is, and then that again with its findings.
type Report struct {
	Worker  string `json:"worker"` // random
	Rank    int    `json:"rank"`
	Size    int    `json:"size"` // 0 if the launcher does not say
	Host    string `json:"host"`
	Command string `json:"command"` // the worker's version

	Findings *probe.Findings `json:"findings,omitempty"`
	Crash    string          `json:"crash,omitempty"`
}

// Launchers nest, as torchrun does in srun, so the innermost kinds come first.
var rankVariables = []struct{ marker, rank, size string }{
	{"TORCHELASTIC_RUN_ID", "RANK", "WORLD_SIZE"},
	{"", "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},
	{"PMI_SIZE", "PMI_RANK", "PMI_SIZE"},
	{"", "FLUX_TASK_RANK", "FLUX_JOB_SIZE"},
	{"SLURM_STEP_NUM_TASKS", "SLURM_PROCID", "SLURM_STEP_NUM_TASKS"},
	{"", "RANK", "WORLD_SIZE"},
	{"", "PALS_RANKID", ""},
	{"", "SLURM_PROCID", "SLURM_NTASKS"},
	{"", "PMIX_RANK", ""},
	{"", "PMI_RANK", ""},
}

func identify() (rank, size int) {
	for _, v := range rankVariables {
		rank, err := strconv.Atoi(os.Getenv(v.rank))
		if err == nil && rank >= 0 && (v.marker == "" || os.Getenv(v.marker) != "") {
			size, _ = strconv.Atoi(os.Getenv(v.size)) // 0 stands for unknown
			return rank, size
		}
	}
	return unknownRank, 0
}

// Work reports on this rank. probeCommand, given the job's size as a last argument, must print probe.Findings as JSON.
// A crash of the probe goes into the report, because a launcher ends all ranks when one fails.
func Work(ctx context.Context, out io.Writer, probeCommand []string, alone bool, timeout time.Duration) error {
	report := Report{Worker: rand.Text()[:12], Size: 1, Command: version.String()}
	report.Host, _ = os.Hostname() // the rank still identifies it
	if !alone {
		report.Rank, report.Size = identify()
	}
	if err := report.send(out, "a"); err != nil {
		return err
	}
	var stdout, stderr bytes.Buffer
	err := launch.Run(ctx, append(probeCommand, strconv.Itoa(max(report.Size, 1))), timeout, &stdout, &stderr)
	if err == nil {
		// A foreign library may print too, so only the last line counts.
		lines := strings.Split(strings.TrimSpace(stdout.String()), "\n")
		err = json.Unmarshal([]byte(lines[len(lines)-1]), &report.Findings)
	}
	if err != nil {
		cause, _, _ := strings.Cut(strings.TrimSpace(stderr.String()), "\n")
		report.Findings, report.Crash = nil, strings.TrimSuffix(fmt.Sprintf("%v: %.200s", err, cause), ": ")
		// A limit may be what the probe died of.
		report.Crash = strings.Join(append([]string{report.Crash}, probe.CheckLimits()...), "; ")
	}
	if bundled := launch.BundledLibrary(); bundled != "" && report.Findings != nil && report.Findings.NotNamed {
		report.Findings.LoadError += fmt.Sprintf("; try %s=%s", tunerlib.Key, bundled)
	}
	return report.send(out, "b")
}

func (r Report) send(out io.Writer, part string) error {
	message, err := json.Marshal(r)
	if err != nil {
		return err
	}
	return writeMessage(out, r.Worker+part, message)
}
