package benchlog

import (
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
	Threads              int          `json:"nthreads"` // per process
	GPUs                 int          `json:"ngpus"`    // per thread
	AggregatedIterations int          `json:"aggregated_iterations"`
	Validation           int          `json:"validation"`
	GraphLaunches        int          `json:"graph"`
	Blocking             any          `json:"blocking_collectives"` // nccl-tests writes a boolean as a string
	Devices              []jsonDevice `json:"devices"`
}

type jsonDevice struct {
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
}

// A looseNumber is a number that nccl-tests may write as null, or as a string such as "nan".
type looseNumber float64

func (n *looseNumber) UnmarshalJSON(text []byte) error {
	value, _ := strconv.ParseFloat(strings.Trim(string(text), `"`), 64) // 0 stands for no value
	*n = looseNumber(value)
	return nil
}

// A jsonParser reads a JSON log, which holds one run. It decodes key by key, so that a run that died still gives its
// rows. Each of its methods keeps what was decoded before an error.
type jsonParser struct {
	file    *file
	decoder *json.Decoder
	run     *loggedRun
}

func readJSON(f *file, text io.Reader) error {
	limited := &io.LimitedReader{R: text, N: maxJSONBytes}
	parser := &jsonParser{file: f, decoder: json.NewDecoder(limited), run: newLoggedRun()}
	// The decoder's errors quote the log, whose environment holds secrets, so they are never shown.
	// A log that breaks off is reported as a run that died.
	_ = parser.readObject()
	if limited.N == 0 {
		return fmt.Errorf("a JSON log larger than the limit of %d MiB", maxJSONBytes>>20)
	}
	if len(parser.run.devices) == 0 {
		return errors.New("JSON, but not a log of nccl-tests")
	}
	f.finishRun(parser.run)
	return nil
}

func (p *jsonParser) readObject() error {
	if err := p.skipDelimiter(); err != nil {
		return err
	}
	for p.decoder.More() {
		key, err := p.decoder.Token()
		if err != nil {
			return err
		}
		if err := p.readValue(key); err != nil {
			return err
		}
	}
	return nil
}

// skipDelimiter reads the brace or bracket that opens or closes an object or array.
func (p *jsonParser) skipDelimiter() error {
	_, err := p.decoder.Token()
	return err
}

func (p *jsonParser) readValue(key json.Token) error {
	switch key {
	case "args":
		return p.readArguments()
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
		var ignored json.RawMessage
		return p.decoder.Decode(&ignored)
	}
}

func (p *jsonParser) readArguments() error {
	var arguments []string
	err := p.decoder.Decode(&arguments)
	if len(arguments) > 0 {
		p.run.benchmark = filepath.Base(arguments[0])
	}
	registration := fieldAfter(arguments, "-R") + fieldAfter(arguments, "--local_register")
	if registration != "" && registration != "0" {
		p.run.modes = append(p.run.modes, modeRegistered)
	}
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
	p.run.ncclVersion = formatVersion(code)
	return err
}

func (p *jsonParser) readConfig() error {
	var c jsonConfig
	err := p.decoder.Decode(&c)
	run := p.run
	run.ranksPerDevice = c.Threads * c.GPUs
	run.aggregated = c.AggregatedIterations > 1
	run.validationOff = c.Validation == 0
	if c.GraphLaunches > 0 {
		run.modes = append(run.modes, modeGraphs)
	}
	if fmt.Sprint(c.Blocking) == "true" {
		run.modes = append(run.modes, modeBlocking)
	}
	for _, d := range c.Devices {
		// With NCCL_TESTS_SPLIT each group is a communicator of its own, and the rows are about one of them.
		if d.Group == 0 {
			pid := strconv.Itoa(d.PID)
			run.devices = append(run.devices, device{host: d.Host, pid: pid, bus: d.Bus, model: d.Model})
		}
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
		r.wrong = r.wrong || result.NumWrong != 0
		p.run.hasCPUTimes = p.run.hasCPUTimes || result.CPUTime != 0
	}
	// Converting a float beyond this range, or NaN, would give an arbitrary size.
	sizeFits := 0 <= decoded.Size && decoded.Size < 1<<63
	if !sizeFits {
		return false
	}
	r.bytes = uint64(decoded.Size)
	data := strings.TrimSpace(decoded.Type + " " + decoded.Reduction)
	r.data = strings.TrimSuffix(data, " "+noReduction)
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
