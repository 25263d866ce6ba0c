package benchlog

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"gotuner/config"
	"gotuner/internal/job/record"
	"gotuner/internal/measure/sample"
)

// With NCCL_DEBUG set, NCCL writes messages among the benchmark's output. Each function here shows the one it reads.

// messagePrefix starts a message, once the host and the process before it are cut off.
const messagePrefix = "NCCL "

var (
	// versionMessage matches "NCCL version 2.29.2+cuda13.1" and "RCCL version : 2.27.7-HEAD:abc1234". Different builds
	// of RCCL share a number, so its release includes the branch and the commit.
	versionMessage = regexp.MustCompile(`\b([NR]CCL) version ?:? (\d+\.\d+\.\d+)(-[\w./-]+:\w+)?`)
	// variableMessage matches "NCCL_MAX_CTAS set by environment to 16." and "NCCL_IB_HCA set to mlx5".
	variableMessage = regexp.MustCompile(`\b([NR]CCL_\w+) set (?:by environment )?to (.*?)\.?\s*$`)
	// tunerMessage matches how releases from 2.19 on name the tuner plugin that they use.
	tunerMessage = regexp.MustCompile(`Using tuner plugin:? '?([^']+)|TUNER/Plugin: Using (.+) \(v\d+\)`)
	// profilerMessage is the same for a profiler. Some releases give its name, some its file, and some both.
	profilerMessage = regexp.MustCompile(
		`PROFILER/Plugin: (?:Loaded|Using) (\S+)|loaded external profiler plugin (\S+)`)
)

// readMessage takes what a message of NCCL's or the plugin's says about the run.
func (run *loggedRun) readMessage(message string) {
	if strings.Contains(message, " Bytes -> ") {
		run.readTuningMessage(strings.Fields(message))
	} else {
		run.readSetupMessage(message)
	}
}

// readSetupMessage reads the messages that come when a communicator starts.
func (run *loggedRun) readSetupMessage(message string) {
	switch {
	case strings.HasPrefix(message, pluginPrefix):
		run.readPluginMessage(message)
	case strings.Contains(message, "CCL_") && strings.Contains(message, " set "):
		if groups := variableMessage.FindStringSubmatch(message); groups != nil {
			run.environment.set(groups[1], groups[2])
		}
	case strings.Contains(message, " | "):
		run.model.readLine(message)
	case profilerMessage.MatchString(message):
		groups := profilerMessage.FindStringSubmatch(message)
		run.loadedProfiler = cmp.Or(run.loadedProfiler, groups[1], groups[2])
	case strings.Contains(message, " nNodes "):
		run.readShapeMessage(strings.Fields(message))
	case strings.Contains(message, " coll channels, "):
		run.readChannelsMessage(message)
	case strings.Contains(message, " Using network "):
		_, network, _ := strings.Cut(message, " Using network ")
		run.network = strings.TrimSpace(network)
	case strings.Contains(message, " Using "):
		// NCCL also loads a tuner that no variable names, from libnccl-tuner.so or from the network plugin.
		if groups := tunerMessage.FindStringSubmatch(message); groups != nil {
			run.loadedTuner = strings.TrimSpace(groups[1] + groups[2])
		}
	}
}

// readVersionMessage keeps a release that is already known, unless this one names its build.
func (run *loggedRun) readVersionMessage(text string) {
	if !strings.Contains(text, "CCL version") {
		return
	}
	groups := versionMessage.FindStringSubmatch(text)
	if groups == nil {
		return
	}
	library, number, build := groups[1], groups[2], groups[3]
	run.isRCCL = run.isRCCL || library == "RCCL"
	if run.release == "" || build != "" {
		run.release = number + build
	}
}

// readPluginMessage reads the record that our plugin prints under NCCL_GOTUNER_CONFIRM.
func (run *loggedRun) readPluginMessage(message string) {
	records, _ := record.Find(message) // one of another version only leaves the shape unreported
	for _, r := range records {
		if r.Event == record.Loaded && r.Nodes > 0 {
			run.reportShape(r.Nodes, r.Ranks)
		}
	}
}

// readShapeMessage reads this message:
//
//	NCCL INFO comm 0x55d0 rank 0 nRanks 16 nNodes 2 localRanks 8 localRank 0 MNNVL 0
func (run *loggedRun) readShapeMessage(fields []string) {
	ranks, ranksErr := strconv.ParseUint(fieldAfter(fields, "nRanks"), 10, 31)
	nodes, nodesErr := strconv.ParseUint(fieldAfter(fields, "nNodes"), 10, 31)
	if ranksErr == nil && nodesErr == nil && nodes > 0 {
		run.reportShape(int(nodes), int(ranks))
	}
}

