package config_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"gotuner/config"
)

func TestCommentsStayWithTheirLinesHoweverTheFileIsSaved(t *testing.T) {
	const text = "Our rules\n" +
		"collective,min_bytes,max_bytes,algo,proto,channels,nodes,ranks,notes\n" +
		"\"# small, and \"\"hot\"\"\",,,,,,,,\n" +
		"allreduce,0,1M,tree,ll,*,*,*,for TP # measured\n" +
		"\n" +
		"*,0,max,*,*,*,*,*,\n"
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
	require.NoError(t, err)

	for form, contents := range map[string]string{
		"plain":  text,
		"CRLF":   "\uFEFF" + strings.ReplaceAll(text, "\n", "\r\n"),
		"CR":     strings.ReplaceAll(text, "\n", "\r"),
		"UTF-16": wide,
	} {
		path := filepath.Join(t.TempDir(), "rules.csv")
		require.NoError(t, os.WriteFile(path, []byte(contents), 0o644))
		file, err := config.Read(path)
		require.NoError(t, err)
		lines, err := config.ReadLines(path)
		require.NoError(t, err)
		assert.Equal(t, []string{"# Our rules", "", `# small, and "hot"`, "# for TP # measured", "", ""},
			config.Comments(lines, file.Rules), form)
	}
}
