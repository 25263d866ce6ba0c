package main

import (
	"cmp"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"gotuner/internal/job/settings"
	"gotuner/internal/preflight/ncclconf"
	"gotuner/internal/text/safetext"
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
		confSources := ncclconf.Apply()
		var registry settings.Registry
		warnings := []string{} // JSON shows this as [], not as null
		warnings = append(warnings, settings.Misspelt()...)
		warnings = append(warnings, registry.Problems()...)
		var rows []settingRow
		for _, s := range settings.Listed() {
			rows = append(rows, newSettingRow(registry.Read(s), confSources[s.Key].File))
		}
		return c.print(map[string]any{"settings": rows, "warnings": warnings}, func(w io.Writer) {
			for _, warning := range warnings {
				fmt.Fprintln(c.err, "warning:", warning)
			}
			printSettings(w, rows)
		})
	})
}

// newSettingRow takes the nccl.conf that set the variable, or "" if none did.
func newSettingRow(value settings.Value, confFile string) settingRow {
	source := "default"
	if value.Used {
		source = cmp.Or(confFile, "environment")
	}
	return settingRow{
		Key:         value.Key,
		Value:       value.Text,
		Default:     value.Default,
		Source:      source,
		Type:        string(value.Type),
		Cached:      value.Cached,
		Private:     value.Private,
		Description: value.Description,
	}
}

func printSettings(w io.Writer, rows []settingRow) {
	fmt.Fprintln(w, "KEY\tVALUE\tDEFAULT\tSOURCE")
	for _, row := range rows {
		value := safetext.Printable(row.Value)
		fmt.Fprintf(w, "%s\t%s\t%s\t%s\n", row.Key, cmp.Or(value, "-"), cmp.Or(row.Default, "-"), row.Source)
	}
}
