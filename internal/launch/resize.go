package launch

import (
	"slices"
	"strconv"
	"strings"
)

// sizeOptions say how many processes a launcher starts, and where. Each takes a value.
var sizeOptions = map[Kind][]string{
	Srun:    {"-N", "--nodes", "-n", "--ntasks", "--ntasks-per-node", "-w", "--nodelist"},
	OpenMPI: {"-np", "--np", "-n", "-N", "-npernode", "--npernode", "-map-by", "--map-by"},
	MPICH:   {"-np", "-n", "-ppn"},
	AnyMPI:  {"-np", "--np", "-n"},
}

// Resize returns a launcher that starts some processes on some nodes, or nil if we cannot tell how.
func Resize(launcher []string, nodes, processes int) []string {
	l := Recognize(launcher)
	options := sizeOptions[l.Kind]
	if options == nil || l.Wrappers != nil || processes%nodes != 0 {
		return nil
	}
	all, perNode := strconv.Itoa(processes), strconv.Itoa(processes/nodes)
	size := map[Kind][]string{
		Srun:    {"-N", strconv.Itoa(nodes), "--ntasks-per-node", perNode},
		OpenMPI: {"-np", all, "--map-by", "ppr:" + perNode + ":node"},
		MPICH:   {"-np", all, "-ppn", perNode},
		AnyMPI:  {"-np", all},
	}[l.Kind]
	return slices.Concat(launcher[:1], size, withoutOptions(launcher[1:], options))
}

func withoutOptions(words, options []string) (kept []string) {
	for i := 0; i < len(words); i++ {
		beforeEquals, _, _ := strings.Cut(words[i], "=")
		beforeDigits := strings.TrimRight(words[i], "0123456789")
		switch {
		case slices.Contains(options, words[i]):
			i++ // its value
		case !slices.Contains(options, beforeEquals) && !slices.Contains(options, beforeDigits):
			kept = append(kept, words[i])
		}
	}
	return kept
}
