package benchlog

import (
	"regexp"
	"strings"
)

// pluginPrefix starts whatever our plugin prints.
const pluginPrefix = "TUNER/gotuner: "

// maxHosts bounds the memory of one file. It is more than any cluster has.
const maxHosts = 1 << 17

var (
	// afterHost matches the process, the thread and the GPU in a line of NCCL's: "node1:4242:4250 [0] NCCL INFO ...".
	afterHost = regexp.MustCompile(`:\d+:\d+ \[-?\d+\] `)
	// messageStamp matches the time that NCCL may put before the host.
	messageStamp = regexp.MustCompile(`\[[^\]]*\] ?$`)
	// lastValueOfPiece matches what a piece of a row usually ends in: a root of -1 or 0, or a #wrong of 0 or N/A.
	lastValueOfPiece = regexp.MustCompile(`^(?:-1|N/A|0)`)
)

// A lineSplitter separates the benchmark's output from what launchers, NCCL and the plugin write into it.
//
// NCCL's message can follow a piece of a row with no space between them. Here the root is -1 and the host is 10a:
//
//	1024  256  float  sum  -110a:4242:4250 [0] NCCL INFO ...
//
// To tell the two apart, the splitter remembers the hosts that it has seen. The zero value is ready.
type lineSplitter struct {
	hosts map[string]bool
}

// split returns the benchmark's part of a line, and the message that cut it short, if any.
func (s *lineSplitter) split(line string) (output, message string) {
	if messageAt := strings.Index(line, messagePrefix); messageAt >= 0 {
		if match := afterHost.FindStringIndex(line[:messageAt]); match != nil {
			hostEnd := match[0]
			output = s.cutHost(removeTags(line[:hostEnd]))
			return messageStamp.ReplaceAllString(output, ""), line[messageAt:]
		}
	}
	if messageAt := strings.Index(line, pluginPrefix); messageAt >= 0 {
		return removeTags(line[:messageAt]), line[messageAt:]
	}
	// Someone has cut the host off, or replaced it.
	if messageAt := strings.Index(line, messagePrefix+"INFO "); messageAt >= 0 {
		return removeTags(line[:messageAt]), line[messageAt:]
	}
	return removeTags(line), ""
}

// cutHost removes the host's name from the end of text.
func (s *lineSplitter) cutHost(text string) string {
	lastWordAt := strings.LastIndexAny(text, " \t]") + 1
	before := text[:lastWordAt]
	lastWord := text[lastWordAt:]
	if strings.TrimSpace(before) == "" {
		// The message has the line to itself, so the word is the host and nothing else.
		s.learnHost(lastWord)
		return ""
	}
	for hostAt := range len(lastWord) {
		if s.hosts[lastWord[hostAt:]] {
			return before + lastWord[:hostAt]
		}
	}
	return before + lastValueOfPiece.FindString(lastWord)
}

func (s *lineSplitter) learnHost(name string) {
	// NCCL logs a host without its domain.
	host, _, _ := strings.Cut(name, ".")
	if host == "" || s.hosts[host] || len(s.hosts) >= maxHosts {
		return
	}
	if s.hosts == nil {
		s.hosts = map[string]bool{}
	}
	s.hosts[strings.Clone(host)] = true // a substring would keep its whole line in memory
}
