package benchlog

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strconv"
	"strings"
)

// maxJSONBytes bounds memory, since a decoder holds a whole value.
const maxJSONBytes = 32 << 20

// jsonConfig is the value of "config" in the JSON that nccl-tests writes under -J.
type jsonConfig struct {
	Threads              uint16       `json:"nthreads"` // per process
	GPUs                 uint16       `json:"ngpus"`    // per thread
	AggregatedIterations int          `json:"aggregated_iterations"`
	Validation           int          `json:"validation"`
	GraphLaunches        int          `json:"graph"`
	Blocking             any          `json:"blocking_collectives"` // nccl-tests writes a boolean as a string
	Devices              []jsonDevice `json:"devices"`
}

type jsonDevice struct {
	Rank  *int   `json:"rank"` // the process's first
	Group int    `json:"group"`
	PID   int    `json:"pid"`
	Host  string `json:"hostname"`
	Bus   string `json:"device_hex"`
	Model string `json:"device_info"`
}

// A jsonRow is an element of "results".
type jsonRow struct {
	Size       looseNumber `json:"size"`
	Type       string      `json:"type"`
	Reduction  string      `json:"redop"`
	OutOfPlace *jsonResult `json:"out_of_place"`
	InPlace    *jsonResult `json:"in_place"`
}

// A jsonResult has either a time or a CPU time.
type jsonResult struct {
	Time     looseNumber `json:"time"`
	CPUTime  looseNumber `json:"cpu_time"`
	NumWrong looseNumber `json:"nwrong"`
	// The digits of the bandwidths tell how they were rounded.
	AlgBW json.RawMessage `json:"alg_bw"`
	BusBW json.RawMessage `json:"bus_bw"`
}

// A looseNumber is a number that nccl-tests may write as null, or as a string such as "nan".
type looseNumber float64

func (n *looseNumber) UnmarshalJSON(text []byte) error {
	value, _ := strconv.ParseFloat(strings.Trim(string(text), `"`), 64) // 0 stands for no value
	*n = looseNumber(value)
	return nil
}

// A jsonParser reads a sequence or an array of objects. Each is a run of nccl-tests, or a record of rccl-tests
// (records.go). It decodes key by key, so that a run that died still gives its rows. Each of its methods keeps what was
// decoded before an error.
type jsonParser struct {
	file    *file
	decoder *json.Decoder
	records recordParser
	hasLog  bool // some object was a run or a record

	// The current object is read as both, until its end shows which it is.
	run    *loggedRun
	record resultRecord
}

func readJSON(f *file, text io.Reader) error {
	limited := &io.LimitedReader{R: text, N: maxJSONBytes}
	parser := &jsonParser{file: f, decoder: json.NewDecoder(limited), records: recordParser{file: f}}
	// The decoder's errors quote the log, whose environment holds secrets, so they are never shown.
	err := parser.readObjects()
	parser.records.endRun()
	// A log that only breaks off is reported as a run that died.
	isAtEnd := errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)
	switch {
	case limited.N == 0:
		return fmt.Errorf("the rest of a JSON log that is larger than the limit of %d MiB", maxJSONBytes>>20)
	case !parser.hasLog:
		return errors.New("JSON, but not a log of nccl-tests")
	case !isAtEnd:
		return fmt.Errorf("all that follows byte %d, where the JSON is garbled", parser.decoder.InputOffset())
	}
	return nil
}

// readObjects always ends in an error, which is io.EOF for a whole file.
func (p *jsonParser) readObjects() error {
	for {
		token, err := p.decoder.Token()
		if err != nil {
			return err
		}
		if token != json.Delim('{') {
			continue // the brackets of an array
		}
		p.run = newLoggedRun()
		p.record = resultRecord{}
		err = p.readObject()
		p.finishObject(err == nil)
		if err != nil {
			return err
		}
	}
}

func (p *jsonParser) finishObject(isWhole bool) {
	switch {
	case len(p.run.devices.byRank) > 0 || p.run.rows.numAdded > 0:
		p.hasLog = true
		p.file.finishRun(p.run)
	case isWhole && p.record.isResult():
		p.hasLog = true
		p.records.add(p.record)
	case p.hasLog:
		p.file.leaveOut(brokenRows)
	}
}

// readObject reads from behind the opening brace.
func (p *jsonParser) readObject() error {
	for p.decoder.More() {
		key, err := p.decoder.Token()
		if err != nil {
			return err
		}
		if err := p.readValue(fmt.Sprint(key)); err != nil {
			return err
		}
	}
	return p.skipDelimiter()
}

