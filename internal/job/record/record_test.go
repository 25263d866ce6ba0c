package record_test

import (
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gotuner/internal/job/record"
)

// Sweep folders store such lines, so every later release must read this one.
const storedVersion1 = `TUNER/gotuner: record {"v":1,"event":"applied","line":3,"offered":63,"cheapest":4}`

var applied = record.Record{Version: 1, Event: record.Applied, Line: 3, Offered: 63, Cheapest: 4}

func TestRecordsAreFoundAmongOtherOutput(t *testing.T) {
	loaded := record.Record{Version: record.Version, Event: record.Loaded, Nodes: 2, Ranks: 16}
	line := "[1,0]<stderr>:" + loaded.String() + storedVersion1[:40] + storedVersion1 + "  1024 256 float"
	records, err := record.Find(line)
	require.NoError(t, err)
	assert.Equal(t, []record.Record{loaded, applied}, records)
}

// A command and a library of different releases meet in the preflight, so every later release must read this one.
const initVersion1 = `{"v":1,"failure":{"kind":"pin-mismatch","text":"no"},` +
	`"warnings":[{"topic":"no-rule-file","text":"TUNER/gotuner: record {"}]}`

func TestInitRecord(t *testing.T) {
	want := &record.Init{
		Version:  1,
		Failure:  &record.Failure{Kind: record.PinMismatch, Text: "no"},
		Warnings: []record.Warning{{Topic: record.AboutNoRuleFile, Text: record.Marker + "{"}},
	}
	got, err := record.ParseInit(initVersion1)
	require.NoError(t, err)
	assert.Equal(t, want, got)
	assert.JSONEq(t, initVersion1, want.String())
}

func TestInitRecordThatCannotBeReadIsRefused(t *testing.T) {
	for text, want := range map[string]string{
		`{"v":2,"warnings":3}`: "version 2",
		`{}`:                   "version 0",
		`{"v":1,"warnings":3}`: "damaged",
		initVersion1[:30]:      "damaged",
	} {
		_, err := record.ParseInit(text)
		assert.ErrorContains(t, err, want, text)
	}
}

func TestUnknownFieldsAreIgnoredButANewVersionIsRefused(t *testing.T) {
	records, err := record.Find(storedVersion1[:len(storedVersion1)-1] + `,"later":true}`)
	require.NoError(t, err)
	assert.Equal(t, []record.Record{applied}, records)

	_, err = record.Find(record.Marker + `{"v":2}`)
	assert.ErrorContains(t, err, "version 2")
}

func TestLoadedRecordWithItsOptionalFields(t *testing.T) {
	const stored = `TUNER/gotuner: record {"v":1,"event":"loaded","nodes":1,"ranks":2,"host":"a","library":"rccl",` +
		`"settings":{"NCCL_ALGO":"Ring"},"omitted_settings":3}`
	records, err := record.Find(stored)
	require.NoError(t, err)
	assert.Equal(t, []record.Record{{
		Version: 1, Event: record.Loaded, Nodes: 1, Ranks: 2, Host: "a", Library: record.RCCL,
		Settings: map[string]string{"NCCL_ALGO": "Ring"}, OmittedSettings: 3,
	}}, records)
}

func TestLongestRecordFitsALaunchersLine(t *testing.T) {
	for length := range 150 {
		all := map[string]string{}
		for i := range 200 {
			all[fmt.Sprint("NCCL_", i)] = strings.Repeat("\x01", length) // JSON needs six bytes for each
		}
		loaded := record.Record{
			Event: record.Loaded, Nodes: math.MaxInt32, Ranks: math.MaxInt32,
			Host: strings.Repeat("h", 64), Library: record.NCCL,
		}
		loaded.Settings, loaded.OmittedSettings = record.FitSettings(all)
		assert.Less(t, len(loaded.String()+"\n"), 1024)

		again, _ := record.FitSettings(all)
		assert.Equal(t, loaded.Settings, again, "every rank keeps the same ones")
	}
}
