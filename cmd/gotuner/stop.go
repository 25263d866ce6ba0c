package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"gotuner/internal/control/desk"
	"gotuner/internal/measure/report"
	"gotuner/internal/text/safetext"
)

const answerUsage = "how long to wait for the ranks"

func stopCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "stop DIR",
		Short: "End the trials and rechecks of a tuning",
		Long: `Leave a real run on its proven rules, or else on its baseline. That also takes back a gotuner apply.
A job that was launched only for the tuning is ended. The same tune line can go on later.`,
		Example: "  gotuner stop tuned",
		Args:    cobra.ExactArgs(1),
	}
	timeout := addDurationFlag(cmd, "timeout", "5m", answerUsage)
	return withAction(cmd, func(c console, args []string) error {
		dir, request := args[0], desk.Request{ID: rand.Text(), IsStop: true}
		status, err := readStatus(dir)
		if err != nil {
			return err
		}
		earlier := desk.StandingRequest(dir)
		if err := request.Write(dir); err != nil {
			return err
		}

		// The controller of a job that has not begun reads the request before it tries anything.
		if hasNotBegun := status.TakesRules && status.Ranks.Processes == 0; !hasNotBegun && status.Phase != desk.Ended {
			if status, err = awaitAnswer(dir, request, *timeout); err != nil {
				return err
			}
		}
		return c.print(status, func(w io.Writer) {
			if earlier.Rules != nil {
				fmt.Fprintf(w, "This has undone gotuner apply %s, for later jobs too.\n",
					safetext.Printable(cmp.Or(earlier.Rules.Name, "--baseline")))
			}
			if status.Phase == desk.Ended {
				fmt.Fprintln(w, safetext.Printable(status.Activity+"."))
			} else {
				fmt.Fprintf(w, "The job runs on under %s, without trials.\n", safetext.Printable(status.InForce.Name))
			}
		})
	})
}

// A refusal is a controller's answer that it could not do what was asked.
type refusal struct{ error }

// awaitAnswer returns an error unless the controller has carried a request out, or has ended.
func awaitAnswer(dir string, request desk.Request, timeout time.Duration) (*desk.Status, error) {
	interruptible, stop := untilInterrupted()
	defer stop()
	ctx, cancel := context.WithTimeout(interruptible, timeout)
	defer cancel()

	status, err := desk.AwaitAnswer(ctx, dir, request.ID)
	switch {
	case err != nil && ctx.Err() != nil && status != nil:
		const format = "not every rank has switched yet, and the request stands; the controller says: %s"
		return nil, fmt.Errorf(format, report.StatusLine(*status))
	case err == nil && status.Answer.Request == request.ID && status.Answer.Problem != "":
		return nil, refusal{errors.New("the job was not switched: " + safetext.Printable(status.Answer.Problem))}
	}
	return status, err
}
