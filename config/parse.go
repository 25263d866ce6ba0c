package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"gotuner/internal/text/sheet"
)

const (
	// maxBadLines bounds the time that a file of garbage can take. Even a generated file of 100,000 rules, the largest
	// that we measure, stays within it if every rule is bad.
	maxBadLines = 100_000
	// maxProblems bounds the memory that a file of garbage can take.
	maxProblems = 1000
	// batchRows bounds the text that waits for gocsv, which decodes only whole inputs without a goroutine.
	batchRows = 64
	// typicalRuleBytes keeps a file of empty lines from reserving room for a rule per line.
	typicalRuleBytes = 32
	// glanceBytes is enough of a line to hold any rule that a person would write.
	glanceBytes = 256
)

// A File is the result of parsing: the good lines' rules, and why the others were skipped.
type File struct {
	Name     string
	Rules    []Rule
	Problems []Problem // by line; only the first 1000 are kept
	BadLines int       // counts every problem, kept or not
}

// A Problem is why a line was skipped.
type Problem struct {
	Line   int
	Column int // from 1; 0 if the whole line is at fault
	Cause  string
}

// String returns the cause, preceded by the column if there is one.
func (p Problem) String() string {
	if p.Column == 0 {
		return p.Cause
	}
	return fmt.Sprintf("column %d: %s", p.Column, p.Cause)
}

var errBinary = errors.New("is a binary file (it holds NUL bytes); save it as CSV in UTF-8")

// Parse reads a rule file's contents. Bad lines become problems.
// It fails only if the contents are not text, or have more than 100,000 bad lines.
func Parse(name string, contents []byte) (*File, error) {
	text, err := io.ReadAll(sheet.Decode(bytes.NewReader(contents)))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	if bytes.IndexByte(text, 0) >= 0 {
		return nil, fmt.Errorf("%s: %w", name, errBinary)
	}
	lines := bytes.Count(text, []byte{'\n'}) + 1
	file := &File{Name: name, Rules: make([]Rule, 0, min(lines, len(text)/typicalRuleBytes))}
	p := parser{file: file, layout: standardLayout}
	if err := p.readText(text); err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return file, nil
}

// ParseInline reads rules with ; between them, and numbers them as lines.
// A comment ends at the next ; unless the text has lines of its own.
func ParseInline(name, text string) (*File, error) {
	if lines := strings.Split(strings.TrimSpace(text), "\n"); len(lines) > 1 {
		for i := range lines {
			lines[i], _, _ = strings.Cut(lines[i], "#")
		}
		text = strings.Join(lines, "\n")
	}
	return Parse(name, []byte(strings.ReplaceAll(text, ";", "\n")))
}

type parser struct {
	file      *File
	layout    layout // nil below a faulty header
	pastTitle bool   // a header or a rule was seen, so no title can follow
	err       error  // gocsv failed, and no cell was at fault

	// The batch: arranged rows that wait for gocsv, their lines, and room for the result.
	rows    [][]string
	lines   []int
	records [batchRows]record
}

func (p *parser) readText(text []byte) error {
	for number := 1; len(text) > 0 && p.file.BadLines <= maxBadLines; number++ {
		advance, line, _ := sheet.ScanLines(text, true) // it never fails
		text = text[advance:]
		p.readLine(number, string(line))
	}
	p.decodeBatch()
	p.trimProblems()
	if p.file.BadLines > maxBadLines {
		first := p.file.Problems[0]
		return fmt.Errorf("has more than %d bad lines, so it is not read as a rule file; the first is line %d: %s",
			maxBadLines, first.Line, first)
	}
	return p.err
}

func (p *parser) readLine(number int, line string) {
	cells, err := sheet.Split(line)
	switch {
	case err != nil:
		start := line[:min(len(line), glanceBytes)]
		p.noticeRule(strings.Split(start, ","))
		p.report(number, 0, err.Error())
	case cells == nil:
		// The line is empty, or a comment.
	case number == 1 && cells[0] == "sep=":
		// Excel names the separator in such a line.
	case isHeader(cells):
		p.readHeader(number, cells)
	case p.layout == nil:
		p.report(number, 0, "the header above is faulty, so this line's columns are unknown")
	default:
		p.noticeRule(cells)
		if line[0] == '\t' && p.layout[0] == collectiveColumn {
			cells = dropIndentation(cells)
		}
		p.readRow(number, cells)
	}
}

// noticeRule ends the title at the first line that resembles a rule.
func (p *parser) noticeRule(cells []string) {
	if !p.pastTitle {
		p.pastTitle = resemblesRule(cells)
	}
}

// dropIndentation drops the empty cells that tabs make before a collective's name.
// If a number comes first, they stay: the collective is then missing.
func dropIndentation(cells []string) []string {
	first := slices.IndexFunc(cells, func(cell string) bool { return cell != "" })
	if isDigits(cells[first][:1]) {
		return cells
	}
	return cells[first:]
}

func (p *parser) readHeader(number int, cells []string) {
	p.decodeBatch()
	if !p.pastTitle {
		// Whatever failed to parse above the first header was its title.
		p.file.Problems = nil
		p.file.BadLines = 0
		p.pastTitle = true
	}
	header, position, err := parseHeader(cells)
	p.layout = header
	if err != nil {
		p.report(number, position, err.Error())
	}
}

func (p *parser) readRow(number int, cells []string) {
	row, position, err := p.layout.arrange(cells)
	if err != nil {
		p.report(number, position, err.Error())
		return
	}
	p.rows = append(p.rows, row)
	p.lines = append(p.lines, number)
	if len(p.rows) == batchRows {
		p.decodeBatch()
	}
}

// decodeBatch turns the waiting rows into rules. gocsv stops at a faulty row, so it is started again after each.
func (p *parser) decodeBatch() {
	for next := 0; next < len(p.rows); {
		filled, faulty, err := decode(p.rows[next:], p.records[:])
		for i := range filled {
			p.addRule(p.records[i].rule(p.lines[next]))
			next++
		}
		if faulty != nil {
			p.reportCell(p.lines[next], faulty, err)
			next++
		} else if err != nil {
			p.err = err
			break
		}
	}
	p.rows = p.rows[:0]
	p.lines = p.lines[:0]
}

func (p *parser) addRule(rule Rule) {
	if err := checkSizeOrder(&rule); err != nil {
		p.reportCell(rule.Line, maxColumn, err)
		return
	}
	p.file.Rules = append(p.file.Rules, rule)
}

func (p *parser) reportCell(line int, col *column, err error) {
	position := slices.Index(p.layout, col) + 1
	p.report(line, position, fmt.Sprintf("%s: %v", col.name, err))
}

func (p *parser) report(line, position int, cause string) {
	p.file.BadLines++
	p.file.Problems = append(p.file.Problems, Problem{line, position, cause})
	if len(p.file.Problems) == 2*maxProblems {
		p.trimProblems()
	}
}

// trimProblems keeps the earliest problems. It sorts them first, because batching reports them out of order.
func (p *parser) trimProblems() {
	slices.SortFunc(p.file.Problems, func(a, b Problem) int { return a.Line - b.Line })
	p.file.Problems = p.file.Problems[:min(len(p.file.Problems), maxProblems)]
}
