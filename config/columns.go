package config

import (
	"reflect"
	"slices"
	"strings"

	"github.com/gocarina/gocsv"

	"gotuner/internal/text/spelling"
)

// A record is a row as gocsv reads and writes it, and the one definition of a rule's columns.
//
// The fields stand in the standard order. A tag gives the column's name, then its aliases, and then omitempty if the
// column is optional. Optional columns come last, and their types read an empty cell as a wildcard.
//
// Each field has a strict type, because gocsv's own conversions read 010 as 8 and 1.9 as 1.
type record struct {
	Collective collectiveField `csv:"collective_type,collective"`
	Min        minField        `csv:"min_bytes"`
	Max        maxField        `csv:"max_bytes"`
	Algorithm  algorithmField  `csv:"algorithm,algo"`
	Protocol   protocolField   `csv:"protocol,proto"`
	Channels   channelsField   `csv:"channels,nChannels"`
	Nodes      rangeField      `csv:"nNodes,nodes"`
	Ranks      rangeField      `csv:"nRanks,ranks"`
	PipeOps    pipeOpsField    `csv:"numPipeOps,pipeOps,omitempty"`
	RegBuff    regBuffField    `csv:"regBuff,omitempty"`
}

func recordOf(rule *Rule) record {
	return record{
		Collective: collectiveField{rule.Collective},
		Min:        minField{rule.Min},
		Max:        maxField{rule.Max},
		Algorithm:  algorithmField{rule.Choice.Algorithm},
		Protocol:   protocolField{rule.Choice.Protocol},
		Channels:   channelsField{rule.Choice.Channels},
		Nodes:      rangeField{rule.Nodes},
		Ranks:      rangeField{rule.Ranks},
		PipeOps:    pipeOpsField{rule.PipeOps},
		RegBuff:    regBuffField{rule.RegBuff},
	}
}

func (r *record) rule(line int) Rule {
	return Rule{
		Line:       line,
		Collective: r.Collective.value,
		Min:        r.Min.value,
		Max:        r.Max.value,
		Choice:     Choice{Cell{r.Algorithm.value, r.Protocol.value}, r.Channels.value},
		Nodes:      r.Nodes.value,
		Ranks:      r.Ranks.value,
		PipeOps:    r.PipeOps.value,
		RegBuff:    r.RegBuff.value,
	}
}

// A column is what a tag of record says.
type column struct {
	index    int // in the standard order
	name     string
	aliases  []string
	optional bool
}

// columns lists a rule's columns in the standard order.
//
// We match a header's cells to the tags ourselves. gocsv passes over unknown names, and can ignore letter case only
// through a global setting, which would reach every other user of gocsv in the program.
var columns = readTags()

// The columns that the parser has to recognise.
var (
	collectiveColumn = columnOfType[collectiveField]()
	minColumn        = columnOfType[minField]()
	maxColumn        = columnOfType[maxField]()
)

// A header may also have these, which are no part of a rule.
var (
	unnamedColumn = &column{optional: true} // its cells must be empty
	notesColumn   = &column{name: "notes", aliases: []string{"note", "comment", "comments"}, optional: true}
)

// columnsByName holds every column under its folded name and aliases.
var columnsByName = func() map[string]*column {
	byName := map[string]*column{}
	for _, col := range slices.Concat(columns, []*column{unnamedColumn, notesColumn}) {
		byName[spelling.Fold(col.name)] = col
		for _, alias := range col.aliases {
			byName[spelling.Fold(alias)] = col
		}
	}
	return byName
}()

func readTags() []*column {
	var all []*column
	for field := range reflect.TypeFor[record]().Fields() {
		tag, optional := strings.CutSuffix(field.Tag.Get("csv"), ",omitempty")
		names := strings.Split(tag, ",")
		all = append(all, &column{index: len(all), name: names[0], aliases: names[1:], optional: optional})
	}
	return all
}

func columnOfType[T any]() *column {
	fields := slices.Collect(reflect.TypeFor[record]().Fields())
	return columns[slices.IndexFunc(fields, func(field reflect.StructField) bool {
		return field.Type == reflect.TypeFor[T]()
	})]
}

// findColumn returns the column that a header's cell names, or nil.
func findColumn(name string) *column { return columnsByName[spelling.Fold(name)] }

func (c *column) isPartOfRule() bool { return c != unnamedColumn && c != notesColumn }

// String returns the rule as a line of a rule file, which Parse reads back unchanged.
// The optional columns are left out if all of them are wildcards.
func (r Rule) String() string {
	var writer lineWriter
	// Neither the fields nor the writer can fail.
	_ = gocsv.MarshalCSVWithoutHeaders(&[1]record{recordOf(&r)}, &writer)
	return writer.line
}

// A lineWriter is the gocsv.CSVWriter of one rule. No cell of a rule needs quotes.
type lineWriter struct {
	line string
}

func (w *lineWriter) Write(cells []string) error {
	width := 0
	for i, col := range columns {
		if !col.optional {
			width = i + 1
		} else if cells[i] != wildcard {
			width = len(cells)
		}
	}
	w.line = strings.Join(cells[:width], ",")
	return nil
}

func (w *lineWriter) Flush()       {}
func (w *lineWriter) Error() error { return nil }
