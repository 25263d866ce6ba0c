package desk

import (
	"context"
	"errors"
	"io/fs"
	"path/filepath"
	"time"

	"gotuner/config"
	"gotuner/internal/jsonfile"
)

const (
	requestName    = "request.json"
	requestVersion = 1
)

// A Request is what the user last asked of a folder's controller. It holds rules, and nothing that could run.
//
// A stop holds for the job that is running. Rules hold for every job that starts under the same baseline, so that a
// restart cannot undo a rollback.
type Request struct {
	Version int    `json:"version"`
	ID      string `json:"id"`
	IsStop  bool   `json:"stop,omitempty"`
	// Rules are for a job whose baseline has the fingerprint Pin. They have no lines to bring that baseline back.
	Rules *Rules `json:"rules,omitempty"`
	Pin   string `json:"pin,omitempty"`
}

// An Answer says that all ranks have what a request asks for, unless it has a problem.
type Answer struct {
	Request string `json:"request"`
	Problem string `json:"problem,omitempty"`
}

// StandingRequest returns the zero one if the folder has none. One that cannot be read holds for no job.
func StandingRequest(dir string) Request {
	r, _ := readRequest(dir)
	return r
}

func readRequest(dir string) (r Request, err error) {
	if err = readVersioned(filepath.Join(dir, requestName), requestVersion, &r); errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	return r, err
}

// Write replaces the folder's request.
func (r Request) Write(dir string) error {
	r.Version = requestVersion
	return jsonfile.Write(filepath.Join(dir, requestName), r)
}

func (r Request) isFor(job Job) bool {
	if r.IsStop {
		return r.ID != job.EarlierRequest
	}
	return job.TakesRules && r.Rules != nil && r.Pin == job.Baseline.Fingerprint
}

// check keeps a line that the ranks would skip from going unnoticed.
func (r Request) check() error {
	if r.Rules == nil {
		return nil
	}
	file, err := config.Parse("the request", []byte(r.Rules.Text()))
	if err == nil && file.BadLines > 0 {
		return errors.New("the request has lines that are no rules")
	}
	return err
}

// AwaitAnswer returns the status in which the controller has answered a request, or has ended.
// If the context ends first, it returns the latest status with the context's error.
func AwaitAnswer(ctx context.Context, dir, id string) (*Status, error) {
	for {
		status, err := ReadStatus(dir)
		if err != nil || status.Answer.Request == id || status.Phase == Ended {
			return status, err
		}
		select {
		case <-ctx.Done():
			return status, ctx.Err()
		case <-time.After(lookPause / 2):
		}
	}
}
