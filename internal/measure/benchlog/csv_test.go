package benchlog

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"gotuner/config"
	"gotuner/internal/measure/sample"
)

const csvSamples = "1024 default 20.5, 2048 ring/ll (4 ch) 1234.5"

func TestCSVForms(t *testing.T) {
	logs := map[string]string{
		"plain":                      csvLog,
		"a title, and capitals":      "\uFEFFResults\r\n\r\n" + strings.ToUpper(csvLog),
		"decimal commas":             edited(csvLog, ",", ";", ".", ","),
		"grouped digits, and a unit": edited(csvLog, "1234.5", `"1,234.5"`, "2048", "2K"),
		"two headers":                csvHeaderLine + csvBaselineRow + csvHeaderLine + csvForcedRow,
	}
	for name, log := range logs {
		got := read("a.csv", log)
		assert.Equal(t, csvSamples, got.samples(), name)
		assert.Empty(t, got.LeftOut, name)
	}
}

func TestFaultsOfACSVAreNamed(t *testing.T) {
	logsByReason := map[string]string{
		"line 1: the header lacks nodes":  edited(csvLog, "nodes", "hosts"),
		"line 2: more cells":              csvHeaderLine + "allgather,1024,ring,ll,-1,2,2,-1,-1,20,5\n",
		"line 2: the algorithm or":        csvHeaderLine + "allgather,1024,,ll,-1,2,2,-1,-1,20\n",
		"line 2: a measurement needs one": csvHeaderLine + "allgather,1024,ring,ll,-1,*,2,-1,-1,20\n",
		"line 2: NCCL never tunes":        csvHeaderLine + "allgather,1024,ring,ll,-1,1,1,-1,-1,20\n",
		"is not a positive number":        csvHeaderLine + "allgather,1024,ring,ll,-1,2,2,-1,-1,-20\n",
		"NCCL never offers tree/ll":       csvHeaderLine + "allgather,1024,tree,ll,-1,2,2,-1,-1,20\n",
	}
	for reason, log := range logsByReason {
		got := read("a.csv", log)
		assert.Empty(t, got.launches, reason)
		assert.Contains(t, texts(got.LeftOut), reason)
	}
}

func TestTheUsersLabelOnACSV(t *testing.T) {
	pat := sample.Forcing(config.Choice{Cell: config.Cell{Algorithm: config.PAT, Protocol: config.Simple}})
	got := readSource(Source{Path: "a.csv", Label: &pat}, csvLog)
	assert.Equal(t, "1024 pat/simple 20.5, 2048 ring/ll (4 ch) 1234.5", got.samples())

	got = readSource(Source{Path: "a.csv", Label: new(sample.Baseline)}, csvLog)
	assert.Equal(t, "1024 default 20.5, 2048 default 1234.5", got.samples())
}
