package library_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"gotuner/config"
)

const (
	cleanRules = "allreduce,0,65536,nvls_tree,ll128,4,2,-1,-1,-1\n" +
		"reducescatter,1048576,18446744073709551615,collnet_direct,simple,-1,-1,16,1,0\n"
	header = "collective_type,min_bytes,max_bytes,algorithm,protocol,channels,nNodes,nRanks,numPipeOps,regBuff\n"
)

func replaced(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(cleanRules) }

func utf16(order unicode.Endianness, text string) string {
	encoded, _ := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(text)
	return encoded
}

func TestOrdinaryFormsGiveTheCleanResult(t *testing.T) {
	t.Parallel()
	quoted := strings.TrimSuffix(`"`+replaced(",", `","`, "\n", "\"\n\""), `"`)
	camelCase := replaced("allreduce", "AllReduce", "nvls_tree", "NVLSTree", "collnet_direct", "CollnetDirect")
	clean, err := config.Parse("", []byte(cleanRules))
	require.NoError(t, err)
	for name, text := range map[string]string{
		"upper case":            strings.ToUpper(cleanRules),
		"camel case":            camelCase,
		"underscores":           replaced("allreduce", "all_reduce", "reducescatter", "reduce_scatter"),
		"spaces":                replaced(",", " , ", "\n", " \n  "),
		"tabs round fields":     replaced(",", "\t,\t\t"),
		"quoted":                quoted,
		"quoted and padded":     strings.ReplaceAll(quoted, ",", " ,\t"),
		"CRLF":                  replaced("\n", "\r\n"),
		"CR":                    replaced("\n", "\r"),
		"no final newline":      strings.TrimSpace(cleanRules),
		"BOM":                   "\uFEFF" + cleanRules,
		"concatenated BOMs":     replaced("\n", "\n\uFEFF"),
		"UTF-16LE":              utf16(unicode.LittleEndian, replaced(",", "\t", "\n", "\r\n")),
		"UTF-16BE":              utf16(unicode.BigEndian, cleanRules),
		"Latin-1 comment":       "# gr\xf6\xdfe\n" + cleanRules,
		"semicolons":            replaced(",", ";"),
		"separator hint":        "sep=;\n" + replaced(",", ";"),
		"tabs":                  replaced(",", "\t"),
		"tabs and empty":        replaced(",-1", "\t", ",", "\t"),
		"indented tabs":         "\t" + replaced(",", "\t", "\n", "\n\t\t"),
		"comment like an error": replaced("\n", " #N/A on A100\n"),
		"comments":              "  \t# it's \"a, b; c\n" + replaced("\n", "  # 5\" disk, or; so\n"),
		"quoted comments":       "\"# a, b\",,,\n" + replaced("\n", ",\"# x, y\"\n"),
		"header":                header + cleanRules,
		"header in any case":    strings.ToUpper(header) + cleanRules,
		"repeated header":       header + replaced("\n", "\n"+header),
		"title":                 "Rules for \"hall 2, west\nAllReduce tuning,2026-01-05,,\n,,,\n" + header + cleanRules,
		"rows of empty cells":   ",,,,,,,,,\n" + replaced("\n", "\n;;;\n\"\",\"\"\n"),
		"padding cells":         replaced("\n", ",,,\n"),
		"empty wildcards":       replaced("-1", "", "18446744073709551615", ""),
		"star wildcards":        replaced("-1", "*", "18446744073709551615", "*"),
		"any wildcards":         replaced("-1", "Any", "18446744073709551615", "any"),
		"units":                 replaced("65536", "64K", "1048576", "1MiB", "18446744073709551615", "max"),
		"other units":           replaced("65536", "64 kb", "1048576", "0.0009765625G", "18446744073709551615", "-1"),
		"grouped digits":        replaced("65536", `"65,536"`, "1048576", "1 048 576"),
		"decimal places":        replaced("65536", "65536.0", "-1", "-1.0", ",4,", ",4.00,"),
		"leading zeros":         replaced(",16,", ",016,"),
		"ranges":                replaced(",2,-1,", ",2..2,1..,"),
		"columns in any order": "nRanks;Protocol;algorithm;notes;max_bytes;min_bytes;" +
			"collective_type;nNodes;channels;regBuff;numPipeOps\n" +
			";ll128;nvls_tree;small, fast;64K;0;allreduce;2;4\n" +
			"16;simple;collnet_direct;;max;1M;reducescatter;;;0;1",
	} {
		t.Run(name, func(t *testing.T) {
			h := tunerWith(t, text)
			assert.Empty(t, h.Warnings)
			assert.Equal(t, config.Fingerprint(clean.Rules, config.FallbackRingSimple), initRecord(t, h).Fingerprint)
			assert.Equal(t, "nvls_tree/ll128 (4 ch)", allreduce(h, 0, 65536))
			assert.Equal(t, ringSimple, allreduce(h, 0, 65537))
			assert.Equal(t, "collnet_direct/simple", h.Ask(0, call(config.ReduceScatter, 1<<40)).String())
		})
	}
}

