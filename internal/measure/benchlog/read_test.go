package benchlog

import (
	"fmt"
	"math"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gotuner/config"
)

const (
	preamble = `# nccl-tests version 2.19.6 nccl-headers=23203 nccl-library=23203
# Collective test starting: all_gather_perf
# nThread 1 nGpus 1 minBytes 1024 maxBytes 2048 step: 2(factor) warmup iters: 5 iters: 20 agg iters: 1 validation: 1 graph: 0
#  Rank  0 Group  0 Pid 11 on 10a.example device  0 [0000:00:06] NVIDIA H200
#  Rank  1 Group  0 Pid 12 on 10b.example device  0 [0000:00:06] NVIDIA H200
#  size count type redop root time algbw busbw #wrong time algbw busbw #wrong
`
	// A | stands where nccl-tests flushes, and so where other text can cut in.
	rows = "  1024  128  float  none  -1|  10.00  0.1  0.1  0|  40.00  0.1  0.1  0\n" +
		"  2048  256  float  none  -1|  30.00  0.1  0.1  0|  30.00  0.1  0.1  0\n"
	footer = "# Out of bounds values : 0 OK\n"

	jsonLog = `{"version":3,"args":["bin/all_gather_perf"],"env":["TOKEN=secret","NCCL_ALGO=Ring"],"nccl_version":23203,
"config":{"nthreads":1,"ngpus":1,"aggregated_iterations":1,"validation":1,"graph":0,"blocking_collectives":"false","devices":[
{"group":0,"pid":11,"hostname":"10a","device_info":"NVIDIA H200"},{"group":0,"pid":12,"hostname":"10b","device_info":"NVIDIA H200"}]},"results":[
{"size":1024,"type":"float","redop":"none","out_of_place":{"time":10.001,"alg_bw":"nan","nwrong":0},"in_place":{"time":4e1,"nwrong":null}},
{"size":2048,"type":"float","redop":"none","out_of_place":{"time":30,"nwrong":0},"in_place":{"time":30,"nwrong":0}}],"out_of_bounds":{"count":0,"okay":"true"}}`

	csvLog = "collective,size_bytes,algorithm,protocol,channels,nodes,ranks,pipeOps,regBuff,latency_us\n" +
		"allgather,1024,default,default,-1,2,2,-1,-1,20.5\nallgather,2048,ring,ll,4,2,2,-1,-1,1234.5\n"
)

func cutBy(text string) string { return preamble + strings.ReplaceAll(rows, "|", text) + footer }

var cleanLog = cutBy("")

func tagged(tag string) string {
	return regexp.MustCompile(`(?m)^(.)`).ReplaceAllString(cutBy(tag), tag+"$1")
}

// read returns the rows as text, and the inventory.
func read(path string, logs ...string) (string, *Reader) {
	var got []string
	r := &Reader{Visit: func(run *Run) {
		for _, row := range run.Rows {
			got = append(got, strings.TrimSuffix(fmt.Sprintf("%d %s %.1f %v", row.Bytes, Describe(row.Choice), row.Micros, row.Wrong), " false"))
		}
	}}
	for _, log := range logs {
		f := &file{Reader: r, path: path, names: nearestNames("/"+path, 3)}
		if err := f.read(strings.NewReader(log)); err != nil {
			f.leaveOut(err.Error())
		}
	}
	return strings.Join(got, ", "), r
}

