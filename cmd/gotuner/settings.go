package main

import (
	"cmp"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"gotuner/internal/job/settings"
	"gotuner/internal/job/text/safetext"
	"gotuner/internal/preflight/ncclconf"
)

type settingRow struct {
	Key         string `json:"key"`
	Value       string `json:"value"`
	Default     string `json:"default"`
	Source      string `json:"source"`
	Type        string `json:"type"`
	Cached      bool   `json:"cached"`
	Private     bool   `json:"private"`
	Description string `json:"description"`
}

func settingsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "settings",
		Short: "Print the settings that a job started here would use",
		Long: "Print each setting's value, default and source: the environment, an nccl.conf, or the default.\n" +
			"Private settings are listed only with NCCL_PARAM_DUMP_ALL=1.",
		Example: "  gotuner settings\n  NCCL_PARAM_DUMP_ALL=1 gotuner settings --json",
		Args:    cobra.NoArgs,
	}
	return withAction(cmd, func(c console, _ []string) error {
		files := ncclconf.Apply()
		var registry settings.Registry
		warnings := append([]string{}, settings.Misspelt()...)
		for _, s := range settings.All() {
			if problem := registry.Read(s).Problem; problem != "" {
				warnings = append(warnings, problem)
			}
		}
		var rows []settingRow
		for _, s := range settings.Listed() {
			value, source := registry.Read(s), "default"
			if value.Used {
				source = cmp.Or(files[s.Key].File, "environment")
			}
			rows = append(rows, settingRow{s.Key, value.Text, s.Default, source, string(s.Type), s.Cached, s.Private, s.Description})
		}
		return c.print(map[string]any{"settings": rows, "warnings": warnings}, func(w io.Writer) {
			for _, warning := range warnings {
				fmt.Fprintln(c.err, "warning:", warning)
			}
			fmt.Fprintln(w, "KEY\tVALUE\tDEFAULT\tSOURCE")
			for _, row := range rows {
				fmt.Fprintf(w, "%s\t%s\t%s\t%s\n", row.Key, cmp.Or(safetext.Printable(row.Value), "-"), cmp.Or(row.Default, "-"), row.Source)
			}
		})
	})
}
