// Command gotuner checks, explains, finds and proves rules for the gotuner NCCL plugin.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"gotuner/internal/job/version"
	"gotuner/internal/text/safetext"
)

const (
	exitFailure = 1
	exitMisuse  = 2
	// exitLaunchAgain is only for tune --next.
	exitLaunchAgain = 3
)

// errReported ends a command that has already printed its findings.
var errReported = errors.New("findings were reported")

// errLaunchAgain ends a command that waits for the user to launch a job.
var errLaunchAgain = errors.New("a launch is needed")

// A failure is an error of the work itself. Any other error is about the command line.
type failure struct{ error }

// A misuse is an error about the command line that shows only once a command runs.
type misuse struct{ error }

func misusef(format string, args ...any) error { return misuse{fmt.Errorf(format, args...)} }

func main() { os.Exit(run(os.Args[1:], os.Stdout, os.Stderr)) }

func run(args []string, stdout, stderr io.Writer) int {
	root := &cobra.Command{
		Use:   "gotuner",
		Short: "Check, explain, find and prove rules for the gotuner NCCL plugin",
		Long: "Check, explain, find and prove rules for the gotuner NCCL plugin.\n\n" +
			"Exit status: 0 for success, 1 for findings or failure, 2 for misuse.",
		Example: `  gotuner tune --keep-running --out tuned -- torchrun --nproc-per-node 8 train.py
  gotuner sweep --tests ~/nccl-tests/build --out swept -- srun -N 2 --ntasks-per-node 8
  gotuner run tuned -- torchrun --nproc-per-node 8 train.py`,
		Version:       version.String(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.AddCommand(checkCommand(), explainCommand(), fingerprintCommand(), settingsCommand(), selftestCommand(),
		runCommand(), workerCommand(), optimizeCommand(), sweepCommand(), tuneCommand(), controllerCommand(),
		statsCommand(), verifyCommand(), mergeCommand(), diffCommand(), versionCommand(),
		statusCommand(), stopCommand(), applyCommand())
	root.SetArgs(args)
	root.SetOut(stdout)
	root.SetErr(stderr)

	cmd, err := root.ExecuteC()
	if err == nil {
		return 0
	}
	if f, ok := errors.AsType[failure](err); ok {
		if errors.Is(f.error, errLaunchAgain) {
			return exitLaunchAgain
		}
		if !errors.Is(f.error, errReported) {
			fmt.Fprintln(stderr, "gotuner:", err)
		}
		return exitFailure
	}
	fmt.Fprintf(stderr, "gotuner: %v\nRun '%s --help' for usage.\n", err, cmd.CommandPath())
	return exitMisuse
}

// A console is where a command prints.
type console struct {
	out, err io.Writer
	json     bool
}

// withAction gives a command its work and its --json flag.
func withAction(cmd *cobra.Command, action func(c console, args []string) error) *cobra.Command {
	asJSON := cmd.Flags().Bool("json", false, "print the result as JSON")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		err := action(console{cmd.OutOrStdout(), cmd.ErrOrStderr(), *asJSON}, args)
		if _, isMisuse := errors.AsType[misuse](err); err == nil || isMisuse {
			return err
		}
		return failure{err}
	}
	return cmd
}

// print writes a result as JSON, or else has asText write it; tabs there align into columns.
func (c console) print(result any, asText func(w io.Writer)) error {
	if c.json {
		encoder := json.NewEncoder(c.out)
		encoder.SetIndent("", "  ")
		encoder.SetEscapeHTML(false)
		return encoder.Encode(result)
	}
	w := tabwriter.NewWriter(c.out, 0, 0, 2, ' ', 0)
	asText(w)
	return w.Flush()
}

// report is print for a result that may be bad news.
func (c console) report(result any, failed bool, asText func(w io.Writer)) error {
	if err := c.print(result, asText); err != nil || !failed {
		return err
	}
	return errReported
}

func printWarnings(c console, warnings []string) {
	for _, warning := range warnings {
		fmt.Fprintln(c.err, "warning:", safetext.Printable(warning))
	}
}

// untilInterrupted returns a context that ends on Ctrl-C, or when the terminal or the scheduler ends this process.
func untilInterrupted() (context.Context, context.CancelFunc) {
	signals := []os.Signal{os.Interrupt, syscall.SIGTERM}
	// Asking for a signal would undo nohup.
	if !signal.Ignored(syscall.SIGHUP) {
		signals = append(signals, syscall.SIGHUP)
	}
	return signal.NotifyContext(context.Background(), signals...)
}

// launcherArgs accepts arguments only after --.
func launcherArgs(cmd *cobra.Command, args []string) error {
	if len(args) > 0 && cmd.ArgsLenAtDash() != 0 {
		return fmt.Errorf("unexpected argument %q; put -- before the launcher", args[0])
	}
	return nil
}

func versionCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "version", Short: "Print the version", Example: "  gotuner version", Args: cobra.NoArgs}
	return withAction(cmd, func(c console, _ []string) error {
		result := map[string]string{"version": version.String()}
		return c.print(result, func(w io.Writer) { fmt.Fprintln(w, "gotuner", version.String()) })
	})
}