func TestMessyLogsGiveTheCleanRows(t *testing.T) {
	for name, log := range map[string]string{
		"clean":              cleanLog,
		"CRLF":               strings.ReplaceAll(cleanLog, "\n", "\r\n"),
		"Open MPI 4":         tagged("[1,0]<stdout>:"),
		"Open MPI 5":         tagged("[prterun-node-77@1,0]<stdout>: "),
		"MPICH":              tagged("[0] "),
		"srun":               tagged("0: "),
		"srun, wide":         tagged("  0: "),
		"timestamps":         regexp.MustCompile(`(?m)^`).ReplaceAllString(cleanLog, "2026-01-05T10:00:00Z "),
		"INFO lines":         cutBy("10a:11:11 [0] NCCL INFO Channel 00/16 : 0 1\n10b:12:13 [0] NCCL INFO 4 coll channels\n"),
		"WARN lines":         cutBy("\n[2026-01-05 10:00:00] 10b:12:12 [0] misc/a.cc:1 NCCL WARN slow\n"),
		"INFO, unknown host": cutBy("77x:1:1 [0] NCCL INFO hello\n"),
		"INFO under srun":    strings.ReplaceAll(tagged("0: "), "-10: ", "-11: 10b:12:12 [0] NCCL INFO hello\n0: "),
		"plugin lines":       cutBy("TUNER/gotuner: there were problems\n"),
		"banners":            "Job 12 started\n1 2 nodes\n" + cutBy("\nslurmstepd: note 1 2 3\n") + "12 34 done in 5 s\n",
		"exponents":          strings.Replace(cleanLog, "40.00", "4.0e+01", 1),
		"extra columns":      strings.NewReplacer("#wrong", "#wrong i_min i_max", "0.1  0.1  0", "0.1  0.1  0  7.0  9.0").Replace(cleanLog),
		"timestamp column":   strings.NewReplacer("#wrong\n", "#wrong timestamp\n", "  0\n  2", "  0 2026-01-05 10:00:00\n  2").Replace(cleanLog),
		"before 2.13":        strings.NewReplacer("redop root ", "", "none  -1", "", "#wrong", "error", "0.1  0.1  0", "0.1  0.1  1e-07").Replace(cleanLog),
		"cycles":             preamble + strings.Repeat(strings.ReplaceAll(rows, "|", ""), 3) + footer,
		"JSON":               jsonLog,
	} {
		var setup Setup
		got, r := read("ring.log", log)
		assert.Equal(t, "1024 ring/* 20.0, 2048 ring/* 30.0", got, name)
		assert.Empty(t, append(r.LeftOut.Lines(1), r.Warnings.Lines(1)...), name)
		require.NoError(t, (&file{Reader: &Reader{Visit: func(run *Run) { setup = run.Setup }}, names: []string{"ring"}}).read(strings.NewReader(log)))
		assert.Equal(t, "allgather, 2 nodes, 2 ranks, NVIDIA H200, NCCL 2.32.3", setup.String(), name)
	}
}

func TestLabels(t *testing.T) {
	for path, want := range map[string]string{
		"x_Ring_LL128_run2.log": "ring/ll128", "ring-simple/1.log": "ring/simple", "g4_NVLS.log": "nvls/simple", "RingLL.txt": "ring/ll",
		"g2_auto.log": "default", "baseline/a.log": "default", "ring/ll/a.log": "ring/ll", "proto_ll128.log": "ring/ll128",
		"collnet_direct.log": "collnet_direct/simple", "ring_ll_ch8.log": "ring/ll (8 ch)", "ring-vs-tree/ring.log": "ring/*",
		"nvls-study/default.log": "default",
		"ring/ll_128_gpus.log":   "ring/ll", "ring_ll_128.log": "ring/ll128", "NCCL_NVLS_ENABLE=1.log": "", "nvls=0.log": "", "ring_4gpu/simple.log": "",
		"a.log": "", "ring_vs_pat.log": "", "no_nvls.log": "", "ring/default.log": "", "string.log": "", "home/pat/a.log": "", "tree.log": "",
	} {
		got, r := read(path, cleanLog)
		if want == "" {
			assert.Empty(t, got, path)
			assert.Len(t, r.LeftOut, 1, path)
		} else {
			assert.Contains(t, got, "1024 "+want+" 20.0", path)
		}
	}
}

func TestTheLogOutranksItsName(t *testing.T) {
	info := func(text string) string {
		return strings.Replace(cleanLog, "#  size", "10a:1:1 [0] NCCL INFO "+text+"\n#  size", 1)
	}
	for _, c := range [][3]string{
		{"ring_ll.log", info("AllGather: 512 Bytes -> Algo PAT proto SIMPLE channel{Lo..Hi}={0..1}"), "1024 pat/simple 20.0, 2048 ring/ll 30.0"},
		{"ring_ll.log", info("1024 Bytes -> Algo 1 proto 2 time 9.0"), "1024 ring/simple 20.0, 2048 ring/ll 30.0"},
		{"auto.log", info("AllGather: 512 Bytes -> Algo RING proto LL"), "1024 default 20.0, 2048 default 30.0"},
		{"default.log", info("NCCL_PROTO set by environment to LL128"), "1024 ring/ll128 20.0, 2048 ring/ll128 30.0"},
		{"default.log", info("NCCL_PROTO set by environment to ^LL128"), ""},
		{"a.json", strings.Replace(jsonLog, "NCCL_ALGO", "OTHER", 1), "1024 default 20.0, 2048 default 30.0"},
		{"a.log", strings.NewReplacer("#wrong\n", "#wrong algo proto nchannels\n", "0.1  0\n", "0.1  0 RING LL 4\n").Replace(cleanLog), "1024 ring/ll 20.0, 2048 ring/ll 30.0"},
	} {
		got, _ := read(c[0], c[1])
		assert.Equal(t, c[2], got, c[1])
	}
}

