package launch

import (
	"bytes"
	"fmt"
	"io"
	"strings"
	"sync"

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

// LinesOfBoth returns writers for a command's two streams, which copy their lines to a log and pass them on, one at a
// time. So a line of one stream is never cut by the other.
func LinesOfBoth(log io.Writer, each func(line []byte)) (stdout, stderr io.Writer, flush func()) {
	var turn sync.Mutex
	take := func(line []byte) {
		turn.Lock()
		defer turn.Unlock()
		fmt.Fprintf(log, "%s\n", line)
		each(line)
	}
	first, second := &Lines{Each: take}, &Lines{Each: take}
	return first, second, func() {
		second.Flush()
		first.Flush()
	}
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
