package main

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"gotuner/config"
	"gotuner/internal/job/settings"
	"gotuner/internal/preflight/ncclconf"
	"gotuner/internal/rules/lint"
)

func fingerprintCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "fingerprint [FILE]",
		Short: "Print the hash of a file's rules and the fallback",
		Long: `Print the hash of what decides: the rules in order, the fallback, and whether NCCL_GOTUNER_BASE_TUNER
asks for a base tuner. Comments, spelling, units and separators do not change it. With it in
NCCL_GOTUNER_FINGERPRINT, a rank with other rules fails init.
Without a file, take the rules in NCCL_GOTUNER_RULES, or else the file in NCCL_TUNER_CONFIG_FILE.`,
		Example: "  export NCCL_GOTUNER_FINGERPRINT=$(gotuner fingerprint nccl_tuner.conf)",
		Args:    cobra.MaximumNArgs(1),
	}
	readFallback := addFallbackFlag(cmd)
	return withAction(cmd, func(c console, args []string) error {
		file, err := readNamedRules(c, args)
		if err != nil {
			return err
		}
		fallback, base := readFallback(), readBaseTuner(c)
		fingerprint := config.Pin(file.Rules, fallback, base != "")
		result := map[string]any{"rules": len(file.Rules), "fallback": fallback.String(), "fingerprint": fingerprint}
		if base != "" {
			result["base_tuner"] = base
		}
		return c.report(result, file.BadLines > 0, func(w io.Writer) { fmt.Fprintln(w, fingerprint) })
	})
}

// readNamedRules reads the file among the arguments, or else the rules that a job started here would be given.
func readNamedRules(c console, args []string) (*config.File, error) {
	if len(args) > 0 {
		return readRules(c, args[0])
	}
	ncclconf.Apply()
	var registry settings.Registry
	if inline := registry.Read(settings.Rules).Text; inline != "" {
		file, err := config.ParseInline(settings.Rules.Key, inline)
		if err == nil {
			printLines(c.err, lint.Errors(file))
		}
		return file, err
	}
	if path := registry.Read(settings.ConfigFile).Text; path != "" {
		return readRules(c, path)
	}
	return nil, misusef("name a rule file, or set %s", settings.Rules.Key)
}