func TestWhatIsLeftOutIsNamed(t *testing.T) {
	for cause, log := range map[string]string{
		"CPU times":       strings.ReplaceAll(cleanLog, " time ", " cputime "),
		"one rank":        regexp.MustCompile(`#  Rank  1.*\n`).ReplaceAllString(cleanLog, ""),
		"for alltoall":    strings.Replace(cleanLog, "all_gather", "alltoall", 1),
		"aggregated":      strings.Replace(cleanLog, "agg iters: 1", "agg iters: 8", 1),
		"its collective":  regexp.MustCompile(`# Collective.*\n`).ReplaceAllString(cleanLog, ""),
		"no complete row": preamble,
		"binary":          "\x1f\x8b\x08\x00",
		"not a log":       `{"env":["TOKEN=secret"`,
		"no nccl-tests":   "hello\n",
		"line 2: ":        strings.Replace(csvLog[:strings.LastIndex(csvLog, "allg")], "20.5", `"1,234"`, 1),
	} {
		got, r := read("ring.log", log)
		assert.Empty(t, got, cause)
		assert.Contains(t, strings.Join(r.LeftOut.Lines(1), ""), cause)
		assert.NotContains(t, strings.Join(r.LeftOut.Lines(1), ""), "secret")
	}
}

func TestRunThatDiedKeepsItsCompleteRows(t *testing.T) {
	for _, log := range []string{strings.Split(cleanLog, "30.00")[0], strings.Split(jsonLog, `"time":30`)[0]} {
		got, r := read("ring.log", log)
		assert.Equal(t, "1024 ring/* 20.0", got)
		assert.Contains(t, r.Warnings[0].Text, "died")
	}
}

func TestWrongValuesAreMarked(t *testing.T) {
	failed := strings.Replace(cleanLog, "0 OK", "1 FAILED", 1)
	got, _ := read("ring.log", strings.Replace(failed, "0.1  0\n", "0.1  3\n", 1))
	assert.Equal(t, "1024 ring/* 20.0 true, 2048 ring/* 30.0", got)
	got, _ = read("ring.log", strings.Split(cleanLog, "30.00")[0]+"30.00  0.1  0.1  7")
	assert.Equal(t, "1024 ring/* 20.0, 2048 ring/* 30.0 true", got, "the run died after the first half")
	got, _ = read("ring.log", failed)
	assert.Equal(t, "1024 ring/* 20.0 true, 2048 ring/* 30.0 true", got)
}

func TestSeveralRunsCountButCopiesDoNot(t *testing.T) {
	got, r := read("ring.log", cleanLog+strings.ReplaceAll(cleanLog, "30.00", "31.00"), cleanLog, jsonLog)
	assert.Equal(t, "1024 ring/* 20.0, 2048 ring/* 30.0, 1024 ring/* 20.0, 2048 ring/* 31.0", got)
	assert.Contains(t, r.LeftOut[0].Text, "a copy")
	got, _ = read("a.csv", csvLog, csvLog, strings.Replace(csvLog, "20.5", "21.5", 1))
	assert.Equal(t, 4, strings.Count(got, ",")+1)
}

func TestCSVForms(t *testing.T) {
	for _, text := range []string{
		csvLog, "\uFEFFResults\r\n\r\n" + strings.ToUpper(csvLog), strings.NewReplacer(",", ";", ".", ",").Replace(csvLog),
		strings.NewReplacer("1234.5", `"1,234.5"`, "2048", "2K").Replace(csvLog),
	} {
		got, r := read("a.csv", text)
		assert.Equal(t, "1024 default 20.5, 2048 ring/ll (4 ch) 1234.5", got)
		assert.Empty(t, r.LeftOut.Lines(1))
	}
}

func FuzzRead(f *testing.F) {
	sweepLog := Launch{Rules: "*,0,max,*,*,*,*,*"}.Header() + "TUNER/gotuner: confirm line 1 applied, offered 3f, cheapest 4;\n" + cleanLog
	for _, seed := range []string{cleanLog, tagged("0: "), cutBy("10a:1:1 [0] NCCL INFO AllGather: 1 Bytes -> Algo 1 proto 2\n"), jsonLog, csvLog, sweepLog} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, log string) {
		visited := false
		r := &Reader{Visit: func(run *Run) {
			visited = true
			require.True(t, run.Setup.Nodes >= 1 && run.Setup.Ranks >= 2, run.Setup)
			for _, row := range run.Rows {
				require.True(t, row.Bytes > 0 && row.Micros > 0 && !math.IsInf(row.Micros, 0), row)
				require.NotEqual(t, config.Never, row.Choice.Availability(run.Setup.Collective))
			}
		}}
		err := (&file{Reader: r, path: "f", names: []string{"allreduce_default"}}).read(strings.NewReader(log))
		require.True(t, visited || err != nil || r.LeftOut != nil, "input must be used or accounted for")
	})
}