var (
	totalChannels = regexp.MustCompile(`(\d+) coll channels`)
	nvlsChannels  = regexp.MustCompile(`(\d+) nvls channels`)
)

// readChannelsMessage reads this message, whose other counts vary between releases:
//
//	NCCL INFO 24 coll channels, 24 collnet channels, 16 nvls channels, 32 p2p channels
func (run *loggedRun) readChannelsMessage(message string) {
	count := func(pattern *regexp.Regexp) int {
		groups := pattern.FindStringSubmatch(message)
		if groups == nil {
			return 0
		}
		number, _ := strconv.ParseUint(groups[1], 10, 16) // the pattern admits only digits
		return int(number)
	}
	run.channels = run.channels.Min(sample.Channels{Total: count(totalChannels), NVLS: count(nvlsChannels)})
}

// readTuningMessage reads what ran at one size. NCCL logs names from release 2.24 on, and numbers before it.
// In brackets it names a way that goes past its algorithms:
//
//	NCCL INFO AllGather: 512 Bytes -> Algo RING proto LL channel{Lo..Hi}={0..1}
//	NCCL INFO 1024 Bytes -> Algo 1 proto 0 time 9.0
//	NCCL INFO AllGather [Copy Engine]: 512 Bytes -> cudaMemcpy
func (run *loggedRun) readTuningMessage(fields []string) {
	unitAt := slices.Index(fields, "Bytes")
	if unitAt < 2 || len(run.whatRan) > maxRunRows {
		return
	}
	subject, bypass, hasBypass := strings.Cut(strings.Join(fields[:unitAt-1], " "), " [")
	operation := strings.TrimSuffix(subject[strings.LastIndex(subject, " ")+1:], ":")
	algorithm := fieldAfter(fields, "Algo")
	what := parseRan(algorithm, fieldAfter(fields, "proto"))
	if hasBypass && algorithm == "" {
		what = ran{unnamed: strings.TrimSuffix(bypass, "]:")}
	}
	if what == (ran{}) {
		return
	}

	if bytes, err := strconv.ParseUint(fields[unitAt-1], 10, 64); err == nil {
		// For these two, releases that log names give one rank's share, while a row gives the size for all ranks.
		logsNames := !isWholeNumber(algorithm)
		if logsNames && (operation == "AllGather" || operation == "ReduceScatter") {
			bytes *= uint64(run.numRanks())
		}
		run.whatRan[bytes] = what
	}
	// A message that names no operation has the log level in its place.
	if run.benchmark == "" && operation != "INFO" {
		if collective, err := config.ParseCollective(operation); err == nil {
			run.benchmark = collective.String()
		}
	}
}

// parseRan reads what a log says ran, which need not be one of NCCL's cells.
func parseRan(algorithm, protocol string) ran {
	if algorithm == "" || protocol == "" || algorithm == notAvailable {
		return ran{}
	}
	if cell := parseCell(algorithm, protocol); cell.Known {
		return ran{MaybeCell: cell}
	}
	return ran{unnamed: algorithm + "/" + protocol}
}

// parseCell reads an algorithm and a protocol, by their names or by NCCL's numbers. Other text gives an unknown cell.
func parseCell(algorithmText, protocolText string) sample.MaybeCell {
	algorithmNumber, algorithmErr := strconv.ParseUint(algorithmText, 10, 8)
	protocolNumber, protocolErr := strconv.ParseUint(protocolText, 10, 8)
	if algorithmErr == nil && protocolErr == nil {
		return numberedCell(algorithmNumber, protocolNumber)
	}
	algorithm, algorithmErr := config.ParseAlgorithm(algorithmText)
	protocol, protocolErr := config.ParseProtocol(protocolText)
	if algorithmErr != nil || protocolErr != nil {
		return sample.MaybeCell{}
	}
	return sample.Known(config.Cell{Algorithm: algorithm, Protocol: protocol})
}

func numberedCell(algorithm, protocol uint64) sample.MaybeCell {
	if algorithm >= config.NumAlgorithms || protocol >= config.NumProtocols {
		return sample.MaybeCell{}
	}
	return sample.Known(config.Cell{Algorithm: config.Algorithm(algorithm), Protocol: config.Protocol(protocol)})
}
