package sheet_test

import (
	"bufio"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gotuner/internal/text/sheet"
)

func TestDecodeFollowsTheByteOrderMark(t *testing.T) {
	for name, encoded := range map[string]string{
		"UTF-8":           "a,é",
		"UTF-8 with mark": "\xef\xbb\xbfa,é",
		"UTF-16LE":        "\xff\xfea\x00,\x00\xe9\x00",
		"UTF-16BE":        "\xfe\xff\x00a\x00,\x00\xe9",
	} {
		text, err := io.ReadAll(sheet.Decode(strings.NewReader(encoded)))
		require.NoError(t, err, name)
		assert.Equal(t, "a,é", string(text), name)
	}
}

func TestLinesDoNotDependOnHowTheTextArrives(t *testing.T) {
	for text, want := range map[string][]string{
		"":             nil,
		"a\nb\r\nc\rd": {"a", "b", "c", "d"},
		"a\r":          {"a"},
		"\r\n\n\r\ra":  {"", "", "", "", "a"},
	} {
		for _, reader := range []io.Reader{strings.NewReader(text), iotest.OneByteReader(strings.NewReader(text))} {
			scanner := bufio.NewScanner(reader)
			scanner.Split(sheet.ScanLines)
			var lines []string
			for scanner.Scan() {
				lines = append(lines, scanner.Text())
			}
			require.NoError(t, scanner.Err())
			assert.Equal(t, want, lines, "%q", text)
		}
	}
}

func TestSplit(t *testing.T) {
	for _, c := range []struct{ name, line, cells string }{
		{"commas", "a, b ,,c", "a|b||c"},
		{"semicolons", "a;1,5;c", "a|1,5|c"},
		{"semicolons among more commas", "1,0,0;2,0;3,0;4,0;5,0;6,0;7,0;8,0", "1,0,0|2,0|3,0|4,0|5,0|6,0|7,0|8,0"},
		{"tabs", "a\t\t1,024", "a||1,024"},
		{"tabs as padding", "a\t,\tb,\tc,\td,\te,\tf,\tg,\th", "a|b|c|d|e|f|g|h"},
		{"padded quotes", "\"a;b;c\" ,\t\"1,024\"", "a;b;c|1,024"},
		{"doubled quote", `"5""",b`, `5"|b`},
		{"byte order mark", "\uFEFFa,b", "a|b"},
		{"comment", `a,b # c, "d`, "a|b"},
		{"quoted comment", `a,"# b, c"`, "a|"},
		{"formula error", "a,#N/A,b", "a|#N/A|b"},
		{"comment like a formula error", "a,b #N/A here", "a|b"},
		{"long comment", "a#" + strings.Repeat("x", 1<<20), "a"},
	} {
		cells, err := sheet.Split(c.line)
		require.NoError(t, err, c.name)
		assert.Equal(t, strings.Split(c.cells, "|"), cells, c.name)
	}
}

func TestEmptyLinesHaveNoCells(t *testing.T) {
	for _, line := range []string{"", " \t", ",,,", ";;", `"",""`, "# a,b"} {
		cells, err := sheet.Split(line)
		require.NoError(t, err, line)
		assert.Nil(t, cells, line)
	}
}

func TestRefusedLines(t *testing.T) {
	for _, line := range []string{`a,"b`, `a"b,c`, `"a"b,c`} {
		_, err := sheet.Split(line)
		assert.ErrorContains(t, err, "a quote is misplaced", line)
	}
	longest := strings.Repeat("x", 64<<10)
	_, err := sheet.Split(longest)
	require.NoError(t, err)
	_, err = sheet.Split(longest + "x")
	assert.ErrorContains(t, err, "longer than 64 KiB")
}
