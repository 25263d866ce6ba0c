package benchlog

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"gotuner/internal/text/sheet"
	"gotuner/internal/text/spelling"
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

// runColumns are optional. Rows that differ in one of them are from different launches, even if their times agree.
var runColumns = []string{"run", "run_id", "trial", "repeat", "iteration", "timestamp", "date"}

const csvRowsWithoutHeader = "rows of a CSV without a header above them, which must name " + collectiveColumn + ", " +
	sizeColumn + " and the other columns"

// csvDataRow matches a collective, a size and a word. A rule has a second size in the place of that word.
var csvDataRow = regexp.MustCompile(
	`(?i)^(?:all_?reduce|all_?gather|reduce(?:_?scatter)?|broadcast)[,;]\d+[,;][a-z_]{4,}[,;]`)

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
	batch     []csvMeasurement // the rows that are not yet passed on
	hasRows   bool
	header    *csvHeader // nil above the first header, and below a faulty one
	headerErr error      // about the latest faulty header
}

func readCSV(f *file, text io.Reader) error {
	f.noteLabel("a choice per row, from the CSV")
	parser := &csvParser{file: f}
	err := eachLine(text, parser.readLine)
	parser.passOnBatch()
	if !parser.hasRows {
		return cmp.Or(err, parser.headerErr, errors.New("the CSV has no rows below its header"))
	}
	return cmp.Or(err, parser.headerErr)
}

func (p *csvParser) readLine(number int, line string) {
	cells, err := sheet.Split(line)
	if isCSVHeader(cells) {
		p.readHeader(number, cells)
		return
	}
	isBlank := cells == nil && err == nil
	if p.header == nil && p.headerErr == nil && csvDataRow.MatchString(line) {
		p.file.leaveOut(csvRowsWithoutHeader)
	}
	if isBlank || p.header == nil {
		return
	}
	p.hasRows = true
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

// readRow adds a row to the batch. Its error is a fault of this line alone.
func (p *csvParser) readRow(cells []string) error {
	extraCells := cells[min(p.header.width, len(cells)):]
	if strings.Join(extraCells, "") != "" {
		return errors.New("more cells than the header has")
	}
	row := csvRow{header: p.header, cells: cells}
	launch, err := row.launch(p.file)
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
	p.batch = append(p.batch, reader.seenRows.add(launch, row.runName()))
	if len(p.batch) >= csvBatchRows {
		p.passOnBatch()
	}
	return nil
}

// passOnBatch passes on the rows that are no copies, in the order of the file.
func (p *csvParser) passOnBatch() {
	reader := p.file.reader
	markCopies(p.batch)
	for _, row := range p.batch {
		if row.isCopy {
			p.file.leaveOut(copiedRows)
		} else {
			reader.Visit(row.launch)
		}
	}
	p.batch = nil
	if reader.seenRows.isFull() {
		p.file.warn(fmt.Sprintf("only copies of the first %d rows of CSV are recognised", maxRememberedRows))
	}
}
