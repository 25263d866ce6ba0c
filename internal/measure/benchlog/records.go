package benchlog

import (
	"cmp"
	"io"
	"slices"
	"strconv"
	"strings"

	"gotuner/internal/measure/sample"
	"gotuner/internal/text/spelling"
)

// Under -Z, rccl-tests writes a record for each half of a row, as JSON or as CSV, and nothing about the run:
//
//	{"name":"AllReduce", "gpus":4, "size":1024, "type":"float", "redop":"sum", "inPlace":0, "time":70.0, ...}

// A resultRecord holds a record's values by their keys, as recordKey spells them.
type resultRecord map[string]string

// recordKeyAliases unites the keys of JSON and CSV, and of different releases.
var recordKeyAliases = map[string]string{"collective": "name", "#wrong": "wrong"}

func recordKey(text string) string {
	key := spelling.Fold(text)
	return cmp.Or(recordKeyAliases[key], key)
}

func (r resultRecord) isResult() bool {
	return r["name"] != "" && r["size"] != "" && r["inplace"] != ""
}

// count returns 0 unless the key's value is a plausible count.
func (r resultRecord) count(key string) int {
	count, err := strconv.ParseUint(r[key], 10, 20)
	if err != nil {
		return 0
	}
	return int(count)
}

// shape returns the communicator's shape, whose nodes are 0 if the record does not tell them.
//
// Under MPI the keys mislead. "ranks" counts all processes, "ranksPerNode" those of the communicator, and "nodes" is
// the one divided by the other. So "nodes" is believed only where the bandwidths show that all processes took part.
func (r resultRecord) shape() (nodes, ranks int) {
	if r["gpus"] != "" {
		return 1, r.count("gpus")
	}
	gpusPerProcess := r.count("gpusperrank")
	allRanks := r.count("ranks") * gpusPerProcess
	groupRanks := r.count("rankspernode") * gpusPerProcess
	collective, _ := parseOperation(r["name"]) // the run is refused later if this fails
	fits := func(ranks int) bool {
		target := sample.Target{Collective: collective, Ranks: ranks}
		return busRatio(r["algbw"], r["busbw"]).includes(target.BusFactor())
	}
	switch {
	case r.count("ranks") == 1:
		return 1, allRanks
	case groupRanks != allRanks && fits(allRanks):
		return r.count("nodes"), allRanks
	}
	return 0, groupRanks
}

// A recordParser gathers records into runs.
type recordParser struct {
	file *file
	run  *loggedRun // nil before the first record
	// runKeys are the values that all records of the run share.
	runKeys [5]string
	// halves are those that the run has timed. One that comes again starts the next run of a joined file.
	halves map[[5]string]bool
	// shapeRecord is the run's record with the highest bandwidth, whose digits tell the most.
	shapeRecord resultRecord
	lastRow     rowKey
}

func (p *recordParser) add(r resultRecord) {
	runKeys := [...]string{r["name"], r["gpus"], r["ranks"], r["rankspernode"], r["gpusperrank"]}
	half := [...]string{r["numcycle"], r["size"], r["type"], r["redop"], r["inplace"]}
	bytes, sizeErr := strconv.ParseUint(r["size"], 10, 64)
	key := rowKey{bytes: bytes, data: dataOf(r["type"], r["redop"])}
	// Small sizes can round to the same number of elements, and then follow each other.
	startsOver := p.halves[half] && key != p.lastRow
	if p.run == nil || runKeys != p.runKeys || startsOver {
		p.startRun(r, runKeys)
	}
	if len(p.halves) < maxRunRows {
		p.halves[half] = true
	}

	micros, _ := strconv.ParseFloat(r["time"], 64) // 0 is refused as a time
	isValidated := r["wrong"] != "N/A"
	measured := row{
		rowKey:       key,
		micros:       []float64{micros},
		busRatios:    []interval{busRatio(r["algbw"], r["busbw"])},
		wrong:        isValidated && r["wrong"] != "" && r["wrong"] != "0",
		isSecondHalf: key == p.lastRow && r["inplace"] != "0",
	}
	p.lastRow = key
	p.run.validationOff = p.run.validationOff && !isValidated
	if sizeErr != nil || !p.run.addRow(measured) {
		p.file.leaveOut(brokenRows)
	}
	if r.bandwidth() > p.shapeRecord.bandwidth() {
		p.shapeRecord = r
	}
}

func (r resultRecord) bandwidth() float64 {
	bandwidth, _ := strconv.ParseFloat(r["algbw"], 64) // 0 stands for no value
	return bandwidth
}

func (p *recordParser) startRun(first resultRecord, runKeys [5]string) {
	p.endRun()
	run := newLoggedRun()
	run.benchmark = first["name"]
	run.isRCCL = true
	run.validationOff = true // until a record shows otherwise
	run.hasFooter = true     // this format has none to miss
	*p = recordParser{file: p.file, run: run, runKeys: runKeys, halves: map[[5]string]bool{}, shapeRecord: first}
}

func (p *recordParser) endRun() {
	if p.run == nil {
		return
	}
	p.run.reportShape(p.shapeRecord.shape())
	p.file.finishRun(p.run)
	p.run = nil
}

func splitRecordLine(line string) []string {
	cells := strings.Split(line, ",")
	for i, cell := range cells {
		cells[i] = strings.Trim(cell, `" `)
	}
	return cells
}

// recordColumns returns the keys that a line names, or nil if it is not the header of such a CSV.
func recordColumns(line string) (keys []string) {
	for _, cell := range splitRecordLine(line) {
		keys = append(keys, recordKey(cell))
	}
	if !slices.Contains(keys, "inplace") || !slices.Contains(keys, "busbw") || !slices.Contains(keys, "name") {
		return nil
	}
	return keys
}

// readRecordCSV reads a file whose first line is such a header.
func readRecordCSV(f *file, text io.Reader) error {
	parser := &recordParser{file: f}
	var columns []string
	numRecords := 0
	err := eachLine(text, func(_ int, line string) {
		if header := recordColumns(line); header != nil {
			columns = header
			parser.endRun()
			return
		}
		record := recordOf(columns, splitRecordLine(line))
		if record.isResult() {
			numRecords++
			parser.add(record)
		} else if strings.TrimSpace(line) != "" {
			f.leaveOut(brokenRows)
		}
	})
	parser.endRun()
	if numRecords == 0 {
		return cmp.Or(err, errNoRows)
	}
	return err
}

// recordOf returns nil unless the cells fill the columns.
func recordOf(columns, cells []string) resultRecord {
	// Some releases write the nodes before the ranks, but leave them out of the header.
	if ranksAt := slices.Index(columns, "ranks"); ranksAt >= 0 && len(cells) == len(columns)+1 {
		columns = slices.Insert(slices.Clone(columns), ranksAt, "nodes")
	}
	if len(cells) != len(columns) {
		return nil
	}
	record := resultRecord{}
	for i, column := range columns {
		record[column] = cells[i]
	}
	return record
}
