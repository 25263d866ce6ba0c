package benchlog

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"os"
	"regexp"

	"gotuner/internal/measure/sample"
	"gotuner/internal/text/sheet"
)

// sniffBytes is how much of a file decides its format. It leaves room for a title above a CSV's header.
const sniffBytes = 4096

// jsonStart matches an object, or an array of objects. A launcher's tag starts with a bracket too.
var jsonStart = regexp.MustCompile(`^\s*(?:\[\s*)?\{`)

// A file is one input that is being read.
type file struct {
	reader     *Reader
	path       string
	givenLabel *sample.Candidate // the Label of its Source
	names      []string          // of the file and its folders, the nearest first
	said       namesSay
}

func newFile(reader *Reader, source Source, names []string) *file {
	return &file{reader: reader, path: source.Path, givenLabel: source.Label, names: names, said: readNames(names)}
}

func (f *file) read() error {
	// Opening a FIFO would wait for a writer.
	info, err := os.Stat(f.path)
	if err == nil && !info.Mode().IsRegular() {
		return errors.New("not a regular file")
	}
	contents, err := os.Open(f.path)
	if err != nil {
		return err
	}
	defer contents.Close()
	return f.readContents(contents)
}

// readContents chooses a parser by how the file starts. Its error is a reason to leave the file, or its rest, out.
func (f *file) readContents(contents io.Reader) error {
	text := bufio.NewReaderSize(sheet.Decode(contents), sniffBytes)
	start, _ := text.Peek(sniffBytes) // a short file is fine, and a failing one fails again in its parser
	firstLine, _, _ := bytes.Cut(bytes.ReplaceAll(start, []byte("\r"), []byte("\n")), []byte("\n"))
	switch {
	case bytes.IndexByte(start, 0) >= 0:
		return errors.New("a binary or compressed file")
	case jsonStart.Match(start):
		return readJSON(f, text)
	case recordColumns(string(firstLine)) != nil:
		return readRecordCSV(f, text)
	case hasCSVHeader(string(start)):
		return readCSV(f, text)
	default:
		return readText(f, text)
	}
}

func (f *file) noteLabel(text string) { f.reader.Labels.add(f.path, text) }

func (f *file) leaveOut(reason string) { f.reader.LeftOut.add(f.path, reason) }

func (f *file) warn(text string) { f.reader.Warnings.add(f.path, text) }

// labelledAsBaseline reports whether the user says that the file holds the baseline.
func (f *file) labelledAsBaseline() bool {
	return f.givenLabel != nil && *f.givenLabel == sample.Baseline
}
