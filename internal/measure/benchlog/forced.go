package benchlog

import (
	"errors"
	"fmt"
	"strings"

	"gotuner/config"
)

// labeller returns the function that sets a row's choice, given the cell that NCCL logged for it.
func (f *file) labeller(d *draft) func(row *Row, ran config.Cell) error {
	if d.sweep != nil {
		f.Labels.add(f.path, "a choice per size, from the rules of gotuner sweep")
		return func(row *Row, _ config.Cell) error { return d.sweep.label(row, d.setup) }
	}
	label, origin := f.forced(d)
	return func(row *Row, ran config.Cell) error {
		known, from := label.found() && !label.unclear, origin
		switch row.Choice = label.choice; {
		case known && label.choice == Default:
			row.Own = ran
		case ran != config.LeaveToNCCL() && (!known || label.choice.Cell != config.LeaveToNCCL()):
			row.Choice.Cell, from = ran, "NCCL's own lines in the log"
			if known && !label.choice.Includes(ran) {
				f.Warnings.add(f.path, fmt.Sprintf("labelled %s, but NCCL ran %s, which is what counts", label.choice, ran))
			}
		case !known:
			return errors.New("it is unclear what was forced; pass LABEL=PATH, with a label such as default, ring or tree-ll128")
		}
		f.Labels.add(f.path, Describe(row.Choice)+", from "+from)
		return nil
	}
}

// Describe names a choice as a candidate.
func Describe(choice config.Choice) string {
	if choice == Default {
		return "default"
	}
	return choice.String()
}

// forced asks the log, then the user's label, then the names.
func (f *file) forced(d *draft) (label naming, origin string) {
	label, origin = labelFromNames(f.names), "the name"
	if f.label != nil {
		label, origin = naming{choice: *f.label, isDefault: *f.label == Default}, "the label given"
	}
	if d.algo+d.proto != "" {
		// A list, or a form for single collectives, forces nothing that a rule could repeat.
		said := readName(d.algo + " " + d.proto)
		said.unclear = said.unclear || !said.pure || strings.ContainsAny(d.algo+d.proto, "^,;:")
		said.choice.Channels = label.choice.Channels
		if f.label != nil && *f.label == Default {
			f.Warnings.add(f.path, "taken as the default, as labelled, though the log shows NCCL_ALGO or NCCL_PROTO set")
		} else if !said.unclear || f.label == nil {
			return said, "NCCL_ALGO and NCCL_PROTO in the log"
		}
	}
	if d.nothingSet && !label.found() {
		return naming{choice: Default, isDefault: true}, "the log's environment, which forces nothing"
	}
	return label, origin
}
