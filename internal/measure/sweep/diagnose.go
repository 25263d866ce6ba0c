package sweep

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"slices"

	"gotuner/internal/launch"
	"gotuner/internal/measure/sweeplog"
	"gotuner/internal/text/safetext"
)

var (
	// nccl-tests exits 0 after an unknown option, and goes on with its default after an unknown type or reduction.
	refusedArgument = regexp.MustCompile(`(invalid|unrecognized) option[^\n]*|option requires an argument[^\n]*|` +
		`invalid (type|op) \S+, defaulting|USAGE: `)
	tableHeader = regexp.MustCompile(`#\s+size\s+count\s`)
	// sendsStderrAway matches srun's option for that.
	sendsStderrAway = regexp.MustCompile(`^(-e|--err)`)
)

const keepOutput = "remove the launcher's options that send it to a file, such as srun's --output and --error"

// diagnose returns why a launch is of no use, or nil. A launch that ended well may still have measured something else.
func (p *Plan) diagnose(runErr error, output []byte) *sweeplog.Failure {
	log := sweeplog.New(sweeplog.Header{})
	for line := range bytes.Lines(output) {
		log.ReadLine(string(line))
	}
	kind, message := p.findFault(runErr, output, log)
	if kind == "" {
		return nil
	}
	return &sweeplog.Failure{Kind: kind, Message: message}
}

func (p *Plan) findFault(runErr error, output []byte, log *sweeplog.Log) (sweeplog.FailureKind, string) {
	refusal := refusedArgument.Find(output)
	hasTable := tableHeader.Match(output)
	losesStderr := launch.Recognize(p.Launcher).Kind == launch.Srun &&
		slices.ContainsFunc(p.Launcher, sendsStderrAway.MatchString)
	switch {
	// The other ranks may wait for that one until the timeout.
	case log.InitFailure != nil:
		return sweeplog.Crashed, safetext.Printable(
			fmt.Sprintf("the plugin refused to start: %s (on %s)", log.InitFailure.Reason, log.InitFailure.Host))
	case errors.Is(runErr, launch.ErrTimeout):
		return sweeplog.TimedOut, runErr.Error()
	// A launcher refuses its own options in the same words, but then it exits with an error.
	case refusal != nil && runErr == nil:
		return sweeplog.BadArguments, fmt.Sprintf("the benchmark refused an argument (%s); check --test-args",
			safetext.Printable(string(bytes.TrimSpace(refusal))))
	case runErr != nil:
		return sweeplog.Crashed, runErr.Error()
	case log.Err() != nil:
		return sweeplog.Untuned, log.Err().Error()
	case !hasTable:
		return sweeplog.NoOutput, "the benchmark's output did not arrive; " + keepOutput
	case log.LoadedRanks == 0 && losesStderr:
		return sweeplog.NoOutput, "the ranks' stderr did not arrive; " + keepOutput
	case log.LoadedRanks == 0:
		return sweeplog.NotLoaded, "NCCL did not load the plugin; --plugin must name it as the ranks see it"
	case log.LoadedRanks < log.Ranks:
		return sweeplog.Untuned, fmt.Sprintf("only %d of %d ranks confirmed that they loaded the plugin",
			log.LoadedRanks, log.Ranks)
	case log.Ranks == 1:
		return sweeplog.Untuned, "the benchmark ran on one rank, which NCCL never tunes; " +
			"build nccl-tests with MPI=1, or pass -g in --test-args"
	}
	return "", ""
}
