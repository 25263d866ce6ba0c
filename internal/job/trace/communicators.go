package trace

import (
	"cmp"
	"slices"
)

// A Communicator is the files of one communicator, by ascending rank. Some ranks may be missing.
type Communicator []*File

// A commKey is all that the ranks of a communicator are told in common.
type commKey struct {
	id           string
	nodes, ranks int
}

func (f *File) commKey() commKey { return commKey{f.CommID, f.Nodes, f.Ranks} }

// Namesakes sorts files by the ID and shape of their communicators, oldest first. Each list is usually one
// communicator's. But under NCCL_COMM_ID, all that were made separately have the same ID.
func Namesakes(files []*File) [][]*File {
	byAge := slices.SortedStableFunc(slices.Values(files), func(a, b *File) int { return a.Created.Compare(b.Created) })
	return groupBy(byAge, (*File).commKey)
}

// Pair tells namesakes apart by their order: the first file of each rank is of the first communicator, and so on.
func Pair(namesakes []*File) (comms []Communicator) {
	earlier := map[int]int{} // by rank
	for _, file := range namesakes {
		if earlier[file.Rank] == len(comms) {
			comms = append(comms, nil)
		}
		comms[earlier[file.Rank]] = append(comms[earlier[file.Rank]], file)
		earlier[file.Rank]++
	}
	for _, comm := range comms {
		slices.SortFunc(comm, func(a, b *File) int { return cmp.Compare(a.Rank, b.Rank) })
	}
	return comms
}

// Communicators sorts files into their communicators. Ranks start a communicator together, so it pairs them by age.
func Communicators(files []*File) (comms []Communicator) {
	for _, namesakes := range Namesakes(files) {
		comms = append(comms, Pair(namesakes)...)
	}
	return comms
}

// InOrderOfJoining sorts namesakes by how many others their processes had joined before. That pairs them rightly if
// several were made at once, by processes that all run the same program.
func InOrderOfJoining(namesakes []*File) []*File {
	joined := map[string]int{}
	turns := map[*File]int{}
	for _, file := range namesakes {
		turns[file] = joined[file.Process]
		joined[file.Process]++
	}
	return slices.SortedStableFunc(slices.Values(namesakes), func(a, b *File) int { return turns[a] - turns[b] })
}
