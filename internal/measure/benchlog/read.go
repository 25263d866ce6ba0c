package benchlog

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"gotuner/config"
	"gotuner/internal/job/text/sheet"
)

// maxLineBytes is far more than any line that we need; longer ones are cut.
const maxLineBytes = 64 << 10

// A Source is a file or folder, and what the user says was forced in it.
type Source struct {
	Path  string
	Label *config.Choice
}

// ParseSource reads PATH or LABEL=PATH. A path that exists is never split.
func ParseSource(argument string) (Source, error) {
	text, path, labelled := strings.Cut(argument, "=")
	if _, err := os.Stat(argument); err == nil || !labelled {
		return Source{Path: argument}, nil
	}
	label, err := parseLabel(text)
	return Source{path, &label}, err
}

// A Reader streams runs to Visit, and keeps an inventory.
type Reader struct {
	Visit func(*Run)
	Inventory

	seen map[uint64]bool // digests of runs
}

// A file is one input being read.
type file struct {
	*Reader
	path  string
	label *config.Choice
	names []string // of the file and its folders, the nearest first
}

func (f *file) leaveOut(cause string) { f.LeftOut.add(f.path, cause) }

// Read reads a file, or all files in and below a folder. It fails only if the path itself is missing.
func (r *Reader) Read(source Source) error {
	info, err := os.Stat(source.Path)
	if err != nil {
		return err
	}
	root, err := filepath.Abs(source.Path)
	if err != nil {
		return err
	}
	if !info.IsDir() {
		r.readPath(source, source.Path, nearestNames(root, 3))
		return nil
	}
	return fs.WalkDir(os.DirFS(root), ".", func(name string, entry fs.DirEntry, err error) error {
		path := filepath.Join(source.Path, name)
		switch hidden := name != "." && strings.HasPrefix(filepath.Base(name), "."); {
		case err != nil:
			r.LeftOut.add(path, err.Error())
		case hidden && entry.IsDir():
			return fs.SkipDir
		case !hidden && !entry.IsDir():
			r.readPath(source, path, nearestNames(filepath.Join(root, name), max(3, strings.Count(name, "/")+2)))
		}
		return nil
	})
}

// nearestNames stops after a few folders, because /home/pat says nothing about the PAT algorithm.
func nearestNames(path string, count int) (names []string) {
	for ; len(names) < count && path != filepath.Dir(path); path = filepath.Dir(path) {
		if filepath.Base(filepath.Dir(path)) == "home" {
			break
		}
		names = append(names, filepath.Base(path))
	}
	return names
}

func (r *Reader) readPath(source Source, path string, names []string) {
	r.Files++
	f := &file{r, path, source.Label, names}
	if err := f.open(); err != nil {
		if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
			err = pathErr.Err
		}
		f.leaveOut(err.Error())
	}
}

func (f *file) open() error {
	// Opening a FIFO would wait for a writer.
	if info, err := os.Stat(f.path); err == nil && !info.Mode().IsRegular() {
		return errors.New("not a regular file")
	}
	contents, err := os.Open(f.path)
	if err != nil {
		return err
	}
	defer contents.Close()
	return f.read(contents)
}

func (f *file) read(contents io.Reader) error {
	const sniffBytes = 4096
	text := bufio.NewReaderSize(sheet.Decode(contents), sniffBytes)
	start, _ := text.Peek(sniffBytes) // a short file is fine, and a failing one fails again below
	switch {
	case bytes.IndexByte(start, 0) >= 0:
		return errors.New("a binary or compressed file")
	case bytes.HasPrefix(bytes.TrimSpace(start), []byte("{")):
		return f.readJSON(text)
	case hasCSVHeader(string(start)):
		return f.readCSV(text)
	}
	return f.readText(text)
}

// eachLine calls visit with each line and its number.
func eachLine(text io.Reader, visit func(number int, line string)) error {
	lines := bufio.NewScanner(text)
	lines.Buffer(nil, 2*maxLineBytes)
	lines.Split(func(data []byte, atEOF bool) (int, []byte, error) {
		if advance, line, err := sheet.ScanLines(data, atEOF); advance > 0 || len(data) < maxLineBytes {
			return advance, line, err
		}
		return len(data), data, nil
	})
	for number := 1; lines.Scan(); number++ {
		visit(number, lines.Text())
	}
	return lines.Err()
}
