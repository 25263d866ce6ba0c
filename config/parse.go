package config

import (
	"bytes"
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/gocarina/gocsv"

	"gotuner/internal/job/text/sheet"
)

const (
	// maxProblems bounds the memory that a file of garbage can take.
	maxProblems = 1000
	// batchRows bounds the text that waits for gocsv, which decodes only whole inputs without a goroutine.
	batchRows = 64
	// typicalRuleBytes keeps a file of empty lines from reserving room for rules.
	typicalRuleBytes = 32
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

// Parse reads a rule file's contents. It fails only if they are not text; bad lines become problems.
func Parse(name string, contents []byte) (*File, error) {
	text, err := io.ReadAll(sheet.Decode(bytes.NewReader(contents)))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	if bytes.IndexByte(text, 0) >= 0 {
		return nil, fmt.Errorf("%s: is a binary file (it holds NUL bytes); save it as CSV in UTF-8", name)
	}
	p := parser{file: &File{Name: name}, layout: standardLayout}
	p.file.Rules = make([]Rule, 0, min(bytes.Count(text, []byte{'\n'})+1, len(text)/typicalRuleBytes))
	for number := 1; len(text) > 0; number++ {
		advance, line, _ := sheet.ScanLines(text, true) // it never fails
		text = text[advance:]
		p.readLine(number, string(line))
	}
	p.decodeBatch()
	p.trimProblems()
	return p.file, p.err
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

// ParseFields reads one rule from its cells, in the standard order.
func ParseFields(cells []string) (Rule, error) {
	row, _, err := standardLayout.arrange(cells)
	if err != nil {
		return Rule{}, err
	}
	var records [1]record
	if err := gocsv.UnmarshalCSVWithoutHeaders(&batch{rows: [][]string{row}}, &records); err != nil {
		return Rule{}, cmp.Or(errors.Unwrap(err), err)
	}
	rule := records[0].rule(0)
	return rule, checkSizeOrder(&rule)
}

type parser struct {
	file    *File
	layout  layout // nil below a faulty header
	begun   bool   // a header or a rule was seen, so no title can follow
	batch   batch
	records [batchRows]record
	err     error
}

// A batch is the gocsv.CSVReader of rows that were checked and padded, and remembers their lines.
type batch struct {
	rows  [][]string
	lines []int
}

func (b *batch) ReadAll() ([][]string, error) { return b.rows, nil }
func (b *batch) Read() ([]string, error)      { return nil, errors.ErrUnsupported }

func (p *parser) readLine(number int, line string) {
	cells, err := sheet.Split(line)
	switch {
	case err != nil:
		p.begun = p.begun || resemblesRule(strings.Split(line[:min(len(line), 256)], ","))
		p.report(number, 0, err.Error())
	case cells == nil, number == 1 && cells[0] == "sep=":
	case isHeader(cells):
		p.readHeader(number, cells)
	case p.layout == nil:
		p.report(number, 0, "the header above is faulty, so this line's columns are unknown")
	default:
		p.begun = p.begun || resemblesRule(cells)
		// Before a collective's name, tabs are indentation even where they also separate.
		if first := slices.IndexFunc(cells, func(cell string) bool { return cell != "" }); first > 0 && line[0] == '\t' && p.layout[0] == 0 && !isDigits(cells[first][:1]) {
			cells = cells[first:]
		}
		p.readRow(number, cells)
	}
}

func (p *parser) readHeader(number int, cells []string) {
	p.decodeBatch()
	if !p.begun {
		// Whatever failed to parse above the first header was its title.
		p.file.Problems, p.file.BadLines, p.begun = nil, 0, true
	}
	var position int
	var err error
	if p.layout, position, err = parseHeader(cells); err != nil {
		p.report(number, position, err.Error())
	}
}

func (p *parser) readRow(number int, cells []string) {
	row, position, err := p.layout.arrange(cells)
	if err != nil {
		p.report(number, position, err.Error())
		return
	}
	p.batch.rows, p.batch.lines = append(p.batch.rows, row), append(p.batch.lines, number)
	if len(p.batch.rows) == batchRows {
		p.decodeBatch()
	}
}

// decodeBatch turns the waiting rows into rules. gocsv stops at a faulty row, so it is started again after each.
func (p *parser) decodeBatch() {
	rest := p.batch
	for len(rest.rows) > 0 {
		err := gocsv.UnmarshalCSVWithoutHeaders(&rest, &p.records)
		good, consumed := len(rest.rows), len(rest.rows)
		if fault, ok := errors.AsType[*csv.ParseError](err); ok {
			good, consumed = fault.Line-1, fault.Line
			p.reportField(rest.lines[good], column(fault.Column-1), fault.Err)
		} else if err != nil {
			p.err = fmt.Errorf("%s: %w", p.file.Name, err)
			break
		}
		for i := range good {
			rule := p.records[i].rule(rest.lines[i])
			if err := checkSizeOrder(&rule); err != nil {
				p.reportField(rule.Line, maxBytesColumn, err)
			} else {
				p.file.Rules = append(p.file.Rules, rule)
			}
		}
		rest = batch{rest.rows[consumed:], rest.lines[consumed:]}
	}
	p.batch = batch{p.batch.rows[:0], p.batch.lines[:0]}
}

func (p *parser) reportField(line int, col column, err error) {
	p.report(line, slices.Index(p.layout, col)+1, fmt.Sprintf("%s: %v", columnNames[col], err))
}

func (p *parser) report(line, position int, cause string) {
	p.file.BadLines++
	p.file.Problems = append(p.file.Problems, Problem{line, position, cause})
	if len(p.file.Problems) == 2*maxProblems {
		p.trimProblems()
	}
}

// trimProblems keeps the earliest problems; batching reports them out of order.
func (p *parser) trimProblems() {
	slices.SortFunc(p.file.Problems, func(a, b Problem) int { return a.Line - b.Line })
	p.file.Problems = p.file.Problems[:min(len(p.file.Problems), maxProblems)]
}
