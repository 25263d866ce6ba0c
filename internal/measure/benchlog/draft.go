package benchlog

import (
	"cmp"
	"errors"
	"fmt"
	"hash/fnv"
	"math"
	"slices"
	"strings"

	"gotuner/config"
)

// maxRunRows bounds the distinct rows of one run.
const maxRunRows = 100_000

const copyOfARun = "a copy of a run that was already read"

// A draft is a run as far as it was read, before it is judged and labelled.
type draft struct {
	program      string // such as all_reduce_perf
	setup        Setup
	modes        []string
	devices      []device
	perDevice    int // ranks per entry of devices
	algo, proto  string
	nothingSet   bool // the log holds the environment, and that forces nothing
	cpuTime      bool
	aggregated   bool
	unvalidated  bool
	failed, done bool                   // what the footer says, and whether there is one
	ran          map[uint64]config.Cell // by size, from NCCL's TUNING lines
	sweep        *sweepLog

	rows     []draftRow
	position map[rowKey]int
	numRows  int
}

type device struct {
	host, pid, bus, name string
}

type rowKey struct {
	bytes uint64
	data  string
	ran   config.Cell
}

// A draftRow averages the repeats of a size within one launch, which are no independent samples.
type draftRow struct {
	rowKey
	logSum, first float64
	times         int
	wrong         bool
}

func newDraft() *draft {
	return &draft{setup: Setup{PipeOps: config.Any}, perDevice: 1, ran: map[uint64]config.Cell{}, position: map[rowKey]int{}}
}

// addRow reports false if a time is unusable.
func (d *draft) addRow(key rowKey, times []float64, wrong bool) bool {
	if len(times) == 0 || slices.ContainsFunc(times, func(t float64) bool { return !isTime(t) }) {
		d.failed = d.failed || wrong
		return false
	}
	d.numRows++
	at, known := d.position[key]
	if !known {
		if at = len(d.rows); at > maxRunRows {
			return true
		}
		key.data = strings.Clone(key.data)
		d.position[key], d.rows = at, append(d.rows, draftRow{rowKey: key, first: times[0]})
	}
	row := &d.rows[at]
	for _, t := range times {
		row.logSum += math.Log(t)
	}
	row.times, row.wrong = row.times+len(times), row.wrong || wrong
	return true
}

func isTime(micros float64) bool { return micros > 1e-6 && micros < 1e12 }

func formatVersion(code int) string {
	if code < 10000 {
		return fmt.Sprintf("%d.%d.%d", code/1000, code/100%10, code%100)
	}
	return fmt.Sprintf("%d.%d.%d", code/10000, code/100%100, code%100)
}

// finish passes a draft on as a run, or says why it is of no use.
func (f *file) finish(d *draft) {
	f.Runs++
	f.Rows += d.numRows
	if err := f.completeSetup(d); err != nil {
		f.leaveOut(err.Error())
		return
	}
	label := f.labeller(d)
	anyWrong := slices.ContainsFunc(d.rows, func(row draftRow) bool { return row.wrong })
	run := &Run{Path: f.path, Setup: d.setup}
	for _, r := range d.rows {
		row := Row{Bytes: r.bytes, Data: r.data, Micros: math.Exp(r.logSum / float64(r.times)), Wrong: r.wrong || d.failed && !anyWrong, Own: config.LeaveToNCCL()}
		if cell, ok := d.ran[r.bytes]; ok && r.ran == config.LeaveToNCCL() {
			r.ran = cell
		}
		if row.Bytes == 0 {
			f.leaveOut("rows of size 0, which NCCL does not tune")
		} else if err := label(&row, r.ran); err != nil {
			f.leaveOut(err.Error())
		} else if f.admit(&row, d.setup.Collective) {
			run.Rows = append(run.Rows, row)
		}
	}
	switch {
	case run.Rows == nil:
		return
	case d.sweep == nil && f.isDuplicate(d, run):
		f.leaveOut(copyOfARun)
		return
	case !d.done:
		f.Warnings.add(f.path, "the run died part-way; its complete rows are used")
	}
	if d.unvalidated {
		f.Warnings.add(f.path, "validation was off, so wrong values would have gone unseen")
	}
	f.Visit(run)
}

