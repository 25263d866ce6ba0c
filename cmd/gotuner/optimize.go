package main

import (
	"errors"

	"github.com/spf13/cobra"

	"gotuner/internal/measure/benchlog"
	"gotuner/internal/measure/optimize"
	"gotuner/internal/measure/sample"
)

func optimizeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "optimize [LABEL=]PATH... -o FILE",
		Short: "Turn benchmark logs into rules that beat NCCL's default",
		Long: `Read files and folders of nccl-tests or rccl-tests output, as text or JSON, or NVIDIA's performance CSV.
Write a rule only where a candidate beats the default by more than the noise and the minimum gain.
What was forced comes from the log, else from LABEL, else from file and folder names.`,
		Example: "  gotuner optimize logs/ -o nccl_tuner.conf --report report.html\n" +
			"  gotuner optimize default=monday/ tree-ll128=tuesday/ -o nccl_tuner.conf",
		Args: cobra.MinimumNArgs(1),
	}
	output := cmd.Flags().StringP("output", "o", "", "the rule `file` to write (default: only print the result)")
	reportPath := cmd.Flags().String("report", "", "also write an HTML report to this `file`")
	var options optimize.Options
	addMinGainFlag(cmd, &options.MinGain)
	commChannels := cmd.Flags().Uint8("comm-channels", 0,
		"the `count` of channels that the communicators have, if the default's logs do not show it")
	nodes := cmd.Flags().Uint16("nodes", 0,
		"NCCL's `count` of nodes, for logs whose host names do not tell it, as in an NVLink domain")
	ignoredSettings := cmd.Flags().StringSlice("ignore-settings", nil,
		"compare runs even if they differ in these `variables`, such as NCCL_IB_HCA,NCCL_SOCKET_IFNAME")

	return withAction(cmd, func(c console, args []string) error {
		options.Channels.Total = int(*commChannels)
		var samples sample.Set
		reader := benchlog.Reader{
			Visit:           samples.Add,
			Nodes:           int(*nodes),
			IgnoredSettings: *ignoredSettings,
			Outputs:         []string{*output, *reportPath},
		}
		for _, arg := range args {
			source, err := benchlog.ParseSource(arg)
			if err != nil {
				return misuse{err}
			}
			err = reader.Read(source)
			if errors.Is(err, benchlog.ErrInputIsOutput) {
				return misusef("%w; write the result to another file", err)
			}
			if err != nil {
				return err
			}
		}
		findings, err := optimize.Search(&samples, options)
		if err != nil {
			reader.Print(c.err)
			printWarnings(c, findings.Warnings)
			return err
		}
		result := optimize.Summarize(findings, nil)
		return deliver(c, result, &reader.Inventory, *output, *reportPath)
	})
}
