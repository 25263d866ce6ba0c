package benchlog

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"gotuner/config"
	"gotuner/internal/measure/sample"
	"gotuner/internal/text/safetext"
	"gotuner/internal/text/spelling"
)

var (
	// ambiguousComma matches a number such as 1,234, whose comma could be a decimal sign or could group thousands.
	ambiguousComma = regexp.MustCompile(`^[1-9]\d{0,2},\d{3}$`)
	// groupingRemover drops the signs that can only group thousands: a space, the two no-break spaces, an apostrophe.
	groupingRemover = strings.NewReplacer(" ", "", "\u00A0", "", "\u202F", "", "'", "")
)

// A csvRow is a line of a CSV, and the header above it.
type csvRow struct {
	header *csvHeader
	cells  []string
}

// cell returns "" if the header lacks the column, or the row ends before it.
func (r csvRow) cell(column string) string {
	at, ok := r.header.positions[spelling.Fold(column)]
	if !ok || at >= len(r.cells) {
		return ""
	}
	return r.cells[at]
}

// runName returns what the row says of the launch that it is from.
func (r csvRow) runName() string {
	var cells []string
	for _, column := range runColumns {
		cells = append(cells, r.cell(column))
	}
	return strings.Join(cells, ",")
}

// launch returns the row as a launch with one sample.
func (r csvRow) launch(f *file) (*sample.Launch, error) {
	if f.givenLabel == nil && (r.cell(algorithmColumn) == "" || r.cell(protocolColumn) == "") {
		return nil, errors.New("the algorithm or protocol is empty; write default where nothing was forced")
	}
	rule, err := config.ParseCells(r.ruleCells())
	if err != nil {
		return nil, err
	}
	micros, err := parseMicros(r.cell(latencyColumn))
	if err != nil {
		return nil, err
	}
	if err := checkMeasurement(rule); err != nil {
		return nil, err
	}

	setup := sample.Setup{
		Collective: rule.Collective,
		Nodes:      rule.Nodes.Min,
		Ranks:      rule.Ranks.Min,
		PipeOps:    rule.PipeOps,
	}
	if rule.RegBuff == 1 {
		setup.Modes = modeRegistered
	}
	s := sample.Sample{Bytes: rule.Min.Bytes, Candidate: csvCandidate(f, rule.Choice), Micros: micros}
	return &sample.Launch{Path: f.path, Setup: setup, Samples: []sample.Sample{s}}, nil
}

// ruleCells writes the row as a rule for one size, by the names of a rule file's columns. That lets the rule parser
// read it, in all the spellings that it knows.
func (r csvRow) ruleCells() map[string]string {
	return map[string]string{
		"collective_type": r.cell(collectiveColumn),
		"min_bytes":       r.cell(sizeColumn),
		"max_bytes":       r.cell(sizeColumn),
		"algorithm":       wildcardIfUnforced(r.cell(algorithmColumn)),
		"protocol":        wildcardIfUnforced(r.cell(protocolColumn)),
		"channels":        r.cell(channelsColumn),
		"nNodes":          r.cell(nodesColumn),
		"nRanks":          r.cell(ranksColumn),
		"numPipeOps":      r.cell(pipeOpsColumn),
		"regBuff":         r.cell(regBuffColumn),
	}
}

func wildcardIfUnforced(cell string) string {
	if slices.Contains(baselineWords, strings.ToLower(cell)) {
		return "*"
	}
	return cell
}

// checkMeasurement refuses the wildcards and ranges that only a rule may have, and calls that NCCL never tunes.
func checkMeasurement(rule config.Rule) error {
	hasOneShape := isOneCount(rule.Nodes) && isOneCount(rule.Ranks)
	if rule.Collective == config.AnyCollective || rule.Min.PerRank || !hasOneShape {
		return errors.New("a measurement needs one collective, size, node count and rank count")
	}
	if rule.Min.Bytes == 0 || rule.Ranks.Min == 1 {
		return errors.New("NCCL never tunes size 0 or one rank")
	}
	return nil
}

func isOneCount(counts config.Range) bool { return counts.Min != 0 && counts.Min == counts.Max }

// csvCandidate returns what ran in a row. The user's label holds for rows that force nothing, and a label that says
// "default" holds for all rows.
func csvCandidate(f *file, choice config.Choice) sample.Candidate {
	if f.labelledAsBaseline() {
		return sample.Baseline
	}
	candidate := sample.Forcing(choice)
	if candidate == sample.Baseline && f.givenLabel != nil {
		return *f.givenLabel
	}
	return candidate
}

// parseMicros reads a time with a decimal point or a decimal comma. Where both occur, the first groups thousands.
func parseMicros(text string) (float64, error) {
	if ambiguousComma.MatchString(text) {
		return 0, fmt.Errorf("%s %s is ambiguous; write it with a decimal point and no thousands separator",
			latencyColumn, safetext.Quote(text))
	}
	number := groupingRemover.Replace(text)
	hasDecimalComma := strings.LastIndex(number, ",") > strings.LastIndex(number, ".")
	if hasDecimalComma {
		number = strings.ReplaceAll(number, ".", "")
		number = strings.ReplaceAll(number, ",", ".")
	} else {
		number = strings.ReplaceAll(number, ",", "")
	}
	micros, err := strconv.ParseFloat(number, 64)
	if err != nil || !isTime(micros) {
		return 0, fmt.Errorf("%s %s is not a positive number", latencyColumn, safetext.Quote(text))
	}
	return micros, nil
}
