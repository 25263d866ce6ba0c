package benchlog

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strconv"
	"strings"

	"gotuner/config"
)

// maxJSONBytes bounds memory, since a decoder holds a whole value.
const maxJSONBytes = 32 << 20

// A looseNumber is a number that nccl-tests may write as null, or as a string such as "nan".
type looseNumber float64

func (n *looseNumber) UnmarshalJSON(text []byte) error {
	value, _ := strconv.ParseFloat(strings.Trim(string(text), `"`), 64) // 0 stands for no value
	*n = looseNumber(value)
	return nil
}

type jsonConfig struct {
	Threads    int `json:"nthreads"`
	GPUs       int `json:"ngpus"`
	Aggregated int `json:"aggregated_iterations"`
	Validation int `json:"validation"`
	Graph      int `json:"graph"`
	Blocking   any `json:"blocking_collectives"`
	Devices    []struct {
		Group int    `json:"group"`
		PID   int    `json:"pid"`
		Host  string `json:"hostname"`
		Bus   string `json:"device_hex"`
		Name  string `json:"device_info"`
	} `json:"devices"`
}

type jsonHalf struct {
	Time    looseNumber `json:"time"`
	CPUTime looseNumber `json:"cpu_time"`
	Wrong   looseNumber `json:"nwrong"`
}

type jsonResult struct {
	Size       looseNumber `json:"size"`
	Type       string      `json:"type"`
	RedOp      string      `json:"redop"`
	OutOfPlace *jsonHalf   `json:"out_of_place"`
	InPlace    *jsonHalf   `json:"in_place"`
}

// readJSON decodes key by key, so that a run that died still gives its rows.
// The environment holds secrets, so neither it nor the decoder's errors, which quote the input, are ever shown.
func (f *file) readJSON(text io.Reader) error {
	limited := &io.LimitedReader{R: text, N: maxJSONBytes}
	decoder, d := json.NewDecoder(limited), newDraft()
	_, err := decoder.Token()
	for err == nil && decoder.More() {
		var key json.Token
		if key, err = decoder.Token(); err == nil {
			err = f.readJSONValue(decoder, key, d)
		}
	}
	switch {
	case limited.N == 0:
		return fmt.Errorf("a JSON log larger than the limit of %d MiB", maxJSONBytes>>20)
	case d.devices == nil:
		return errors.New("JSON, but not a log of nccl-tests")
	}
	f.finish(d)
	return nil
}

func (f *file) readJSONValue(decoder *json.Decoder, key json.Token, d *draft) (err error) {
	var list []string
	switch key {
	case "args":
		err = decoder.Decode(&list)
		d.readArguments(list)
	case "env":
		err = decoder.Decode(&list)
		d.readEnvironment(list)
	case "nccl_version":
		var code int
		err = decoder.Decode(&code)
		d.setup.NCCL = formatVersion(code)
	case "config":
		var c jsonConfig
		err = decoder.Decode(&c)
		d.readConfig(c)
	case "results":
		for _, err = decoder.Token(); err == nil && decoder.More(); {
			var result jsonResult
			if err = decoder.Decode(&result); err != nil || !d.addResult(result) {
				f.leaveOut(brokenRows)
			}
		}
		if err == nil {
			_, err = decoder.Token()
		}
	case "out_of_bounds":
		var footer struct{ Count looseNumber }
		err = decoder.Decode(&footer)
		d.done, d.failed = err == nil, d.failed || footer.Count != 0
	default:
		err = decoder.Decode(new(json.RawMessage))
	}
	return err
}

func (d *draft) readArguments(arguments []string) {
	if len(arguments) > 0 {
		d.program = filepath.Base(arguments[0])
	}
	if mode := after(arguments, "-R") + after(arguments, "--local_register"); mode != "" && mode != "0" {
		d.modes = append(d.modes, "registered buffers")
	}
}

func (d *draft) readEnvironment(variables []string) {
	d.nothingSet = true
	for _, variable := range variables {
		switch key, value, _ := strings.Cut(variable, "="); key {
		case "NCCL_ALGO":
			d.algo = value
		case "NCCL_PROTO":
			d.proto = value
		case "NCCL_TUNER_PLUGIN", "NCCL_CONF_FILE", "NCCL_MIN_NCHANNELS", "NCCL_MAX_NCHANNELS":
			d.nothingSet = false
		}
	}
}

func (d *draft) readConfig(c jsonConfig) {
	d.perDevice, d.aggregated, d.unvalidated = c.Threads*c.GPUs, c.Aggregated > 1, c.Validation == 0
	if c.Graph > 0 {
		d.modes = append(d.modes, "graphs")
	}
	if fmt.Sprint(c.Blocking) == "true" {
		d.modes = append(d.modes, "blocking")
	}
	for _, dev := range c.Devices {
		if dev.Group == 0 {
			d.devices = append(d.devices, device{dev.Host, strconv.Itoa(dev.PID), dev.Bus, dev.Name})
		}
	}
}

func (d *draft) addResult(result jsonResult) bool {
	var times []float64
	wrong := false
	for _, half := range []*jsonHalf{result.OutOfPlace, result.InPlace} {
		if half != nil {
			times, wrong = append(times, float64(half.Time+half.CPUTime)), wrong || half.Wrong != 0
			d.cpuTime = d.cpuTime || half.CPUTime != 0
		}
	}
	data := strings.TrimSuffix(strings.TrimSpace(result.Type+" "+result.RedOp), " none")
	return result.Size >= 0 && result.Size < 1<<63 && d.addRow(rowKey{uint64(result.Size), data, config.LeaveToNCCL()}, times, wrong)
}
