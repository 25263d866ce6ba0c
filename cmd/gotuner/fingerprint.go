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
		Long: "Print the hash of what decides: the rules in order, and the fallback. Comments, spelling, units and\n" +
			"separators do not change it. With it in NCCL_GOTUNER_FINGERPRINT, a rank with other rules fails init.",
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
		result := map[string]any{"fingerprint": fingerprint, "rules": len(file.Rules), "fallback": fallback.String()}
		return c.report(result, file.BadLines > 0, func(w io.Writer) { fmt.Fprintln(w, fingerprint) })
	})
}
