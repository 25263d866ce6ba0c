package benchlog

import (
	"fmt"
	"regexp"
	"strings"

	"gotuner/internal/measure/sample"
)

// The text log and the JSON log describe the same run: an allgather of two sizes on two hosts.
const (
	textHeader = "# nccl-tests version 2.19.6 nccl-headers=23203 nccl-library=23203\n" +
		"# Collective test starting: all_gather_perf\n" +
		"# nThread 1 nGpus 1 minBytes 1024 maxBytes 2048 step: 2(factor) warmup iters: 5 iters: 20 " +
		"agg iters: 1 validation: 1 graph: 0\n" +
		"#  Rank  0 Group  0 Pid 11 on 10a.example device  0 [0000:00:06] NVIDIA H200\n" +
		"#  Rank  1 Group  0 Pid 12 on 10b.example device  0 [0000:00:06] NVIDIA H200\n" +
		"#  size count type redop root time algbw busbw #wrong time algbw busbw #wrong\n"
	// A | stands where nccl-tests flushes, and so where other text can cut in.
	textRows = "  1024  128  float  none  -1|  10.00  0.1  0.1  0|  40.00  0.1  0.1  0\n" +
		"  2048  256  float  none  -1|  30.00  0.1  0.1  0|  30.00  0.1  0.1  0\n"
	textFooter = "# Out of bounds values : 0 OK\n"

	jsonLog = `{"version":3,"args":["bin/all_gather_perf"],"env":["TOKEN=secret","NCCL_ALGO=Ring"],"nccl_version":23203,
"config":{"nthreads":1,"ngpus":1,"aggregated_iterations":1,"validation":1,"graph":0,"blocking_collectives":"false",
"devices":[
{"group":0,"pid":11,"hostname":"10a","device_info":"NVIDIA H200"},
{"group":0,"pid":12,"hostname":"10b","device_info":"NVIDIA H200"}]},
"results":[
{"size":1024,"type":"float","redop":"none",
"out_of_place":{"time":10.001,"alg_bw":"nan","nwrong":0},"in_place":{"time":4e1,"nwrong":null}},
{"size":2048,"type":"float","redop":"none","out_of_place":{"time":30,"nwrong":0},"in_place":{"time":30,"nwrong":0}}],
"out_of_bounds":{"count":0,"okay":"true"}}`

	// ringSamples is what either log gives when ring was forced. The geometric mean of 10 and 40 is 20.
	ringSamples = "1024 ring/* 20.0, 2048 ring/* 30.0"
)

const (
	csvHeaderLine  = "collective,size_bytes,algorithm,protocol,channels,nodes,ranks,pipeOps,regBuff,latency_us\n"
	csvBaselineRow = "allgather,1024,default,default,-1,2,2,-1,-1,20.5\n"
	csvForcedRow   = "allgather,2048,ring,ll,4,2,2,-1,-1,1234.5\n"
	csvLog         = csvHeaderLine + csvBaselineRow + csvForcedRow
)

var cleanLog = interruptedBy("")

// interruptedBy returns the text log with other text between the pieces of each row.
func interruptedBy(text string) string {
	return textHeader + strings.ReplaceAll(textRows, "|", text) + textFooter
}

// taggedWith returns the text log with a launcher's tag before each write.
func taggedWith(tag string) string {
	return regexp.MustCompile(`(?m)^(.)`).ReplaceAllString(interruptedBy(tag), tag+"$1")
}

// withInfo returns the text log with an INFO message of NCCL's above the rows.
func withInfo(message string) string {
	return strings.Replace(cleanLog, "#  size", "10a:1:1 [0] NCCL INFO "+message+"\n#  size", 1)
}

// edited replaces texts throughout a log. They come in pairs, the old one first.
func edited(log string, pairs ...string) string { return strings.NewReplacer(pairs...).Replace(log) }

// without removes the lines of the text log that start with a prefix.
func without(prefix string) string {
	return regexp.MustCompile(regexp.QuoteMeta(prefix)+`.*\n`).ReplaceAllString(cleanLog, "")
}

// cutBefore returns the log of a run that died just before it printed some text.
func cutBefore(log, text string) string {
	before, _, _ := strings.Cut(log, text)
	return before
}

// from returns a log as it is pasted from some text on.
func from(log, text string) string { return strings.TrimPrefix(log, cutBefore(log, text)) }

// A recorder is a Reader that keeps its launches.
type recorder struct {
	Reader
	launches []*sample.Launch
}

func newRecorder() *recorder {
	r := &recorder{}
	r.Visit = func(launch *sample.Launch) { r.launches = append(r.launches, launch) }
	return r
}

// read reads each log as if it were the file at path.
func read(path string, logs ...string) *recorder { return readSource(Source{Path: path}, logs...) }

// readSource reads each log as if it were the source's file.
func readSource(source Source, logs ...string) *recorder { return newRecorder().with(source, logs...) }

// with goes on to read each log as if it were the source's file.
func (r *recorder) with(source Source, logs ...string) *recorder {
	names := nearestNames("/"+source.Path, minNames)
	for _, log := range logs {
		f := newFile(&r.Reader, source, names)
		if err := f.readContents(strings.NewReader(log)); err != nil {
			f.leaveOut(err.Error())
		}
	}
	return r
}

// samples describes each sample by its size, its candidate and its time.
func (r *recorder) samples() string {
	var descriptions []string
	for _, launch := range r.launches {
		for _, s := range launch.Samples {
			description := fmt.Sprintf("%d %s %.1f", s.Bytes, s.Candidate, s.Micros)
			if s.Wrong {
				description += " wrong"
			}
			descriptions = append(descriptions, description)
		}
	}
	return strings.Join(descriptions, ", ")
}

// texts returns the statements without their files, one per line.
func texts(entries Entries) string {
	var lines []string
	for _, entry := range entries {
		lines = append(lines, entry.Text)
	}
	return strings.Join(lines, "\n")
}
