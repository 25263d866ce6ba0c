package main

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"gotuner/config"
)

func fingerprintCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "fingerprint FILE",
		Short: "Print the hash of a file's rules and the fallback",
		Long: `Print the hash of what decides: the rules in order, the fallback, and whether NCCL_GOTUNER_BASE_TUNER
asks for a base tuner. Comments, spelling, units and separators do not change it. With it in
NCCL_GOTUNER_FINGERPRINT, a rank with other rules fails init.`,
		Example: "  export NCCL_GOTUNER_FINGERPRINT=$(gotuner fingerprint nccl_tuner.conf)",
		Args:    cobra.ExactArgs(1),
	}
	readFallback := addFallbackFlag(cmd)
	return withAction(cmd, func(c console, args []string) error {
		file, err := readRules(c, args[0])
		if err != nil {
			return err
		}
		fallback := readFallback()
		fingerprint := config.Fingerprint(file.Rules, fallback)
		result := map[string]any{"rules": len(file.Rules), "fallback": fallback.String()}
		if base := readBaseTuner(c); base != "" {
			fingerprint = config.WithBaseTuner(fingerprint)
			result["base_tuner"] = base
		}
		result["fingerprint"] = fingerprint
		return c.report(result, file.BadLines > 0, func(w io.Writer) { fmt.Fprintln(w, fingerprint) })
	})
}
