package command_test

import (
	"bytes"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"gotuner/test/harness"

	"github.com/stretchr/testify/assert"
)

// remoteJob has the ranks write their records to the folder "remote". They see the controller's files at once.
const remoteJob = `mkdir -p remote/live/records && ln -sfn "$NCCL_GOTUNER_PLAN/switches" remote/live/switches
NCCL_GOTUNER_PLAN=$PWD/remote/live exec `

// A slowFolder plays a network file system. It brings each file from "remote" to "tuned" after a delay of its own, a
// page at a time, and the pages in any order.
type slowFolder struct {
	dir     string
	delayOf func(name string) time.Duration

	random  *rand.Rand
	seen    map[string][]byte
	delays  map[string]time.Duration
	pending []delivery
}

type delivery struct {
	due      time.Time
	name     string
	contents []byte
}

func (s *tuneShell) behindSlowFolder(delayOf func(name string) time.Duration) {
	s.job = s.writeScript("remote.sh", remoteJob+s.job)
	folder := slowFolder{
		dir: s.dir, delayOf: delayOf, random: rand.New(rand.NewPCG(1, 1)),
		seen: map[string][]byte{}, delays: map[string]time.Duration{},
	}
	var running sync.WaitGroup
	s.t.Cleanup(running.Wait)
	running.Go(func() {
		for s.t.Context().Err() == nil {
			folder.noteChanges()
			folder.deliver()
			time.Sleep(pollEvery)
		}
	})
}

func (f *slowFolder) noteChanges() {
	remote := os.DirFS(filepath.Join(f.dir, "remote"))
	_ = fs.WalkDir(remote, ".", func(name string, _ fs.DirEntry, _ error) error {
		contents, err := fs.ReadFile(remote, name)
		if err != nil || !strings.Contains(name, "/records/") || bytes.Equal(contents, f.seen[name]) {
			return nil
		}
		if _, isKnown := f.delays[name]; !isKnown {
			f.delays[name] = f.delayOf(name)
		}
		f.seen[name] = contents
		f.pending = append(f.pending, delivery{time.Now().Add(f.delays[name]), name, contents})
		return nil
	})
}

func (f *slowFolder) deliver() {
	const pageBytes = 4096
	f.pending = slices.DeleteFunc(f.pending, func(d delivery) bool {
		if time.Now().Before(d.due) {
			return false
		}
		// A delivery that fails shows as a record that never came.
		path := filepath.Join(f.dir, "tuned", d.name)
		_ = os.MkdirAll(filepath.Dir(path), 0o777)
		file, _ := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o666)
		defer file.Close()
		pages := slices.Collect(slices.Chunk(d.contents, pageBytes))
		for _, page := range f.random.Perm(len(pages)) {
			_, _ = file.WriteAt(pages[page], int64(page*pageBytes))
		}
		return true
	})
}

func randomDelays(seed uint64) func(string) time.Duration {
	random := rand.New(rand.NewPCG(seed, 0))
	return func(string) time.Duration { return time.Duration(random.Int64N(int64(1500 * time.Millisecond))) }
}

func TestTuneWaitsForFilesThatArriveLateAndOutOfOrder(t *testing.T) {
	harness.SkipIfShort(t, "waits for files that come late")
	t.Parallel()
	for seed, variable := range []string{
		"STANDIN_SEED=1", "STANDIN_STEPS=6000", "STANDIN_NESTING_RANK=2",
	} {
		t.Run(variable, func(t *testing.T) {
			t.Parallel()
			s := newTuneShell(t, variable, "STANDIN_PACE_MICROS=2000")
			job := s.job
			s.behindSlowFolder(randomDelays(uint64(seed)))
			got, _ := s.tune("rules")
			s.job = job
			s.assertGains(bestGain, got)
		})
	}
}

func TestLateFilesHideNoDisagreementAndBlameNoInnocent(t *testing.T) {
	harness.SkipIfShort(t, "waits for files that come late")
	t.Parallel()
	t.Run("a disagreement in a hang", func(t *testing.T) {
		t.Parallel()
		s := newTuneShell(t)
		s.afterObservation("STANDIN_UNGROUPED_RANK=3 STANDIN_HANG_IN=tree/ll")
		s.behindSlowFolder(randomDelays(1))
		got, _ := s.tune("inconclusive", "--timeout", "8s")
		assert.Contains(t, got.Reason, "rank 3 launched other collectives")
	})
	t.Run("a crash", func(t *testing.T) {
		t.Parallel()
		s := newTuneShell(t, "STANDIN_CRASH_IN=tree/ll128", "STANDIN_PACE_MICROS=2000")
		s.behindSlowFolder(randomDelays(1))
		_, said := s.tune("rules")
		assert.Contains(t, said, "dropped tree/ll128")
		assert.Equal(t, strings.Count(said, "dropped tree/ll128"), strings.Count(said, "dropped "), said)
	})
}

// It runs alone, because all other files must arrive within the short timeout.
func TestAFileThatComesTooLateCostsOnlyItsLaunch(t *testing.T) {
	harness.SkipIfShort(t, "waits for files that come late")
	s := newTuneShell(t, "STANDIN_PACE_MICROS=2000")
	var isNextLate atomic.Bool
	s.behindSlowFolder(func(name string) time.Duration {
		if strings.HasSuffix(name, ".gttrace") && isNextLate.Swap(false) {
			return time.Hour
		}
		return 0
	})
	s.gotuner(0, s.args("--observe-only")...)
	isNextLate.Store(true)
	got, _ := s.tune("inconclusive", "--timeout", "3s")
	assert.Contains(t, got.Reason, "no trace came from")
	s.requireNothingSwitched()

	_, said := s.tune("rules")
	assert.NotContains(t, said, "watching the job")
}
