package benchlog

import (
	"regexp"
	"strings"
)

var (
	openMPITag   = regexp.MustCompile(`(?:[A-Z][a-z]{2} [A-Z][a-z]{2} [ \d]\d [\d:]{8} \d{4})?(?:\[[^\]\s]*\])+<std(?:out|err)>:`)
	bracketLabel = regexp.MustCompile(`^\[\w+\]:? ?`)
	// ncclLineStart matches what follows the host's name in a line that NCCL logs.
	ncclLineStart = regexp.MustCompile(`:\d+:\d+ \[-?\d+\] `)
	// gluedField matches the values that a piece of a row can end in.
	gluedField = regexp.MustCompile(`^(?:-1|N/A|0)`)
)

// An untangler separates the benchmark's own text from what launchers and NCCL write into it.
type untangler struct {
	hosts map[string]bool
}

func (u *untangler) learnHost(name string) {
	const maxHosts = 1 << 17
	if u.hosts == nil {
		u.hosts = map[string]bool{}
	}
	// NCCL logs a host without its domain.
	if short, _, _ := strings.Cut(name, "."); short != "" && !u.hosts[short] && len(u.hosts) < maxHosts {
		u.hosts[strings.Clone(short)] = true
	}
}

// split returns the benchmark's part of a line, and the message that cut it short, if any.
func (u *untangler) split(line string) (own, message string) {
	if at := strings.Index(line, "NCCL "); at >= 0 {
		if marker := ncclLineStart.FindStringIndex(line[:at]); marker != nil {
			own = u.cutHost(removeTags(line[:marker[0]]))
			// A timestamp may precede the host.
			own, _, _ = strings.Cut(own, "[")
			return own, line[at:]
		}
	}
	if at := strings.Index(line, "TUNER/gotuner: "); at >= 0 {
		line, message = line[:at], line[at:]
	}
	return removeTags(line), message
}

// cutHost removes the host's name from the end of text. It is glued to the last value, and may start with digits.
func (u *untangler) cutHost(text string) string {
	start := strings.LastIndexAny(text, " \t]") + 1
	if strings.TrimSpace(text[:start]) == "" {
		u.learnHost(text[start:])
		return ""
	}
	for end := start; end < len(text); end++ {
		if u.hosts[text[end:]] {
			return text[:end]
		}
	}
	return text[:start] + gluedField.FindString(text[start:])
}

// removeTags drops a launcher's tags, which start each write and so also stand inside rows.
func removeTags(line string) string {
	if strings.Contains(line, "<std") {
		return openMPITag.ReplaceAllString(line, " ")
	}
	if strings.HasPrefix(line, "[") {
		if label := bracketLabel.FindString(line); label != "" {
			return strings.ReplaceAll(line, label, " ")
		}
	}
	// srun pads all labels to one width, which tells the label from a value that it is glued to.
	width := strings.IndexByte(line, ':')
	if width < 0 || width > 8 || !isWhole(line[:width]) {
		return line
	}
	if rest := line[width+1:]; strings.Contains(rest, "#") {
		return rest
	}
	pieces := strings.Split(line, ":")
	for i, piece := range pieces[:len(pieces)-1] {
		if len(piece) >= width && isWhole(piece[len(piece)-width:]) {
			pieces[i] = piece[:len(piece)-width]
		}
	}
	return strings.Join(pieces, " ")
}

func isWhole(text string) bool {
	digits := strings.TrimLeft(text, " ")
	return digits != "" && strings.Trim(digits, "0123456789") == ""
}
