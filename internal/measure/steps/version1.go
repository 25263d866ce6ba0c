package steps

import (
	"encoding/json"
	"errors"
)

// A version1Pattern is how version 1 of tune's folders describes a step: as so many rounds of some calls, of which the
// last in Marker begins one.
type version1Pattern struct {
	Round []struct {
		Kind
		Times int `json:"times"`
	} `json:"round"`
	Marker []Kind `json:"marker"`
	Rounds int    `json:"rounds"`
}

// UnmarshalJSON reads a pattern of any version.
func (pattern *Pattern) UnmarshalJSON(text []byte) error {
	type withoutMethods Pattern
	var stored struct {
		withoutMethods
		version1Pattern
	}
	if err := json.Unmarshal(text, &stored); err != nil {
		return err
	}
	*pattern = Pattern(stored.withoutMethods)
	if len(stored.Marker) > 0 {
		pattern.Mark, pattern.JobSteps = stored.Marker[len(stored.Marker)-1], 1
		for _, repeated := range stored.Round {
			if repeated.Kind == pattern.Mark || repeated.ofAnySize() == pattern.Mark {
				pattern.Marks += repeated.Times * stored.Rounds
			}
		}
	}
	if pattern.Marks < 1 || pattern.JobSteps < 1 {
		return errors.New("its pattern describes no step")
	}
	return nil
}
