package benchlog

import (
	"regexp"
	"strings"

	"github.com/charmbracelet/x/ansi"
)

// A launcher can tag each write of a process with its rank. A row is three writes, so tags also stand inside rows.

// maxSrunTagDigits is more digits than the rank of any job has.
const maxSrunTagDigits = 8

// openMPITime matches what mpirun --timestamp-output puts before a tag: "Mon Jan  5 10:00:00 2026".
const openMPITime = `[A-Z][a-z]{2} [A-Z][a-z]{2} [ \d]\d [\d:]{8} \d{4}`

var (
	// openMPITag matches the tags of mpirun --tag-output, such as "[1,0]<stdout>:" or "[prterun-node-77@1,0]<stdout>:",
	// and the time that can stand before them or in their place.
	openMPITag = regexp.MustCompile(`(?:\[?` + openMPITime + `\]? ?)?(?:\[[^\]\s]*\])*<std(?:out|err)>:`)
	// bracketTag matches tags such as MPICH's "[0] " and torchrun's "[rank0]:".
	bracketTag     = regexp.MustCompile(`^\[\w+\]:? ?`)
	clockAfterHour = regexp.MustCompile(`^\d\d:\d\d`)
)

func removeColours(line string) string {
	if !strings.Contains(line, "\x1b") {
		return line
	}
	return ansi.Strip(line)
}

// removeTags drops a launcher's tags from a line. It tests for plain text first, because most lines have no tag.
func removeTags(line string) string {
	if strings.Contains(line, "<std") {
		return openMPITag.ReplaceAllString(line, " ")
	}
	if strings.HasPrefix(line, "[") {
		if tag := bracketTag.FindString(line); tag != "" {
			return strings.ReplaceAll(line, tag, " ")
		}
	}
	return removeSrunTags(line)
}

// removeSrunTags drops the tags of srun --label, such as " 0: ".
func removeSrunTags(line string) string {
	rank, rest, hasColon := strings.Cut(line, ":")
	if !hasColon || len(rank) > maxSrunTagDigits || !isWholeNumber(rank) {
		return line
	}
	// The hour of a time of day is no rank.
	if clockAfterHour.MatchString(rest) {
		return line
	}
	// A line of the header is a single write, so its other colons are its own.
	if strings.ContainsAny(rest, "#[") {
		return rest
	}
	// A tag can follow a value with no space between them. srun pads all ranks to one width, which tells them apart.
	pieces := strings.Split(line, ":")
	for i, piece := range pieces[:len(pieces)-1] {
		rankAt := len(piece) - len(rank)
		if rankAt >= 0 && isWholeNumber(piece[rankAt:]) {
			pieces[i] = piece[:rankAt] + " "
		} else {
			pieces[i] = piece + ":"
		}
	}
	return strings.Join(pieces, "")
}
