package diff

import (
	"maps"

	"gotuner/internal/job/origin"
)

// A SettingDifference is a variable that two files do not record alike. A side that lacks it is nil.
type SettingDifference struct {
	Name string  `json:"name"`
	A    *string `json:"a"`
	B    *string `json:"b"`
}

// CompareSettings returns the differences in the order of their names. It never returns nil.
func CompareSettings(a, b origin.Settings) []SettingDifference {
	all := origin.Settings{}
	maps.Copy(all, a)
	maps.Copy(all, b)
	differences := []SettingDifference{}
	for _, name := range all.Names() {
		d := SettingDifference{name, valueIn(a, name), valueIn(b, name)}
		if d.A == nil || d.B == nil || *d.A != *d.B {
			differences = append(differences, d)
		}
	}
	return differences
}

func valueIn(settings origin.Settings, name string) *string {
	if value, isSet := settings[name]; isSet {
		return &value
	}
	return nil
}
