// Package statusline shows the progress of a long task among its other lines.
package statusline

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	"github.com/charmbracelet/x/ansi"
	"golang.org/x/sys/unix"
)

// Away from a terminal, the pause between two lines doubles from the first of these to the second.
const firstPause, longestPause = 5 * time.Second, 50 * time.Second

// A Writer is safe for concurrent use.
type Writer struct {
	mutex sync.Mutex
	to    io.Writer
	// isShown says that the terminal's last line is one of progress.
	isShown bool
	shownAt time.Time
	pause   time.Duration
}

// New returns a Writer. If that writes to a terminal, it updates one line in place.
func New(to io.Writer) *Writer { return &Writer{to: to, shownAt: time.Now(), pause: firstPause} }

// Write passes on lines that stay.
func (w *Writer) Write(text []byte) (int, error) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	w.erase()
	return w.to.Write(text)
}

// Show takes the latest progress, or "" if there is none to show.
func (w *Writer) Show(line string) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	w.erase()
	switch columns := Columns(w.to); {
	case line == "":
	case columns > 0:
		// A line that wraps could not be erased.
		fmt.Fprint(w.to, ansi.Truncate("  "+line, columns-1, "..."))
		w.isShown = true
	case time.Since(w.shownAt) >= w.pause:
		fmt.Fprintln(w.to, "  "+line)
		w.shownAt, w.pause = time.Now(), min(2*w.pause, longestPause)
	}
}

func (w *Writer) erase() {
	if w.isShown {
		fmt.Fprint(w.to, "\r"+ansi.EraseEntireLine)
		w.isShown = false
	}
}

// Columns returns the width of a terminal, or 0 for any other writer.
func Columns(w io.Writer) int {
	const usualColumns = 80
	if file, isFile := w.(*os.File); isFile {
		if size, err := unix.IoctlGetWinsize(int(file.Fd()), unix.TIOCGWINSZ); err == nil {
			return cmp.Or(int(size.Col), usualColumns)
		}
	}
	return 0
}
