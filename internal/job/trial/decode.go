package trial

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"gotuner/config"
	"gotuner/internal/job/channels"
)

// maxFileBytes is the size of the largest switch. It has room for two rule files and all schedules.
const maxFileBytes = 64 << 20

// ReadSwitch reads a switch that is proposed in a launch's folder.
func ReadSwitch(launchDir string, number int) (*Switch, error) {
	path := filepath.Join(SwitchDir(launchDir, number), SwitchName)
	// Opening a FIFO would wait for a writer, so the kind of file is checked first.
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular() || info.Size() > maxFileBytes:
		return nil, fmt.Errorf("%s is no regular file of at most %d MiB", path, maxFileBytes>>20)
	}
	contents, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	return DecodeSwitch(contents)
}

// DecodeSwitch reads a switch's file, and refuses one that is not valid.
func DecodeSwitch(file []byte) (*Switch, error) {
	// The version is read alone first, because another version's fields may have other types.
	var header struct {
		Version int `json:"version"`
	}
	if err := json.Unmarshal(file, &header); err != nil {
		return nil, fmt.Errorf("it is not a switch: %w", err)
	}
	if header.Version != SwitchVersion {
		return nil, fmt.Errorf("it has format version %d, and this gotuner follows version %d",
			header.Version, SwitchVersion)
	}

	var s Switch
	decoder := json.NewDecoder(bytes.NewReader(file))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&s); err != nil {
		return nil, err
	}
	if err := cmp.Or(s.Plan.validate(), s.validateClocks()); err != nil {
		return nil, err
	}
	return &s, nil
}

func (s *Switch) validateClocks() error {
	for _, clock := range s.Clocks {
		if clock.CallsPerStep <= 0 {
			return errors.New("a clock has no calls per step")
		}
		if err := clock.validate(); err != nil {
			return err
		}
	}
	for _, barriers := range s.Barriers {
		if slices.ContainsFunc(barriers, func(b Barrier) bool { return b.Clock < 0 || b.Clock > len(s.Clocks) }) {
			return errors.New("a barrier names a clock that it does not have")
		}
	}
	return nil
}

// validate does not parse the rules.
func (p *Plan) validate() error {
	switch {
	case len(p.Classes) > MaxClasses:
		return fmt.Errorf("it has %d classes, and the limit is %d", len(p.Classes), MaxClasses)
	case p.Rival != nil && (p.Classes != nil || p.Rival.Rules == ""):
		return errors.New("a rival needs rules, and no classes beside it")
	case p.Rival != nil:
		return p.Rival.Schedule.validate(RivalCandidate + 1)
	}
	for i, class := range p.Classes {
		if err := class.validate(); err != nil {
			return fmt.Errorf("class %d: %w", i, err)
		}
	}
	return nil
}

func (c *Class) validate() error {
	candidates := 1 + len(c.Choices)
	switch {
	case c.Nodes < 1 || c.Ranks < 1:
		return fmt.Errorf("no communicator has %d nodes and %d ranks", c.Nodes, c.Ranks)
	case candidates > MaxCandidates:
		return fmt.Errorf("it has %d candidates, and the limit is %d", candidates, MaxCandidates)
	}
	for _, choice := range c.Choices {
		if choice.Cell < 0 || choice.Cell >= config.NumCells {
			return fmt.Errorf("the cost table has no cell %d", choice.Cell)
		}
		if choice.Channels > channels.Most {
			return fmt.Errorf("it asks for %d channels, and the limit is %d", choice.Channels, channels.Most)
		}
	}
	named := slices.Clone(c.Schedule)
	for i := range named {
		named[i] &^= Pilot
	}
	return cmp.Or(c.Calls.validate(), named.validate(candidates))
}

func (c Calls) validate() error {
	switch {
	case c.Collective < 0 || c.Collective >= config.NumCollectives:
		return fmt.Errorf("%s is not one collective", c.Collective)
	case c.Min > c.Max:
		return fmt.Errorf("no size is from %d to %d", c.Min, c.Max)
	}
	return nil
}

func (s Schedule) validate(candidates int) error {
	switch {
	case len(s) > MaxSteps:
		return fmt.Errorf("it has %d steps, and the limit is %d", len(s), MaxSteps)
	case len(s) > 0 && int(slices.Max(s)) >= candidates:
		return fmt.Errorf("it schedules candidate %d, which it does not have", slices.Max(s))
	}
	return nil
}
