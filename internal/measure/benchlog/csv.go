package benchlog

import (
	"cmp"
	"errors"
	"fmt"
	"hash/fnv"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"gotuner/config"
	"gotuner/internal/job/text/safetext"
	"gotuner/internal/job/text/sheet"
	"gotuner/internal/job/text/spelling"
)

var (
	requiredCSVColumns = []string{"collective", "size_bytes", "algorithm", "protocol", "nodes", "ranks", "latency_us"}

	// A lone comma before three digits could be a decimal sign or a thousands separator.
	ambiguousComma = regexp.MustCompile(`^[1-9]\d{0,2},\d{3}$`)
)

// parseCSVHeader returns the position of each folded column name, or nil if cells are no header.
func parseCSVHeader(cells []string) map[string]int {
	if !slices.ContainsFunc(cells, func(cell string) bool { return spelling.Fold(cell) == "sizebytes" }) {
		return nil
	}
	columns := map[string]int{}
	for i, cell := range cells {
		columns[spelling.Fold(cell)] = i
	}
	return columns
}

func hasCSVHeader(start string) bool {
	return slices.ContainsFunc(strings.FieldsFunc(start, func(r rune) bool { return r == '\r' || r == '\n' }), func(line string) bool {
		cells, _ := sheet.Split(line) // a line that does not split is no header
		return len(cells) > 2 && parseCSVHeader(cells) != nil
	})
}

// readCSV takes each row as a launch of its own.
func (f *file) readCSV(text io.Reader) error {
	var columns map[string]int
	var width int
	var headerErr error
	// A file is a copy for as long as it starts like one that was read; after enough lines that is settled.
	const decisiveLines = 1000
	start, isCopy := fnv.New64a(), false
	fmt.Fprint(start, f.label)
	f.Labels.add(f.path, "a choice per row, from the CSV")
	err := eachLine(text, func(number int, line string) {
		cells, err := sheet.Split(line)
		if header := parseCSVHeader(cells); header != nil {
			columns, width = header, len(cells)
			for _, name := range requiredCSVColumns {
				if _, ok := columns[spelling.Fold(name)]; !ok {
					columns, headerErr = nil, fmt.Errorf("line %d: the header lacks %s", number, name)
				}
			}
			return
		}
		if columns == nil || cells == nil && err == nil {
			return
		}
		if number <= decisiveLines {
			fmt.Fprintln(start, cells)
			isCopy = f.wasSeen(start.Sum64())
		}
		if isCopy {
			f.leaveOut(copyOfARun)
			return
		}
		if err == nil && strings.Join(cells[min(width, len(cells)):], "") != "" {
			err = errors.New("more cells than the header has")
		}
		if err == nil {
			err = f.readCSVRow(func(name string) string {
				if at, ok := columns[name]; ok && at < len(cells) {
					return cells[at]
				}
				return ""
			})
		}
		if err != nil {
			f.leaveOut(fmt.Sprintf("line %d: %v", number, err))
		}
	})
	return cmp.Or(err, headerErr)
}

func (f *file) readCSVRow(cell func(name string) string) error {
	// A row holds a rule's fields, so the rule parser reads them, in all the forms that it knows.
	fields := []string{
		cell("collective"), cell("sizebytes"), cell("sizebytes"), cell("algorithm"), cell("protocol"),
		cell("channels"), cell("nodes"), cell("ranks"), cell("pipeops"), cell("regbuff"),
	}
	for _, i := range []int{3, 4} {
		if slices.Contains(defaultWords, strings.ToLower(fields[i])) {
			fields[i] = "*"
		} else if fields[i] == "" && f.label == nil {
			return errors.New("the algorithm or protocol is empty; write default where nothing was forced")
		}
	}
	rule, err := config.ParseFields(fields)
	if err != nil {
		return err
	}
	micros, err := parseMicros(cell("latencyus"))
	switch {
	case err != nil:
		return err
	case rule.Collective == config.AnyCollective || rule.Min.PerRank || rule.Nodes.Min == 0 || rule.Ranks.Min == 0 ||
		rule.Nodes.Min != rule.Nodes.Max || rule.Ranks.Min != rule.Ranks.Max:
		return errors.New("a measurement needs one collective, size, node count and rank count")
	case rule.Min.Bytes == 0 || rule.Ranks.Min == 1:
		return errors.New("NCCL never tunes size 0 or one rank")
	}
	run := &Run{Path: f.path, Setup: Setup{Collective: rule.Collective, Nodes: rule.Nodes.Min, Ranks: rule.Ranks.Min, PipeOps: rule.PipeOps}}
	if rule.RegBuff == 1 {
		run.Setup.Modes = "registered buffers"
	}
	row := Row{Bytes: rule.Min.Bytes, Choice: rule.Choice, Micros: micros, Own: config.LeaveToNCCL()}
	switch {
	case f.label != nil && *f.label == Default:
		row.Choice = Default
	case f.label != nil && row.Choice == Default:
		row.Choice = *f.label
	}
	if f.Rows, f.Runs = f.Rows+1, f.Runs+1; f.admit(&row, rule.Collective) {
		run.Rows = []Row{row}
		f.Visit(run)
	}
	return nil
}

// parseMicros reads a time with either decimal sign; of two different signs, the first groups thousands.
func parseMicros(text string) (float64, error) {
	if ambiguousComma.MatchString(text) {
		return 0, fmt.Errorf("latency_us %s is ambiguous; write it with a decimal point and no thousands separator", safetext.Quote(text))
	}
	plain := strings.NewReplacer(" ", "", "\u00A0", "", "\u202F", "", "'", "").Replace(text)
	if strings.LastIndex(plain, ",") > strings.LastIndex(plain, ".") {
		plain = strings.NewReplacer(".", "", ",", ".").Replace(plain)
	}
	micros, err := strconv.ParseFloat(strings.ReplaceAll(plain, ",", ""), 64)
	if err != nil || !isTime(micros) {
		return 0, fmt.Errorf("latency_us %s is not a positive number", safetext.Quote(text))
	}
	return micros, nil
}
