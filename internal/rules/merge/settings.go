package merge

import (
	"errors"
	"slices"

	"gotuner/internal/job/origin"
)

// A SettingConflict is a variable of which two files record different values.
type SettingConflict struct {
	Name   string    `json:"name"`
	Files  [2]string `json:"files"`
	Values [2]string `json:"values"`
}

// joinSettings gives the result every file's settings. A variable holds for a whole job, so it has only one value.
func (m *merger) joinSettings() {
	m.settings = origin.Settings{}
	firstWith := map[string]int{}
	for i, in := range m.inputs {
		for _, name := range in.settings.Names() {
			first, isSet := firstWith[name]
			switch {
			case !isSet:
				firstWith[name], m.settings[name] = i, in.settings[name]
			case m.settings[name] != in.settings[name] && first >= m.Preferred:
				m.SettingConflicts = append(m.SettingConflicts, SettingConflict{
					name, [2]string{m.inputs[first].Name, in.Name}, [2]string{m.settings[name], in.settings[name]},
				})
			}
		}
	}
}

// checkSettings warns of rules that will run under settings which they were not measured with.
func (m *merger) checkSettings() error {
	for _, name := range m.settings.Names() {
		lacks := func(in *Input) bool { value, isSet := in.settings[name]; return !isSet || value != m.settings[name] }
		if m.Span && slices.ContainsFunc(m.inputs, lacks) {
			return errors.New("the files were measured with different values of " + name +
				", so nothing is known of the scales between them; leave out --span")
		}
		for _, in := range m.inputs {
			if lacks(in) {
				m.warnf("%s was not measured with %s=%s, which now holds for its rules too",
					in.Name, name, m.settings[name])
			}
		}
	}
	return nil
}
