package selftest

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"gotuner/internal/job/origin"
	"gotuner/internal/launch"
)

// listGPUs returns the different models on this host, or nil if it cannot tell.
func listGPUs(ctx context.Context, timeout time.Duration) (models []string) {
	var output bytes.Buffer
	argv := []string{"nvidia-smi", "--query-gpu=name", "--format=csv,noheader"}
	if launch.Run(ctx, argv, timeout, &output, io.Discard) != nil {
		return nil
	}
	for line := range strings.SplitSeq(output.String(), "\n") {
		if model := origin.Clean(strings.TrimSpace(line)); model != "" {
			models = append(models, model)
		}
	}
	slices.Sort(models)
	return slices.Compact(models)
}

// mixedGPUsWarning returns "" if all ranks that can tell have one and the same model.
func mixedGPUsWarning(reports []*Report) string {
	groups := groupBy(reports, func(r *Report) string { return origin.List(r.GPUs) })
	hasSeveral := func(r *Report) bool { return len(r.GPUs) > 1 }
	if len(groups) < 2 && !slices.ContainsFunc(reports, hasSeveral) {
		return ""
	}
	var parts []string
	for _, group := range groups[:min(len(groups), shownGroups)] {
		parts = append(parts, fmt.Sprintf("%s: %s", group.who(), group.Value))
	}
	return fmt.Sprintf("the GPUs differ, and a rule cannot tell them apart (%s)", strings.Join(parts, "; "))
}

// otherGPUWarning returns "" unless a rank has a GPU that its rules are known not to have been measured on.
func otherGPUWarning(r *Report) string {
	measuredOn := r.Findings.MeasuredOn.GPUs
	isOther := func(model string) bool { return !slices.Contains(measuredOn, model) }
	if measuredOn == nil || !slices.ContainsFunc(r.GPUs, isOther) {
		return ""
	}
	return fmt.Sprintf("the rules were measured on %s, and the GPUs here are %s; run gotuner verify",
		origin.List(measuredOn), origin.List(r.GPUs))
}
