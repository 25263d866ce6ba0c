package relaunch

import (
	"encoding/csv"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"gotuner/internal/job/origin"
	"gotuner/internal/job/tunerlib"
	"gotuner/internal/lists"
	"gotuner/internal/text/safetext"
)

// A Try is a variable, and the values to compare with the job's own.
type Try struct {
	Key    string   `json:"key"`
	Values []string `json:"values"`
}

// ParseTry reads NAME=A,B. A value with a comma stands in double quotes.
func ParseTry(text string) (Try, error) {
	key, list, _ := strings.Cut(text, "=")
	reader := csv.NewReader(strings.NewReader(list))
	reader.TrimLeadingSpace = true
	values, err := reader.Read()
	switch {
	case err != nil, !origin.IsVariableName(key), slices.Contains(values, ""),
		strings.ContainsFunc(list, unicode.IsControl):
		return Try{}, errors.New(`write a variable and its values, such as NCCL_MAX_CTAS=16,32 or NCCL_IB_HCA="a,b",c`)
	case key == "NCCL_PROTO":
		return Try{}, errors.New("a forced protocol can return wrong data; rules try each one where NCCL offers it")
	case tunerlib.IsOursToSet(key):
		return Try{}, fmt.Errorf("tune sets %s itself", key)
	}
	return Try{key, values}, nil
}

// String returns what ParseTry reads.
func (t Try) String() string {
	var list strings.Builder
	_ = csv.NewWriter(&list).WriteAll([][]string{t.Values}) // a Builder does not fail
	return t.Key + "=" + strings.TrimSuffix(list.String(), "\n")
}

// largeBytes is a call that fills NCCL's buffers and all its channels.
const largeBytes = 16 << 20

// defaults are the settings of --try-defaults. Those of one subject exclude each other.
var defaults = []struct {
	subject, setting string
	fits             func(*survey) bool
}{
	{"buffers", "NCCL_BUFFSIZE=8388608", func(s *survey) bool { return s.Most >= largeBytes }},
	{"channels", "NCCL_MAX_CTAS=16", func(s *survey) bool { return s.Own["NCCL_MIN_CTAS"] == "" }},
	{"channels", "NCCL_MIN_CTAS=32", func(s *survey) bool {
		return s.Most >= largeBytes && s.Own["NCCL_MAX_CTAS"] == ""
	}},
	{"NVLS", "NCCL_NVLS_ENABLE=0", func(s *survey) bool { return s.HasNVLS }},
	{"transfers' channels", "NCCL_MIN_P2P_NCHANNELS=16", func(s *survey) bool { return s.MayTransfer }},
	{"channels to a peer", "NCCL_NCHANNELS_PER_NET_PEER=4", (*survey).mayTransferOverNetwork},
	{"transfers' chunks", "NCCL_P2P_NET_CHUNKSIZE=524288", (*survey).mayTransferOverNetwork},
	{"queue pairs", "NCCL_IB_QPS_PER_CONNECTION=4", func(s *survey) bool { return s.Nodes > 1 }},
}

// orderOfSums has the subjects that change which elements a channel reduces, or by which path.
var orderOfSums = []string{"buffers", "channels", "NVLS"}

func (s *survey) mayTransferOverNetwork() bool { return s.MayTransfer && s.Nodes > 1 }

func splitSetting(setting string) (key, value string) {
	key, value, _ = strings.Cut(setting, "=")
	return key, value
}

// surveyedKeys names the variables that the ranks are to report.
func (o *Options) surveyedKeys() (keys []string) {
	for _, try := range o.Tries {
		keys = append(keys, try.Key)
	}
	for _, d := range defaults {
		key, _ := splitSetting(d.setting)
		keys = append(keys, key)
	}
	return lists.Distinct(keys)
}

// settingsFor leaves out the job's own values, and the defaults of a subject that the user tries.
func (o *Options) settingsFor(seen *survey) (changes []change) {
	add := func(subject, setting string) {
		c := change{Subject: subject, Name: setting, Setting: setting}
		key, value := splitSetting(setting)
		isSame := func(other change) bool { return other.Name == c.Name }
		if value != seen.Own[key] && !slices.ContainsFunc(changes, isSame) {
			changes = append(changes, c)
		}
	}
	isTaken := map[string]bool{}
	for _, try := range o.Tries {
		for _, value := range try.Values {
			add(try.Key, try.Key+"="+value)
		}
		for _, d := range defaults {
			isTaken[d.subject] = isTaken[d.subject] || strings.HasPrefix(d.setting, try.Key+"=")
		}
	}
	for _, d := range defaults {
		isInexact := seen.IsExact && slices.Contains(orderOfSums, d.subject)
		if o.TriesDefaults && !isTaken[d.subject] && !isInexact && d.fits(seen) {
			add(d.subject, d.setting)
		}
	}
	return changes
}

// checkRanks returns the settings that all ranks replaced with the job's own value. Any other difference is an error.
func (s *launcher) checkRanks(l *launchResult, got reading) (overridden mix, err error) {
	seen := s.manifest.Survey
	if l.Failure == "" && got.ranks == nil {
		return nil, s.notForwarded(fmt.Sprintf(
			"No rank of launch %d loaded the plugin, as when the server of an earlier launch still runs.", l.Number))
	}
	// The number of processes would not do, since it grows when workers are restarted.
	hasOtherSize := seen.Ranks > 0 && got.traffic.Ranks != seen.Ranks
	if l.Failure == "" && (got.traffic.Library != seen.Library || hasOtherSize) {
		return nil, s.folder.RefuseOther("launches with another NCCL release or number of ranks")
	}
	for _, i := range l.Mix {
		key, wanted := splitSetting(seen.Changes[i].Setting)
		lacking := slices.DeleteFunc(slices.Clone(got.ranks), func(r rank) bool { return r.variables[key] == wanted })
		if len(lacking) == 0 {
			continue
		}
		hasOtherThanOwn := func(r rank) bool { return r.variables[key] != seen.Own[key] }
		if len(lacking) < len(got.ranks) || slices.ContainsFunc(lacking, hasOtherThanOwn) {
			return nil, s.notForwarded(safetext.Printable(fmt.Sprintf(
				"%s=%s did not reach every rank: one on %s has %q. Ranks that differ in a setting can hang.",
				key, wanted, lacking[0].host, lacking[0].variables[key])))
		}
		overridden = append(overridden, i)
	}
	return overridden, nil
}
