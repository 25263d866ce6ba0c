package benchlog

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"gotuner/internal/job/text/sheet"
	"gotuner/internal/job/text/spelling"
)

// The columns of the performance CSV that goes with NVIDIA's example tuner.
const (
	collectiveColumn = "collective"
	sizeColumn       = "size_bytes"
	algorithmColumn  = "algorithm"
	protocolColumn   = "protocol"
	channelsColumn   = "channels"
	nodesColumn      = "nodes"
	ranksColumn      = "ranks"
	pipeOpsColumn    = "pipeOps"
	regBuffColumn    = "regBuff"
	latencyColumn    = "latency_us"
)

var requiredCSVColumns = []string{
	collectiveColumn, sizeColumn, algorithmColumn, protocolColumn, nodesColumn, ranksColumn, latencyColumn,
}

// hasCSVHeader reports whether the start of a file has a header on any line, since a title may precede it.
func hasCSVHeader(start string) bool {
	// With fewer cells, the line is more likely other text that mentions the size's column.
	const minHeaderCells = 3
	isLineEnd := func(r rune) bool { return r == '\r' || r == '\n' }
	for line := range strings.FieldsFuncSeq(start, isLineEnd) {
		cells, _ := sheet.Split(line) // a line that does not split is no header
		if len(cells) >= minHeaderCells && isCSVHeader(cells) {
			return true
		}
	}
	return false
}

func isCSVHeader(cells []string) bool {
	wanted := spelling.Fold(sizeColumn)
	return slices.ContainsFunc(cells, func(cell string) bool { return spelling.Fold(cell) == wanted })
}

// A csvHeader says where each column is.
type csvHeader struct {
	positions map[string]int // by the name as spelling.Fold gives it
	width     int
}

func parseCSVHeader(cells []string) (*csvHeader, error) {
	header := &csvHeader{positions: map[string]int{}, width: len(cells)}
	for i, cell := range cells {
		header.positions[spelling.Fold(cell)] = i
	}
	for _, column := range requiredCSVColumns {
		if _, ok := header.positions[spelling.Fold(column)]; !ok {
			return nil, fmt.Errorf("the header lacks %s", column)
		}
	}
	return header, nil
}

// A csvParser reads a CSV, in which each row is a launch of its own. Joined files have several headers, and each one
// holds for the rows below it.
type csvParser struct {
	file      *file
	copies    *csvCopyDetector
	header    *csvHeader // nil above the first header, and below a faulty one
	headerErr error      // about the latest faulty header
}

func readCSV(f *file, text io.Reader) error {
	f.noteLabel("a choice per row, from the CSV")
	parser := &csvParser{file: f, copies: newCSVCopyDetector(f)}
	err := eachLine(text, parser.readLine)
	return cmp.Or(err, parser.headerErr)
}

func (p *csvParser) readLine(number int, line string) {
	cells, err := sheet.Split(line)
	if isCSVHeader(cells) {
		p.readHeader(number, cells)
		return
	}
	isBlank := cells == nil && err == nil
	if isBlank || p.header == nil {
		return
	}
	isCopy := p.copies.add(number, cells)
	if isCopy {
		p.file.leaveOut(copyOfARun)
		return
	}
	if err == nil {
		err = p.readRow(cells)
	}
	if err != nil {
		p.file.leaveOut(fmt.Sprintf("line %d: %v", number, err))
	}
}

func (p *csvParser) readHeader(number int, cells []string) {
	header, err := parseCSVHeader(cells)
	p.header = header
	if err != nil {
		p.headerErr = fmt.Errorf("line %d: %w", number, err)
	}
}

// readRow passes a row on as a launch. Its error is a fault of this line alone.
func (p *csvParser) readRow(cells []string) error {
	extraCells := cells[min(p.header.width, len(cells)):]
	if strings.Join(extraCells, "") != "" {
		return errors.New("more cells than the header has")
	}
	launch, err := csvRow{header: p.header, cells: cells}.launch(p.file)
	if err != nil {
		return err
	}
	reader := p.file.reader
	reader.Runs++
	reader.Rows++
	if err := narrowCandidate(&launch.Samples[0], launch.Setup.Collective); err != nil {
		// This is true of all the candidate's rows, so the inventory says it once and without a line.
		p.file.leaveOut(err.Error())
		return nil
	}
	reader.Visit(launch)
	return nil
}
