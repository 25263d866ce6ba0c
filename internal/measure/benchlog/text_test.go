package benchlog

import (
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestMessyLogsGiveTheCleanSamples(t *testing.T) {
	logs := map[string]string{
		"clean":      cleanLog,
		"JSON":       jsonLog,
		"CRLF":       edited(cleanLog, "\n", "\r\n"),
		"Open MPI 4": taggedWith("[1,0]<stdout>:"),
		"Open MPI 5": taggedWith("[prterun-node-77@1,0]<stdout>: "),
		"MPICH":      taggedWith("[0] "),
		"srun":       taggedWith("0: "),
		"srun, wide": taggedWith("  0: "),
		"timestamps": regexp.MustCompile(`(?m)^`).ReplaceAllString(cleanLog, "2026-01-05T10:00:00Z "),
		"INFO lines": interruptedBy(
			"10a:11:11 [0] NCCL INFO Channel 00/16 : 0 1\n10b:12:13 [0] NCCL INFO 4 coll channels\n"),
		"WARN lines":         interruptedBy("\n[2026-01-05 10:00:00] 10b:12:12 [0] misc/a.cc:1 NCCL WARN slow\n"),
		"INFO, unknown host": interruptedBy("77x:1:1 [0] NCCL INFO hello\n"),
		"INFO under srun":    edited(taggedWith("0: "), "-10: ", "-11: 10b:12:12 [0] NCCL INFO hello\n0: "),
		"plugin lines":       interruptedBy("TUNER/gotuner: there were problems\n"),
		"banners": "Job 12 started\n1 2 nodes\n" +
			interruptedBy("\nslurmstepd: note 1 2 3\n") + "12 34 done in 5 s\n",
		"exponents":     edited(cleanLog, "40.00", "4.0e+01"),
		"extra columns": edited(cleanLog, "#wrong", "#wrong i_min i_max", "0.1  0.1  0", "0.1  0.1  0  7.0  9.0"),
		"timestamp column": edited(cleanLog,
			"#wrong\n", "#wrong timestamp\n", "  0\n  2", "  0 2026-01-05 10:00:00\n  2"),
		"before 2.13": edited(cleanLog,
			"redop root ", "", "none  -1", "", "#wrong", "error", "0.1  0.1  0", "0.1  0.1  1e-07"),
		"cycles":                    textHeader + strings.Repeat(edited(textRows, "|", ""), 3) + textFooter,
		"benchmark in a job script": "+ srun ./all_gather_perf -b 1K\n" + without("# Collective"),
		"Open MPI 4, times":         taggedWith("Mon Jan  5 10:00:00 2026<stdout>:"),
		"Open MPI 5, times":         taggedWith("[Mon Jan  5 10:00:00 2026][prterun-node-77@1,0]<stdout>: "),
		"no #":                      edited(cleanLog, "\n#", "\n", "# nccl", "nccl"),
		"no # at all":               edited(cleanLog, "#", ""),
		"no #, under srun":          edited(taggedWith("0: "), "#", ""),
		"Markdown":                  edited(cleanLog, "#", `\#`, "  ", "\u00A0 "),
		"a pasted table":            edited(cleanLog, "  ", " | "),
		"colours":                   edited(cleanLog, "#  size", "\x1b[1m#  size", "  1024", "\x1b[0;32m1024"),
		"rccl-tests' options":       edited(cleanLog, "nThread 1 nGpus 1", "nThreads: 1 nGpus: 1 nRanks: 1"),
		"a very long line":          strings.Repeat("x", 3*maxLineBytes) + "\n" + cleanLog,
	}
	for name, log := range logs {
		t.Run(name, func(t *testing.T) {
			got := read("ring.log", log)
			assert.Equal(t, ringSamples, got.samples())
			assert.Empty(t, got.LeftOut)
			assert.Empty(t, got.Warnings)
			require.Len(t, got.launches, 1)
			assert.Equal(t, "allgather, 2 nodes, 2 ranks, NVIDIA H200, NCCL 2.32.3", got.launches[0].Setup.String())
		})
	}
}

func TestAnyPrefixOfAllLinesIsPassedOver(t *testing.T) {
	for _, prefix := range []string{
		"2026-01-05T10:00:00.123Z ", "[2026-01-05 10:00:00] ", "Jan 05 10:00:00 ", "10:00:00 ", "1767607200.5 ",
		"node7: ", "[pod/launcher/main] ", "worker-1  | ", "> ", "#12 3.456 ", "(task, pid=7) ", "a.log:",
	} {
		for _, log := range []string{cleanLog, interruptedBy("10a:11:11 [0] NCCL INFO hello\n")} {
			got := read("ring.log", regexp.MustCompile(`(?m)^`).ReplaceAllString(log, prefix))
			assert.Equal(t, ringSamples, got.samples(), prefix)
			assert.Empty(t, got.LeftOut, prefix)
			assert.Empty(t, got.Warnings, prefix)
		}
	}
}

func TestNoRowVanishesWithoutAWord(t *testing.T) {
	const row = "4096  512  float  none  -1  30.00  0.1  0.1  0  30.00  0.1  0.1  0\n"
	cases := []struct{ reason, log string }{
		{strayRows, row + cleanLog},
		{strayRows, cleanLog + row},
		{commentedRows, edited(cleanLog, textFooter, "# "+row+textFooter)},
		{brokenRows, edited(cleanLog, textFooter, "4x"+row+textFooter)},
		{csvRowsWithoutHeader, csvForcedRow},
		{csvRowsWithoutHeader, csvForcedRow + csvLog},
	}
	for _, c := range cases {
		assert.Equal(t, c.reason, texts(read("ring.log", c.log).LeftOut), c.log)
	}
}

func TestABrokenRowIsLeftOutAlone(t *testing.T) {
	logs := map[string]string{
		"cut short":    edited(cleanLog, "  40.00  0.1  0.1  0", ""),
		"garbled time": edited(cleanLog, "40.00", "40.x0"),
		"time of 0":    edited(cleanLog, "40.00", "0.00"),
		"NaN in JSON":  edited(jsonLog, "4e1", `"nan"`),
	}
	for name, log := range logs {
		got := read("ring.log", log)
		assert.Equal(t, "2048 ring/* 30.0", got.samples(), name)
		assert.Equal(t, brokenRows, texts(got.LeftOut), name)
	}
}
