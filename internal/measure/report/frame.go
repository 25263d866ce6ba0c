package report

import (
	"bytes"
	"embed"
	"html/template"
	"time"

	"gotuner/internal/job/version"
	"gotuner/internal/measure/report/bytesize"
)

//go:embed *.html style.css
var templates embed.FS

// An Invocation is the run of gotuner that makes a page.
type Invocation struct {
	Command string // as a shell would take it
	Date    time.Time
	Input   string // says what the samples were read from
}

// render makes a self-contained page. The file of templates defines "title" and "body", which frame.html joins
// with the style sheet. Besides its own functions, it may call those that every page needs.
func render(file string, functions template.FuncMap, data any) ([]byte, error) {
	common := template.FuncMap{
		"where":   bytesize.Where,
		"share":   share,
		"version": version.String,
		"date":    func(t time.Time) string { return t.Format(dateLayout + " MST") },
	}
	page, err := template.New("frame.html").Funcs(common).Funcs(functions).
		ParseFS(templates, "frame.html", "style.css", file)
	if err != nil {
		return nil, err
	}
	var html bytes.Buffer
	err = page.Execute(&html, data)
	return html.Bytes(), err
}
