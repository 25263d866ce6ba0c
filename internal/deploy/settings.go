package deploy

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"gotuner/config"
	"gotuner/internal/job/tunerlib"
	"gotuner/internal/measure/experiment"
)

// assignment has groups for the name, and for the value in double quotes, in single quotes or bare.
var assignment = regexp.MustCompile(`^(?:export\s+)?([A-Za-z_]\w*)\s*=\s*(?:"(.*)"|'(.*)'|(.*?))(?:\s+#.*)?$`)

// readSettings returns the NAME=value lines of the folder's nccl.env, if it has one.
func (s Source) readSettings() (variables []string, err error) {
	if s.folder == "" {
		return nil, nil
	}
	path := filepath.Join(s.folder, experiment.SettingsName)
	lines, err := config.ReadLines(path)
	if errors.Is(err, os.ErrNotExist) {
		return nil, nil
	}
	for i, line := range lines {
		line = strings.TrimSpace(line)
		switch parts := assignment.FindStringSubmatch(line); {
		case line == "" || line[0] == '#':
		case parts == nil:
			return nil, fmt.Errorf("%s:%d: write NAME=value", path, i+1)
		case tunerlib.IsOursToSet(parts[1]):
			return nil, fmt.Errorf("%s:%d: gotuner sets %s itself", path, i+1, parts[1])
		default:
			variables = append(variables, parts[1]+"="+parts[2]+parts[3]+parts[4])
		}
	}
	return variables, err
}
