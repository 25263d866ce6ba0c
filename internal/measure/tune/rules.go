package tune

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"gotuner/config"
	"gotuner/internal/job/loader"
	"gotuner/internal/job/settings"
	"gotuner/internal/job/trial"
	"gotuner/internal/measure/experiment"
)

// Rules are a whole policy. They end with a catch-all, so they mean the same under any fallback.
type Rules struct {
	Name  string   `json:"name"` // for people
	Lines []string `json:"lines"`
	// File is nil unless they are too many for a variable.
	File *RuleFile `json:"file,omitempty"`
}

// A RuleFile is where the ranks find some rules.
type RuleFile struct {
	Path        string `json:"path"`
	Fallback    string `json:"fallback"`
	Fingerprint string `json:"fingerprint"`
}

// mostInlineBytes is well below what Linux allows for one variable.
const mostInlineBytes = 96 << 10

// NewRules spells a file's fallback out as its last rule.
func NewRules(file *config.File, fallback config.Fallback) Rules {
	rules := Rules{Name: file.Name, Lines: config.Lines(file.Rules)}
	if _, err := os.Stat(file.Name); err == nil && len(rules.text()) > mostInlineBytes {
		path, _ := filepath.Abs(file.Name) // it exists
		rules.File = &RuleFile{path, fallback.String(), config.Fingerprint(file.Rules, fallback)}
	}

	leaveToNCCL := config.CatchAll()
	last := leaveToNCCL
	last.Choice.Cell = fallback.Cell()
	if len(rules.Lines) > 0 && rules.Lines[len(rules.Lines)-1] == leaveToNCCL.String() {
		return rules
	}
	rules.Lines = append(rules.Lines, last.String())
	return rules
}

func (r Rules) text() string { return strings.Join(r.Lines, "\n") + "\n" }

func (r Rules) parse() []config.Rule {
	file, err := config.Parse("", []byte(r.text()))
	if err != nil {
		return nil // the lines were written from rules
	}
	return file.Rules
}

// digest tells rules apart.
func (r Rules) digest() string { return config.Fingerprint(r.parse(), trial.Fallback) }

// FindBaseline returns the rule file that a job would get from this environment, or nil if there is none.
// It passes over the default file if that is the one which tuning into dir writes.
func FindBaseline(registry *settings.Registry, dir string) (*config.File, error) {
	if inline := registry.Read(settings.Rules).Text; inline != "" {
		return config.ParseInline(settings.Rules.Key, inline)
	}
	if path := registry.Read(settings.ConfigFile).Text; path != "" {
		if isSameFile(path, filepath.Join(dir, experiment.RuleFileName)) {
			return nil, fmt.Errorf("%s names the file that this run would replace; choose another --out",
				settings.ConfigFile.Key)
		}
		return config.Read(path)
	}
	_, err := os.Lstat(loader.DefaultFile)
	if errors.Is(err, fs.ErrNotExist) || isSameFile(".", dir) {
		return nil, nil
	}
	return config.Read("./" + loader.DefaultFile)
}

func isSameFile(a, b string) bool {
	first, firstErr := os.Stat(a)
	second, secondErr := os.Stat(b)
	return firstErr == nil && secondErr == nil && os.SameFile(first, second)
}

const noRules = "NCCL's choice"

// NCCLsChoice is the baseline of a job without rules.
func NCCLsChoice() Rules { return NewRules(&config.File{Name: noRules}, config.FallbackNCCL) }
