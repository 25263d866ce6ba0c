package harness

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"os/exec"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"gotuner/config"
	"gotuner/match"
)

// hangLimit only turns a hang into a failure.
const hangLimit = 3 * time.Minute

// NCCL's results and log levels.
const (
	Success         = 0
	InternalError   = 3
	InvalidArgument = 4
	InvalidUsage    = 5

	levelWarn = 2
	levelInfo = 3
)

// untouchedChannels is what the host puts in *nChannels before each call.
const untouchedChannels = -7

// A Host is a fresh process that stands in for NCCL.
type Host struct {
	Dir             string   // its working directory
	Warnings, Infos []string // what NCCL would show of the log, without our prefix
	LevelShift      int      // how far the log levels that it expects lie above NCCL's

	t         testing.TB
	cmd       *exec.Cmd
	in        io.WriteCloser
	out       *bufio.Scanner
	stderr    bytes.Buffer
	protocols int
	ended     bool
}

// StartHost starts a host that has not yet opened the library. It must exit cleanly unless the test calls Wait.
func StartHost(t testing.TB, library string, env ...string) *Host {
	t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), hangLimit)
	argv := append(strings.Fields(*checker+" "+*emulator), Built(t, "gotuner-testhost"), library)
	h := &Host{t: t, Dir: t.TempDir(), cmd: exec.CommandContext(ctx, argv[0], argv[1:]...)}
	h.cmd.Dir = h.Dir
	h.cmd.Env = Env(env...)
	h.cmd.Stderr = &h.stderr
	var err error
	h.in, err = h.cmd.StdinPipe()
	require.NoError(t, err)
	out, err := h.cmd.StdoutPipe()
	require.NoError(t, err)
	h.out = bufio.NewScanner(out)
	require.NoError(t, h.cmd.Start())
	t.Cleanup(func() {
		defer cancel()
		h.End()
	})
	h.Offer(OfferAll())
	return h
}

// Open loads the library and picks an ABI version, 0 being the newest.
func (h *Host) Open(abi int) *Host {
	h.t.Helper()
	require.Equal(h.t, "gotuner", h.Line("open %d", abi))
	return h
}

// Fake returns the path of a library built from test/host/fakes. None is installed with the library's tests.
func Fake(t testing.TB, name string) string {
	t.Helper()
	if *library != "" {
		t.Skip("needs the fake libraries of a checkout")
	}
	return Built(t, "fakes/"+name)
}

// FakeTuner returns the path of a vendor's tuner. abis has a digit for each version that it exports.
func FakeTuner(t testing.TB, abis int) string {
	t.Helper()
	return Fake(t, fmt.Sprintf("libnccl-tuner-v%d.so", abis))
}

// PID returns the host's process ID.
func (h *Host) PID() int { return h.cmd.Process.Pid }

// Send gives a command without waiting for its answer.
func (h *Host) Send(format string, args ...any) {
	h.t.Helper()
	_, err := fmt.Fprintf(h.in, format+"\n", args...)
	require.NoError(h.t, err)
}

// Do gives a command and returns its answer's lines.
func (h *Host) Do(format string, args ...any) []string {
	h.t.Helper()
	h.Send(format, args...)
	var lines []string
	for h.out.Scan() {
		line := h.out.Text()
		switch {
		case line == ".":
			return lines
		case strings.HasPrefix(line, "log "):
			h.record(line)
		default:
			lines = append(lines, line)
		}
	}
	stderr, err := h.Wait()
	require.FailNow(h.t, "the host died", "during %q: %v\n%s", fmt.Sprintf(format, args...), err, stderr)
	return nil
}

func (h *Host) record(line string) {
	h.t.Log(line)
	fields := strings.SplitN(line, " ", 4)
	text, ours := strings.CutPrefix(fields[3], "TUNER/gotuner: ")
	require.True(h.t, ours, "a message lacks the prefix: %s", line)
	if fields[1] == strconv.Itoa(levelWarn+h.LevelShift) {
		require.Equal(h.t, "ffffffffffffffff", fields[2], "NCCL shows a warning only if its flags match")
		h.Warnings = append(h.Warnings, text)
	} else {
		require.Equal(h.t, strconv.Itoa(levelInfo+h.LevelShift), fields[1])
		h.Infos = append(h.Infos, text)
	}
}

// Line gives a command and returns its answer as one string.
func (h *Host) Line(format string, args ...any) string {
	h.t.Helper()
	return strings.Join(h.Do(format, args...), "\n")
}

// Number gives a command that answers with a number.
func (h *Host) Number(format string, args ...any) int {
	h.t.Helper()
	number, err := strconv.Atoi(h.Line(format, args...))
	require.NoError(h.t, err)
	return number
}

// Init makes a communicator in a slot, and returns NCCL's result.
func (h *Host) Init(slot, nodes, ranks int) int {
	h.t.Helper()
	return h.Number("init %d %d %d", slot, nodes, ranks)
}

// OfferAll returns a cost table in which every cell is offered, each dearer than the one before.
func OfferAll() match.Costs {
	costs := make(match.Costs, config.NumAlgorithms)
	for algorithm := range costs {
		for protocol := range config.NumProtocols {
			costs[algorithm] = append(costs[algorithm], float32(10+algorithm*config.NumProtocols+protocol))
		}
	}
	return costs
}

// Offer sets the cost table for later calls.
func (h *Host) Offer(costs match.Costs) {
	h.t.Helper()
	h.protocols = 0
	if len(costs) > 0 {
		h.protocols = len(costs[0])
	}
	flat := strings.NewReplacer("[", "", "]", "").Replace(fmt.Sprint(costs))
	h.Do("offer %d %d %s", len(costs), h.protocols, flat)
}

// Ask makes a call, and returns the one cell that became 0, if any, with the channels that were set, if any.
func (h *Host) Ask(slot int, call match.Call) config.Choice {
	h.t.Helper()
	regBuff := 0
	if call.RegBuff {
		regBuff = 1
	}
	return h.ParseAnswer(h.Line("ask %d %d %d %d %d", slot, call.Collective, call.Bytes, call.PipeOps, regBuff))
}

// ParseAnswer reads the host's line about one call.
func (h *Host) ParseAnswer(line string) config.Choice {
	h.t.Helper()
	fields := strings.Fields(line)
	require.Equal(h.t, "0", fields[0], "getCollInfo must never fail")
	require.LessOrEqual(h.t, len(fields), 3, "more than one cell changed: %s", line)
	choice := config.Choice{Cell: config.LeaveToNCCL()}
	if channels, _ := strconv.Atoi(fields[1]); channels != untouchedChannels {
		require.True(h.t, 1 <= channels && channels <= config.MaxChannels, "unsafe channels: %s", line)
		choice.Channels = uint8(channels)
	}
	if len(fields) == 3 {
		cell, err := strconv.Atoi(strings.TrimSuffix(fields[2], "=0"))
		require.NoError(h.t, err, "a cell became something other than 0")
		choice.Cell = config.Cell{
			Algorithm: config.Algorithm(cell / h.protocols),
			Protocol:  config.Protocol(cell % h.protocols),
		}
	}
	return choice
}

// End has the host exit, unless it has, and requires that to go well.
func (h *Host) End() {
	h.t.Helper()
	if !h.ended {
		stderr, err := h.Wait()
		require.NoError(h.t, err, stderr)
	}
}

// Wait ends the host's input, and returns its stderr and how it exited.
func (h *Host) Wait() (stderr string, err error) {
	h.ended = true
	h.in.Close()
	err = h.cmd.Wait()
	return h.stderr.String(), err
}
