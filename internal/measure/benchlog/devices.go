package benchlog

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// maxDevices bounds the memory of one run. It is more than any communicator has.
const maxDevices = 1 << 20

// A device is an entry in the list of devices that a benchmark prints when it starts.
type device struct {
	group string // under NCCL_TESTS_SPLIT each group is a communicator of its own
	host  string
	pid   string
	bus   string // tells the GPUs of one host apart
	model string
}

// A deviceList is that list. The zero value is empty.
type deviceList struct {
	byRank map[int]device // of all groups
	// members are those in the first device's group, which is the one that the rows are about.
	members []device
	// repeatedRank is the first rank that two different devices claim, or nil.
	repeatedRank *int
}

func (l *deviceList) add(rank int, d device) {
	if listed, isListed := l.byRank[rank]; isListed {
		// The very same line again was only printed or pasted twice.
		if listed != d && l.repeatedRank == nil {
			l.repeatedRank = &rank
		}
		return
	}
	if len(l.byRank) >= maxDevices {
		return
	}
	if l.byRank == nil {
		l.byRank = map[int]device{}
	}
	l.byRank[rank] = d
	if len(l.members) == 0 || d.group == l.members[0].group {
		l.members = append(l.members, d)
	}
}

func (l *deviceList) isSplit() bool { return len(l.members) < len(l.byRank) }

// missingRanks describes the gaps below the highest rank, as in "1 to 6, 9". Each device stands for stride ranks.
func (l *deviceList) missingRanks(stride int) string {
	const maxGapsShown = 4
	var gaps []string
	expected := 0
	for _, rank := range slices.Sorted(maps.Keys(l.byRank)) {
		if rank == expected+1 {
			gaps = append(gaps, fmt.Sprint(expected))
		} else if rank > expected {
			gaps = append(gaps, fmt.Sprintf("%d to %d", expected, rank-1))
		}
		expected = rank + stride
	}
	if len(gaps) > maxGapsShown {
		gaps = append(gaps[:maxGapsShown], "and more")
	}
	return strings.Join(gaps, ", ")
}

// hasRankFrom reports whether some rank is at least as high as the given one.
func (l *deviceList) hasRankFrom(lowest int) bool {
	for rank := range l.byRank {
		if rank >= lowest {
			return true
		}
	}
	return false
}

// showsAGPUTwice reports whether different processes show the same GPU of the same host.
func (l *deviceList) showsAGPUTwice() bool {
	type gpu struct{ host, bus string }
	pids := map[gpu]string{}
	for _, d := range l.members {
		key := gpu{d.host, d.bus}
		if pids[key] != "" && pids[key] != d.pid {
			return true
		}
		pids[key] = d.pid
	}
	return false
}

func (l *deviceList) hosts() []string {
	return l.distinct(func(d device) string { return d.host })
}

func (l *deviceList) models() []string {
	return l.distinct(func(d device) string { return d.model })
}

// distinct returns the different values that a property has among the members, in order.
func (l *deviceList) distinct(property func(device) string) []string {
	var values []string
	for _, d := range l.members {
		values = append(values, property(d))
	}
	slices.Sort(values)
	return slices.Compact(values)
}
