package launch

import (
	"bytes"
	"io"
	"strings"

	"gotuner/internal/text/safetext"
)

const (
	maxLineBytes  = 64 << 10
	tailLines     = 8
	tailLineBytes = 300
)

// Lines is a writer that calls Each for every line, cutting very long ones into pieces.
type Lines struct {
	Each    func(line []byte)
	partial []byte
}

func (l *Lines) Write(data []byte) (int, error) {
	for piece := range bytes.Lines(data) {
		l.partial = append(l.partial, piece...)
		if piece[len(piece)-1] == '\n' || len(l.partial) > maxLineBytes {
			l.Flush()
		}
	}
	return len(data), nil
}

// Flush passes on a last line that has no newline.
func (l *Lines) Flush() {
	if line := bytes.TrimRight(l.partial, "\r\n"); len(line) > 0 {
		l.Each(line)
	}
	l.partial = l.partial[:0]
}

// A Tail keeps the last few lines that say something, to show beside a failure.
type Tail []string

// Add offers a line.
func (t *Tail) Add(line string) {
	if strings.Trim(line, "-=#* \t") == "" {
		return
	}
	*t = append(*t, safetext.Printable(line[:min(len(line), tailLineBytes)]))
	*t = (*t)[max(0, len(*t)-tailLines):]
}

// Capped returns a writer that drops what is beyond its room. It never fails, because that would end the command.
func Capped(to io.Writer, room int) io.Writer { return &cappedWriter{to, room} }

type cappedWriter struct {
	to   io.Writer
	room int
}

func (w *cappedWriter) Write(data []byte) (int, error) {
	written, _ := w.to.Write(data[:min(len(data), w.room)])
	w.room -= written
	return len(data), nil
}
