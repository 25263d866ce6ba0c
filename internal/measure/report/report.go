// Package report renders an optimization as one self-contained HTML page.
package report

import (
	"bytes"
	_ "embed"
	"html/template"
	"slices"

	"gotuner/internal/measure/benchlog"
	"gotuner/internal/measure/optimize"
)

//go:embed page.html
var page string

type section struct {
	*optimize.Comparison
	Rules  []*optimize.Rule
	Figure template.HTML
}

// Render returns the page.
func Render(result *optimize.Result, inventory *benchlog.Inventory) ([]byte, error) {
	var sections []section
	for _, c := range result.Comparisons {
		s := section{Comparison: c}
		for _, rule := range result.Rules {
			if slices.ContainsFunc(c.Rows, func(row optimize.Row) bool { return rule.Covers(c.Setup, row.Bytes) }) {
				s.Rules = append(s.Rules, rule)
			}
		}
		var err error
		if s.Figure, err = figure(c, s.Rules); err != nil {
			return nil, err
		}
		sections = append(sections, s)
	}
	t, err := template.New("page").Parse(page)
	if err != nil {
		return nil, err
	}
	var html bytes.Buffer
	err = t.Execute(&html, map[string]any{"Result": result, "Sections": sections, "Inventory": inventory})
	return html.Bytes(), err
}