// admit drops a row whose label NCCL cannot have obeyed, and spells out a wildcard that leaves one cell.
func (f *file) admit(row *Row, collective config.Collective) bool {
	cells := slices.DeleteFunc(collective.Cells(), func(cell config.Cell) bool { return !row.Choice.Includes(cell) })
	if len(cells) == 0 {
		f.leaveOut(fmt.Sprintf("NCCL never offers %s for %s, so something else ran", row.Choice.Cell, collective))
	} else if len(cells) == 1 {
		row.Choice.Cell = cells[0]
	}
	return len(cells) > 0
}

func (f *file) completeSetup(d *draft) (err error) {
	if d.program != "" {
		d.setup.Collective, err = config.ParseCollective(strings.Split(d.program, "_perf")[0])
	}
	if _, untuned := errors.AsType[config.UntunedError](err); d.program == "" || err != nil && !untuned {
		d.setup.Collective, err = collectiveFromNames(f.names)
	}
	hosts, models, owners, shared := map[string]bool{}, []string{}, map[device]string{}, false
	for _, dev := range d.devices {
		hosts[dev.host], models = true, append(models, dev.name)
		place := device{host: dev.host, bus: dev.bus}
		shared = shared || owners[place] != "" && owners[place] != dev.pid
		owners[place] = dev.pid
	}
	slices.Sort(models)
	d.setup.GPU, d.setup.Modes = strings.Join(slices.Compact(models), " and "), strings.Join(d.modes, ", ")
	d.setup.Ranks = cmp.Or(d.setup.Ranks, len(d.devices)*d.perDevice)
	switch {
	case err != nil:
		return err
	case d.cpuTime:
		return errors.New("the times are CPU times (-C 1), not the collective's")
	case d.aggregated:
		return errors.New("operations were aggregated (-m), so the sizes are not those that a tuner sees")
	case len(d.rows) == 0:
		return errors.New("the run has no complete row")
	case len(d.rows) > maxRunRows:
		return fmt.Errorf("the run has more than the limit of %d different rows", maxRunRows)
	case d.setup.Ranks < 1 || d.setup.Nodes == 0 && len(hosts) == 0:
		return errors.New("the list of devices is missing, so the topology is unknown")
	case d.setup.Ranks == 1:
		return errors.New("the run has one rank, which NCCL never tunes; across processes, build nccl-tests with MPI=1")
	case d.setup.Nodes == 0 && shared:
		f.Warnings.add(f.path, "processes show the same host name and GPU, and count as one node; if they were not, rerun with NCCL_DEBUG=INFO")
	}
	d.setup.Nodes = cmp.Or(d.setup.Nodes, len(hosts))
	return nil
}

// isDuplicate recognises a copied file, and the JSON twin of a text log. Either would pass for a launch without noise.
func (r *Reader) isDuplicate(d *draft, run *Run) bool {
	digest := fnv.New64a()
	fmt.Fprint(digest, run.Setup, run.Rows[0].Choice)
	if len(d.devices) > 0 {
		fmt.Fprint(digest, d.devices[0].pid)
	}
	for _, row := range d.rows {
		// The text has seven characters for a time, and at most two decimals.
		fmt.Fprintf(digest, "%d %s %.*f,", row.bytes, row.data, max(0, min(2, 5-int(math.Log10(row.first)))), row.first)
	}
	return r.wasSeen(digest.Sum64())
}

func (r *Reader) wasSeen(digest uint64) bool {
	if r.seen == nil {
		r.seen = map[uint64]bool{}
	}
	seen := r.seen[digest]
	r.seen[digest] = true
	return seen
}
