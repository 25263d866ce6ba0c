package benchlog

import (
	"bufio"
	"io"
	"slices"
	"strings"

	"gotuner/internal/text/sheet"
)

// maxLineBytes bounds memory. It is far more than any line of a benchmark, and a longer line is read in pieces.
const maxLineBytes = 64 << 10

// eachLine calls visit with each line and its number, counted from 1.
func eachLine(text io.Reader, visit func(number int, line string)) error {
	lines := bufio.NewScanner(text)
	lines.Buffer(nil, 2*maxLineBytes)
	lines.Split(scanLineOrPiece)
	for number := 1; lines.Scan(); number++ {
		visit(number, lines.Text())
	}
	return lines.Err()
}

func scanLineOrPiece(data []byte, atEOF bool) (advance int, line []byte, err error) {
	advance, line, err = sheet.ScanLines(data, atEOF)
	if advance == 0 && len(data) >= maxLineBytes {
		return len(data), data, nil
	}
	return advance, line, err
}

// decorationRemover drops the # of a comment, also where Markdown escaped it, and the bars of a pasted table.
var decorationRemover = strings.NewReplacer(`\#`, " ", "#", " ", "|", " ")

func splitFields(output string) []string { return strings.Fields(decorationRemover.Replace(output)) }

func startsWith(fields []string, words ...string) bool {
	return len(fields) >= len(words) && slices.Equal(fields[:len(words)], words)
}

// fieldAfter returns the field that follows the first occurrence of some words, or "" if there is none.
func fieldAfter(fields []string, words ...string) string {
	for start := 0; start+len(words) < len(fields); start++ {
		end := start + len(words)
		if slices.Equal(fields[start:end], words) {
			return fields[end]
		}
	}
	return ""
}

// isWholeNumber reports whether text is digits, which spaces may pad on the left.
func isWholeNumber(text string) bool {
	digits := strings.TrimLeft(text, " ")
	return digits != "" && strings.Trim(digits, "0123456789") == ""
}
