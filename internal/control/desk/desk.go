// Package desk is how a user talks to the controller of a job, from any host that sees its folder.
//
// The controller keeps a small status up to date (status.go), so reading that takes the same time for a job of any
// size. The user's commands leave a request beside it (request.go), and the status then has the answer.
package desk

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/google/renameio/v2"

	"gotuner/internal/control/lease"
	"gotuner/internal/jsonfile"
)

const (
	// lookPause is the time between two looks for a request.
	lookPause = 200 * time.Millisecond
	// The status is written after busyPause, or idlePause while nothing is measured. Any news is written at once.
	busyPause, idlePause = time.Second, 5 * time.Second
)

// A Desk is the controller's side. It works in the background, so it is heard from while the controller waits.
// A nil Desk has no request, and ignores what it is told.
type Desk struct {
	dir      string
	baseline Rules
	show     func(Status)

	stopped   context.Context
	noteStop  func()
	closing   chan struct{}
	attending sync.WaitGroup

	mutex      sync.Mutex
	status     Status
	request    Request
	progressAt time.Time
	hasNews    bool
}

// Open begins a job's status. It gives that to show, unless that is nil, whenever it is written.
func Open(dir string, job Job, show func(Status)) *Desk {
	d := &Desk{dir: dir, baseline: job.Baseline, show: show, closing: make(chan struct{}), progressAt: time.Now()}
	d.stopped, d.noteStop = context.WithCancel(context.Background())
	d.status = newStatus(job)
	d.keepText(BaselineName, job.Baseline)
	d.keepText(InForceName, job.Baseline)
	d.takeRequest()
	d.publish()
	d.attending.Go(d.attend)
	return d
}

func newStatus(job Job) Status {
	job.Baseline = job.Baseline.summary()
	s := Status{Version: statusVersion, Job: job, InForce: job.Baseline, Controller: lease.ThisProcess()}
	s.Phase, s.Activity = Observing, "Waiting for the job to start NCCL"
	return s
}

// NoteWaiting gives a folder a status while a job has not begun, unless another controller keeps one there.
func NoteWaiting(dir string, job Job) {
	if other, err := ReadStatus(dir); err != nil || other.Phase == Ended || time.Since(other.HeardAt) > 3*idlePause {
		waiting := newStatus(job)
		waiting.HeardAt = time.Now()
		_ = jsonfile.Write(filepath.Join(dir, statusName), waiting) // the controller meets any cause that matters
	}
}

func (d *Desk) attend() {
	var requestFile os.FileInfo
	for {
		d.publish()
		select {
		case <-d.closing:
			return
		case <-time.After(lookPause):
		}
		// A request can be large, and each is a new file.
		info, err := os.Stat(filepath.Join(d.dir, requestName))
		if err == nil &&
			(requestFile == nil || !os.SameFile(info, requestFile) || info.ModTime() != requestFile.ModTime()) {
			requestFile = info
			d.takeRequest()
		}
	}
}

func (d *Desk) takeRequest() {
	r, err := readRequest(d.dir)
	if err = cmp.Or(err, r.check()); err != nil {
		d.Answer(r, err)
		return
	}
	d.mutex.Lock()
	defer d.mutex.Unlock()
	if d.request = (Request{}); r.isFor(d.status.Job) {
		d.request = r
	}
	if d.request.IsStop {
		d.noteStop()
	}
}

func (d *Desk) publish() {
	d.mutex.Lock()
	pause := busyPause
	if d.status.Phase == Idle {
		pause = idlePause
	}
	isDue := d.hasNews || time.Since(d.status.HeardAt) >= pause
	if isDue {
		d.hasNews, d.status.HeardAt = false, time.Now()
		d.status.Stalled = d.status.whyStalled(time.Since(d.progressAt))
	}
	status := d.status
	d.mutex.Unlock()

	if isDue {
		_ = jsonfile.Write(filepath.Join(d.dir, statusName), status) // the controller meets any cause that matters
		if d.show != nil {
			d.show(status)
		}
	}
}

func (d *Desk) keepText(name string, rules Rules) {
	path := filepath.Join(d.dir, name)
	// Only the preview of an apply needs it, and that says so if it is missing.
	_ = renameio.WriteFile(path, []byte(rules.Text()), 0o666, renameio.WithTempDir(filepath.Dir(path)))
}

// Update changes the status. The change must replace what it finds, and not write through its pointers.
func (d *Desk) Update(change func(*Status)) {
	if d == nil {
		return
	}
	d.mutex.Lock()
	defer d.mutex.Unlock()
	before := d.status
	change(&d.status)
	if d.status.Activity != before.Activity {
		d.progressAt = time.Now()
	}
	d.hasNews = d.hasNews || d.status.Phase != before.Phase || d.status.Answer != before.Answer
}

// Report replaces the status's progress.
func (d *Desk) Report(progress Progress) { d.Update(func(s *Status) { s.Progress = progress }) }

// NoteInForce takes the rules that the ranks have been switched to, which have no lines for the baseline.
func (d *Desk) NoteInForce(rules Rules) {
	if d == nil {
		return
	}
	if rules.Lines == nil {
		rules = d.baseline
	}
	var isKnown bool
	d.Update(func(s *Status) { isKnown = s.InForce.Fingerprint == rules.Fingerprint && s.InForce.Name == rules.Name })
	if !isKnown {
		d.keepText(InForceName, rules)
		short := rules.summary()
		d.Update(func(s *Status) { s.InForce, d.hasNews = short, true })
	}
}

// Request returns the one that holds for the job, or the zero one.
func (d *Desk) Request() (r Request) {
	d.Update(func(*Status) { r = d.request })
	return r
}

// Stopped ends once the user has asked for a stop.
func (d *Desk) Stopped() context.Context { return d.stopped }

// Answer tells the user that a request has been carried out, unless there is a problem.
func (d *Desk) Answer(r Request, problem error) {
	answer := Answer{Request: r.ID}
	if problem != nil {
		answer.Problem = problem.Error()
	}
	d.Update(func(s *Status) { s.Answer = answer })
}

// Close leaves a last status, which says why the controller has ended. With "", another controller has taken over.
func (d *Desk) Close(why string) {
	close(d.closing)
	d.attending.Wait()
	if why != "" {
		d.Update(func(s *Status) {
			s.end(why)
			d.progressAt, d.hasNews = time.Now(), true
		})
		d.publish()
	}
}