// skipDelimiter reads the brace or bracket that opens or closes an object or array.
func (p *jsonParser) skipDelimiter() error {
	_, err := p.decoder.Token()
	return err
}

func (p *jsonParser) readValue(key string) error {
	switch key {
	case "args":
		return p.readArguments()
	case "start_time":
		return p.readStart()
	case "env":
		return p.readEnvironment()
	case "nccl_version":
		return p.readVersion()
	case "config":
		return p.readConfig()
	case "results":
		return p.readRows()
	case "out_of_bounds":
		return p.readFooter()
	default:
		var value json.RawMessage
		err := p.decoder.Decode(&value)
		p.record[recordKey(key)] = strings.Trim(string(value), `"`)
		return err
	}
}

func (p *jsonParser) readArguments() error {
	var arguments []string
	err := p.decoder.Decode(&arguments)
	if len(arguments) > 0 {
		p.run.benchmark = filepath.Base(arguments[0])
	}
	p.run.readArguments(arguments)
	return err
}

func (p *jsonParser) readStart() error {
	var date string
	err := p.decoder.Decode(&date)
	p.run.noteStart(date)
	return err
}

func (p *jsonParser) readEnvironment() error {
	var variables []string
	err := p.decoder.Decode(&variables)
	p.run.environment.isComplete = true
	for _, variable := range variables {
		name, value, _ := strings.Cut(variable, "=")
		p.run.environment.set(name, value)
	}
	return err
}

func (p *jsonParser) readVersion() error {
	var code int
	err := p.decoder.Decode(&code)
	p.run.release = formatVersion(code)
	return err
}

func (p *jsonParser) readConfig() error {
	var text json.RawMessage
	var c jsonConfig
	var all map[string]any
	if err := p.decoder.Decode(&text); err != nil {
		return err
	}
	err := cmp.Or(json.Unmarshal(text, &c), json.Unmarshal(text, &all))
	run := p.run
	for key, value := range all {
		if value != nil {
			run.addMode(modeOfKey(key, fmt.Sprint(value)))
		}
	}
	run.layout = describeLayout(uint64(c.Threads), uint64(c.GPUs))
	run.ranksPerDevice = int(c.Threads) * int(c.GPUs)
	run.aggregated = c.AggregatedIterations > 1
	run.validationOff = c.Validation == 0
	if c.GraphLaunches > 0 {
		run.addMode(modeGraphs)
	}
	if fmt.Sprint(c.Blocking) == "true" {
		run.addMode(modeBlocking)
	}
	for i, d := range c.Devices {
		rank := cmp.Or(d.Rank, new(i*run.ranksPerDevice))
		run.devices.add(*rank, device{
			group: strconv.Itoa(d.Group), host: d.Host, pid: strconv.Itoa(d.PID), bus: d.Bus, model: d.Model,
		})
	}
	return err
}

func (p *jsonParser) readRows() error {
	if err := p.skipDelimiter(); err != nil {
		return err
	}
	for p.decoder.More() {
		var decoded jsonRow
		if err := p.decoder.Decode(&decoded); err != nil {
			p.file.leaveOut(brokenRows)
			return err
		}
		added := p.addRow(decoded)
		if !added {
			p.file.leaveOut(brokenRows)
		}
	}
	return p.skipDelimiter()
}

// addRow reports false if the row's size or times are unusable.
func (p *jsonParser) addRow(decoded jsonRow) bool {
	var r row
	for _, result := range []*jsonResult{decoded.OutOfPlace, decoded.InPlace} {
		if result == nil {
			continue
		}
		r.micros = append(r.micros, float64(result.Time+result.CPUTime))
		r.busRatios = append(r.busRatios, busRatio(string(result.AlgBW), string(result.BusBW)))
		r.wrong = r.wrong || result.NumWrong != 0
		p.run.hasCPUTimes = p.run.hasCPUTimes || result.CPUTime != 0
	}
	// Converting a float beyond this range, or NaN, would give an arbitrary size.
	sizeFits := 0 <= decoded.Size && decoded.Size < 1<<63
	if !sizeFits {
		return false
	}
	r.bytes = uint64(decoded.Size)
	r.data = dataOf(decoded.Type, decoded.Reduction)
	return p.run.addRow(r)
}

func (p *jsonParser) readFooter() error {
	var footer struct {
		NumWrong looseNumber `json:"count"`
	}
	err := p.decoder.Decode(&footer)
	p.run.hasFooter = err == nil
	if footer.NumWrong != 0 {
		p.run.hasWrongValues = true
	}
	return err
}
