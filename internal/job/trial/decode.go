package trial

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"

	"gotuner/config"
)

// MaxFileBytes is the size of the largest plan. It has room for two rule files and all schedules.
const MaxFileBytes = 64 << 20

// maxChannels is the most that a communicator has. NCCL can crash on more.
const maxChannels = 64

// Decode reads a plan's file, and refuses one that is not valid.
func Decode(file []byte) (*Plan, error) {
	var plan Plan
	if err := decodeStrictly(file, "plan", FormatVersion, &plan); err != nil {
		return nil, err
	}
	if err := plan.Validate(); err != nil {
		return nil, err
	}
	return &plan, nil
}

func decodeStrictly(file []byte, kind string, newestVersion int, into any) error {
	// The version is read alone first, because another version's fields may have other types.
	var header struct {
		Version int `json:"version"`
	}
	if err := json.Unmarshal(file, &header); err != nil {
		return fmt.Errorf("it is not a %s: %w", kind, err)
	}
	if header.Version < 1 || header.Version > newestVersion {
		return fmt.Errorf("it has format version %d, and this gotuner reads up to version %d",
			header.Version, newestVersion)
	}
	decoder := json.NewDecoder(bytes.NewReader(file))
	decoder.DisallowUnknownFields()
	return decoder.Decode(into)
}

// Validate says why the plugin would refuse the plan, or returns nil. It does not parse the rules.
func (p Plan) Validate() error {
	if p.Capacity < 0 || p.Capacity > MaxCapacity {
		return fmt.Errorf("the capacity %d is not from 0 to %d", p.Capacity, MaxCapacity)
	}
	if len(p.Classes) > MaxClasses {
		return fmt.Errorf("it has %d classes, and the limit is %d", len(p.Classes), MaxClasses)
	}
	if _, err := config.ParseFallback(p.Baseline.Fallback); err != nil {
		return fmt.Errorf("the baseline: %w", err)
	}
	if p.Alternative != nil {
		if _, err := config.ParseFallback(p.Alternative.Fallback); err != nil {
			return fmt.Errorf("the alternative: %w", err)
		}
	}
	for i, class := range p.Classes {
		if err := class.validate(p.Alternative != nil); err != nil {
			return fmt.Errorf("class %d: %w", i, err)
		}
	}
	return nil
}

func (c *Class) validate(hasAlternative bool) error {
	candidates := 1 + len(c.Choices)
	switch {
	case c.Nodes < 1 || c.Ranks < 1:
		return fmt.Errorf("no communicator has %d nodes and %d ranks", c.Nodes, c.Ranks)
	case c.Clock.CallsPerBlock == 0:
		return errors.New("its clock has no calls per block")
	case len(c.Schedule) > MaxBlocks:
		return fmt.Errorf("it has %d blocks, and the limit is %d", len(c.Schedule), MaxBlocks)
	case candidates > MaxCandidates:
		return fmt.Errorf("it has %d candidates, and the limit is %d", candidates, MaxCandidates)
	case hasAlternative && len(c.Choices) > 0:
		return errors.New("it has choices, although the plan has an alternative")
	case hasAlternative:
		candidates++
	}
	for _, calls := range []Calls{c.Calls, c.Clock.Calls} {
		if calls.Collective < 0 || calls.Collective >= config.NumCollectives {
			return fmt.Errorf("%s is not one collective", calls.Collective)
		}
		if calls.Min > calls.Max {
			return fmt.Errorf("no size is from %d to %d", calls.Min, calls.Max)
		}
	}
	for _, choice := range c.Choices {
		if choice.Cell < 0 || choice.Cell >= config.NumAlgorithms*config.NumProtocols {
			return fmt.Errorf("the cost table has no cell %d", choice.Cell)
		}
		if choice.Channels > maxChannels {
			return fmt.Errorf("it asks for %d channels, and the limit is %d", choice.Channels, maxChannels)
		}
	}
	for _, candidate := range append([]int{c.Then}, c.Schedule...) {
		if candidate < 0 || candidate >= candidates {
			return fmt.Errorf("it schedules candidate %d, which it does not have", candidate)
		}
	}
	return nil
}
