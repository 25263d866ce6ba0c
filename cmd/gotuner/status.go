package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"sync"
	"syscall"
	"time"

	"github.com/charmbracelet/x/ansi"
	"github.com/spf13/cobra"

	"gotuner/internal/control"
	"gotuner/internal/control/desk"
	"gotuner/internal/measure/report"
	"gotuner/internal/text/statusline"
)

// watchPause is the time between two looks of status --watch.
const watchPause = time.Second

var errNoStatus = errors.New("not the folder of a gotuner tune or run --live that has started")

func statusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "status DIR...",
		Short: "Show how a tuning or a live job is doing",
		Long: `Show the phase, the rules, the gain so far and the ranks of the job that is steered through DIR.
That works from any host that sees the folder. Given several folders, print a line for each of their results.`,
		Example: "  gotuner status tuned --watch\n  gotuner status runs/*",
		Args:    cobra.MinimumNArgs(1),
	}
	watches := cmd.Flags().Bool("watch", false,
		"wait for one folder's job, and go on showing it until its controller has ended")
	return withAction(cmd, func(c console, dirs []string) error {
		switch {
		case len(dirs) > 1 && *watches:
			return misusef("--watch takes one folder")
		case len(dirs) > 1:
			return listResults(c, dirs)
		case *watches:
			return watchStatus(c, dirs[0])
		}
		status, err := readStatus(dirs[0])
		if err != nil {
			return err
		}
		return printStatus(c, status, dirs[0])
	})
}

// readStatus also takes the folder of an older release, which has only a result.
func readStatus(dir string) (*desk.Status, error) {
	status, err := desk.ReadStatus(dir)
	if !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.ENOTDIR) {
		return status, err
	}
	results := readResults(dir)
	if results == nil {
		return nil, fmt.Errorf("%s is %w", dir, errNoStatus)
	}
	latest := results[len(results)-1]
	ended := desk.Progress{
		Phase:    desk.Ended,
		Activity: "The tuning has ended",
		Gain:     latest.Gain,
		Margin:   latest.Margin,
	}
	return &desk.Status{Progress: ended}, nil
}

func printStatus(c console, status *desk.Status, dir string) error {
	results := append([]storedResult{}, readResults(dir)...) // JSON shows this as [], not as null
	asJSON := struct {
		*desk.Status
		Results []storedResult `json:"results"`
	}{status, results}
	return c.print(asJSON, func(w io.Writer) {
		report.PrintStatus(w, status)
		if len(results) > 0 {
			fmt.Fprintln(w)
			printResults(w, results)
		}
	})
}

// awaitFolder lets a user watch a job that is still starting, or still in the queue.
func awaitFolder(ctx context.Context, c console, dir string) {
	say := sync.OnceFunc(func() { fmt.Fprintf(c.err, "Waiting for a job to use %s.\n", dir) })
	for {
		if _, err := readStatus(dir); !errors.Is(err, errNoStatus) {
			return
		}
		say()
		if (control.WallClock{}).Sleep(ctx, watchPause) != nil {
			return
		}
	}
}

// watchStatus redraws a terminal. Elsewhere it prints the status again whenever its short form has changed.
func watchStatus(c console, dir string) error {
	ctx, stop := untilInterrupted()
	defer stop()
	awaitFolder(ctx, c, dir)
	isTerminal := statusline.Columns(c.out) > 0 && !c.json
	for shown := ""; ; {
		status, err := readStatus(dir)
		if err != nil {
			return err
		}
		if line := report.StatusLine(*status) + status.InForce.Fingerprint; isTerminal || line != shown {
			if isTerminal {
				fmt.Fprint(c.out, ansi.CursorHomePosition+ansi.EraseEntireScreen)
			} else if shown != "" && !c.json {
				fmt.Fprintln(c.out)
			}
			shown, err = line, printStatus(c, status, dir)
		}
		if err != nil || status.Phase == desk.Ended || (control.WallClock{}).Sleep(ctx, watchPause) != nil {
			return err
		}
	}
}
