// Package report writes a result for people: as text, as a rule file, and as one self-contained HTML page.
package report

import (
	"bytes"
	_ "embed"
	"html/template"

	"gotuner/internal/measure/optimize"
)

//go:embed page.html
var pageTemplate string

// Page returns the HTML page. The input is text that says what the samples were read from.
func Page(result *optimize.Result, input string) ([]byte, error) {
	functions := template.FuncMap{"verdict": Verdict, "ruleFile": RuleFile, "figure": figure, "cells": cells}
	page, err := template.New("page").Funcs(functions).Parse(pageTemplate)
	if err != nil {
		return nil, err
	}
	var html bytes.Buffer
	err = page.Execute(&html, map[string]any{"Result": result, "Input": input})
	return html.Bytes(), err
}
