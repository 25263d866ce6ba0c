package benchlog

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"gotuner/config"
	"gotuner/internal/measure/sample"
)

// With NCCL_DEBUG set, NCCL writes messages among the benchmark's output. Each function here shows the one it reads.

// messagePrefix starts a message, once the host and the process before it are cut off.
const messagePrefix = "NCCL "

// versionMessage matches "NCCL version 2.29.2+cuda13.1", which some releases print behind "NCCL INFO".
var versionMessage = regexp.MustCompile(`^NCCL (?:INFO NCCL )?version (\d+\.\d+\.\d+)`)

// readMessage takes what a message of NCCL's says about the run. It ignores any other text.
func (run *loggedRun) readMessage(message string) {
	if !strings.HasPrefix(message, messagePrefix) {
		return
	}
	switch {
	case strings.Contains(message, " Bytes -> Algo "):
		run.readTuningMessage(strings.Fields(message))
	case strings.Contains(message, " NCCL_ALGO set by environment to "):
		run.environment.algo = fieldAfter(strings.Fields(message), "to")
	case strings.Contains(message, " NCCL_PROTO set by environment to "):
		run.environment.proto = fieldAfter(strings.Fields(message), "to")
	case strings.Contains(message, " nNodes "):
		run.readShapeMessage(strings.Fields(message))
	case strings.Contains(message, " coll channels, "):
		run.readChannelsMessage(message)
	case run.ncclVersion == "":
		if groups := versionMessage.FindStringSubmatch(message); groups != nil {
			run.ncclVersion = groups[1]
		}
	}
}

// readShapeMessage reads this message:
//
//	NCCL INFO comm 0x55d0 rank 0 nRanks 16 nNodes 2 localRanks 8 localRank 0 MNNVL 0
func (run *loggedRun) readShapeMessage(fields []string) {
	// A communicator of another size is not the one that the rows are about.
	if fieldAfter(fields, "nRanks") != strconv.Itoa(len(run.devices)) {
		return
	}
	nodes, err := strconv.Atoi(fieldAfter(fields, "nNodes"))
	if err == nil && nodes > 0 {
		run.reportedNodes = nodes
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

// readTuningMessage reads what ran at one size. NCCL logs names from release 2.24 on, and numbers before it:
//
//	NCCL INFO AllGather: 512 Bytes -> Algo RING proto LL channel{Lo..Hi}={0..1}
//	NCCL INFO 1024 Bytes -> Algo 1 proto 0 time 9.0
func (run *loggedRun) readTuningMessage(fields []string) {
	algorithm := fieldAfter(fields, "Algo")
	ran := parseCell(algorithm, fieldAfter(fields, "proto"))
	unitAt := slices.Index(fields, "Bytes")
	if !ran.Known || unitAt < 2 || len(run.cellsThatRan) > maxRunRows {
		return
	}
	operation := strings.TrimSuffix(fields[unitAt-2], ":")

	if bytes, err := strconv.ParseUint(fields[unitAt-1], 10, 64); err == nil {
		// For these two, releases that log names give one rank's share, while a row gives the size for all ranks.
		logsNames := !isWholeNumber(algorithm)
		if logsNames && (operation == "AllGather" || operation == "ReduceScatter") {
			bytes *= uint64(len(run.devices))
		}
		run.cellsThatRan[bytes] = ran
	}
	// A message that names no operation has the log level in its place.
	if run.benchmark == "" && operation != "INFO" {
		if collective, err := config.ParseCollective(operation); err == nil {
			run.benchmark = collective.String()
		}
	}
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
