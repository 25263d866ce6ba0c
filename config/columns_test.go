package config_test

import (
	"maps"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gotuner/config"
)

// Users' files hold these names, in this order. No two cells are the same, so that no two columns can trade places.
var storedColumns = []struct {
	name, alias, cell string
	optional          bool
}{
	{name: "collective_type", alias: "collective", cell: "allgather"},
	{name: "min_bytes", alias: "MinBytes", cell: "1K/rank"},
	{name: "max_bytes", alias: "MAX BYTES", cell: "4G"},
	{name: "algorithm", alias: "algo", cell: "pat"},
	{name: "protocol", alias: "proto", cell: "simple"},
	{name: "channels", alias: "nChannels", cell: "8"},
	{name: "nNodes", alias: "nodes", cell: "2..8"},
	{name: "nRanks", alias: "ranks", cell: "16.."},
	{name: "numPipeOps", alias: "pipe_ops", cell: "3", optional: true},
	{name: "regBuff", alias: "reg-buff", cell: "1", optional: true},
}

var storedRule = config.Rule{
	Collective: config.AllGather,
	Min:        config.Bound{Bytes: 1 << 10, PerRank: true},
	Max:        config.Bound{Bytes: 4 << 30},
	Choice:     config.Choice{Cell: config.Cell{Algorithm: config.PAT, Protocol: config.Simple}, Channels: 8},
	Nodes:      config.Range{Min: 2, Max: 8},
	Ranks:      config.Range{Min: 16, Max: config.NoLimit},
	PipeOps:    3,
	RegBuff:    1,
}

func storedCells() map[string]string {
	cells := map[string]string{}
	for _, column := range storedColumns {
		cells[column.name] = column.cell
	}
	return cells
}

func TestStandardOrderInReadingAndWriting(t *testing.T) {
	var cells []string
	for _, column := range storedColumns {
		cells = append(cells, column.cell)
	}
	got := parse(t, strings.Join(cells, ",")).Rules[0]
	got.Line = 0
	assert.Equal(t, storedRule, got)
	assert.Equal(t, strings.Join(cells, ","), storedRule.String())
}

func TestOptionalColumnsAreWrittenTogetherOrNotAtAll(t *testing.T) {
	const required = "*,0,max,*,*,*,*,*"
	for _, line := range []string{required, required + ",2,*", required + ",*,0"} {
		assert.Equal(t, line, parse(t, line).Rules[0].String())
	}
}

func TestEveryColumnHasItsNameAndAlias(t *testing.T) {
	for _, column := range storedColumns {
		cells := storedCells()
		cells[column.alias] = column.cell
		_, err := config.ParseCells(cells)
		assert.ErrorContains(t, err, "names "+column.name+" twice")

		delete(cells, column.name)
		got, err := config.ParseCells(cells)
		require.NoError(t, err)
		assert.Equal(t, storedRule, got)
	}
}

func TestOnlyOptionalColumnsMayBeMissing(t *testing.T) {
	for _, column := range storedColumns {
		cells := storedCells()
		delete(cells, column.name)
		got, err := config.ParseCells(cells)
		if !column.optional {
			assert.ErrorContains(t, err, "lacks "+column.name)
			continue
		}
		require.NoError(t, err)
		cells[column.name] = "*"
		want, err := config.ParseCells(cells)
		require.NoError(t, err)
		assert.Equal(t, want, got)
		assert.NotEqual(t, storedRule, got)
	}
}

func TestNamedFieldsRefuseWhatALineWould(t *testing.T) {
	for want, changes := range map[string]map[string]string{
		`unknown column "regBuf"; did you mean regBuff?`: {"regBuf": "1"},
		"belongs to none":            {"": "1"},
		"is not a whole number":      {"numPipeOps": "1.9"},
		"min_bytes 8G is above":      {"min_bytes": "8G"},
		"never consults a tuner for": {"collective_type": "alltoall", "algorithm": "also wrong"},
	} {
		cells := storedCells()
		maps.Copy(cells, changes)
		_, err := config.ParseCells(cells)
		assert.ErrorContains(t, err, want)
	}
}

func TestManualListsTheColumns(t *testing.T) {
	manual, err := os.ReadFile("../docs/rules.md")
	require.NoError(t, err)
	var synopsis, brackets string
	for _, column := range storedColumns {
		if column.optional {
			synopsis += "["
			brackets += "]"
		}
		synopsis += "," + column.name
	}
	assert.Contains(t, string(manual), "\n"+synopsis[1:]+brackets+"\n")
}