func TestRefusedLinesNameLineColumnAndCause(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ line, want string }{
		{
			"alreduce,0,9,tree,ll,1,-1,-1",
			`column 1: collective_type: unknown collective "alreduce"; did you mean allreduce?`,
		},
		{"alltoall,0,9,tree,ll,1,-1,-1", "column 1: collective_type: NCCL never consults a tuner for alltoall"},
		{"#REF!,0,9,tree,ll,1,-1,-1", `column 1: collective_type: unknown collective "#REF!"`},
		{",0,9,tree,ll,1,-1,-1", "column 1: collective_type: the collective is missing"},
		{"allreduce,-1,9,tree,ll,1,-1,-1", `column 2: min_bytes: "-1" is not a size`},
		{"allreduce,10,9,tree,ll,1,-1,-1", "column 3: max_bytes: min_bytes 10 is above max_bytes 9"},
		{"allreduce,1,0,tree,ll,1,-1,-1", "column 3: max_bytes: min_bytes 1 is above max_bytes 0; write max"},
		{"allreduce,1M/rank,1M,tree,ll,1,-1,8..", "column 3: max_bytes: min_bytes 1M/rank is above"},
		{
			"allreduce,0,4.29497E+09,tree,ll,1,-1,-1",
			`column 3: max_bytes: "4.29497E+09" is in scientific notation, so a spreadsheet`,
		},
		{"allreduce,0,18446744073709551616,tree,ll,1,-1,-1", `column 3: max_bytes: "18446744073709551616" overflows`},
		{"allreduce,0,16E,tree,ll,1,-1,-1", `column 3: max_bytes: "16E" overflows`},
		{"allreduce,0,1.024,tree,ll,1,-1,-1", `column 3: max_bytes: "1.024" is not a whole number`},
		{"allreduce,0,1.1K,tree,ll,1,-1,-1", `column 3: max_bytes: "1.1K" is not a whole number of bytes`},
		{"allreduce,0,1K/node,tree,ll,1,-1,-1", `column 3: max_bytes: "1K/node" is not a size`},
		{"allreduce,0,9,0,ll,1,-1,-1", `column 4: algorithm: "0" is a number`},
		{"allreduce,0,9,tree,simpel,1,-1,-1", `column 5: protocol: unknown protocol "simpel"; did you mean simple?`},
		{"allreduce,0,9,tree,ll,128,-1,-1", `column 6: channels: "128" is outside the safe range`},
		{"allreduce,0,9,tree,ll,-2,-1,-1", `column 6: channels: "-2" is outside the safe range`},
		{"allreduce,0,9,tree,ll,1,0,-1", "column 7: nNodes: 0 matches no communicator"},
		{"allreduce,0,9,tree,ll,1,8..2,-1", `column 7: nNodes: the range "8..2" runs backwards`},
		{"allreduce,0,9,tree,ll,1,-1,4294967312", `column 8: nRanks: "4294967312" overflows`},
		{"allreduce,0,9,tree,ll,1,-1", "column 8: too few columns"},
		{"allreduce,0,9,tree,ll,1,-1,-1,#N/A", `column 9: numPipeOps: "#N/A"`},
		{"allreduce,0,9,tree,ll,1,-1,-1,-1,2", `column 10: regBuff: "2" is not 0, 1 or -1`},
		{"allreduce,0,9,tree,ll,1,-1,-1,-1,-1,7", "column 11: too many columns"},
		{`allreduce,0,9,"tree,ll,1,-1,-1`, "a quote is misplaced"},
	} {
		t.Run(c.line, func(t *testing.T) {
			h := tunerWith(t, "# first\n"+c.line+"\nallreduce,0,max,ring,ll,-1,-1,-1")
			require.Len(t, h.Warnings, 1)
			assert.Contains(t, h.Warnings[0], "rules.conf:2: "+c.want)
			assert.Equal(t, "ring/ll", allreduce(h, 0, 9))
		})
	}
}
