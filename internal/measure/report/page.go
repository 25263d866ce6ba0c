// Package report writes a result for people: as text, as a rule file, and as one self-contained HTML page.
//
// All three take their sentences from verdict.go, so that none claims more than another.
package report

import (
	"html/template"

	"gotuner/internal/measure/optimize"
)

// Page returns the HTML page.
func Page(result *optimize.Result, invocation Invocation) ([]byte, error) {
	functions := template.FuncMap{
		"verdict": Verdict, "setupVerdict": setupVerdict, "rulesFirst": rulesFirst, "ruleFile": RuleFile,
		"figure": figure, "cells": cells, "isTuned": isTuned, "missGroups": missGroups, "byGain": byGain,
		"hosts": hosts, "launchDates": launchDates, "setAside": setAside,
		"baselineChoices": baselineChoices, "lacksBaselineChoice": lacksBaselineChoice,
		"howToLearnChoice": func() string { return howToLearnChoice },
		"percent":          func(gain float64) float64 { return 100 * gain },
	}
	return render("page.html", functions, struct {
		*optimize.Result
		Invocation
	}{result, invocation})
}
