package selftest

import (
	"os"
	"slices"
	"strconv"

	"gotuner/internal/launch"
)

// unknownRank is the rank of a worker whose launcher names none.
const unknownRank = -1

// A Position is a process's place in a job, by one launcher's count.
type Position struct {
	Rank int `json:"rank"`
	Size int `json:"size"` // 0 if the launcher does not say
}

// Positions holds a Position for each numbering that a process's environment has, by the numbering's name.
type Positions map[string]Position

// A numbering is the variables in which one kind of launcher puts a rank and the job's size.
type numbering struct {
	name       string
	launcher   launch.Kind // Unknown if several set these variables
	marker     string      // if not empty, the others count only if this variable is set
	rank, size string
}

var (
	// plainNumbering is DeepSpeed's, but scripts and container images set it too, around any other launcher.
	plainNumbering = numbering{"plain", launch.Unknown, "", "RANK", "WORLD_SIZE"}
	// pmiNumbering is MPICH's, and that of srun --mpi=pmi2.
	pmiNumbering = numbering{"pmi", launch.Unknown, "PMI_SIZE", "PMI_RANK", "PMI_SIZE"}
)

// numberings has the innermost kinds first: torchrun runs inside srun, and mpirun uses srun to reach its nodes.
var numberings = []numbering{
	{"torchrun", launch.Torchrun, "TORCHELASTIC_RUN_ID", "RANK", "WORLD_SIZE"},
	{"open-mpi", launch.OpenMPI, "", "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},
	pmiNumbering,
	{"flux", launch.Unknown, "", "FLUX_TASK_RANK", "FLUX_JOB_SIZE"},
	{"slurm-step", launch.Srun, "SLURM_STEP_NUM_TASKS", "SLURM_PROCID", "SLURM_STEP_NUM_TASKS"},
	plainNumbering,
	{"pals", launch.Unknown, "", "PALS_RANKID", ""},
	{"slurm-job", launch.Unknown, "", "SLURM_PROCID", "SLURM_NTASKS"},
	{"pmix", launch.Unknown, "", "PMIX_RANK", ""},
	{"pmi-without-size", launch.Unknown, "", "PMI_RANK", ""},
}

// readPositions returns what this process's environment says.
func readPositions() Positions {
	positions := Positions{}
	for _, n := range numberings {
		if n.marker != "" && os.Getenv(n.marker) == "" {
			continue
		}
		rank, err := strconv.Atoi(os.Getenv(n.rank))
		if err != nil || rank < 0 {
			continue
		}
		size, _ := strconv.Atoi(os.Getenv(n.size)) // 0 stands for unknown
		positions[n.name] = Position{Rank: rank, Size: size}
	}
	return positions
}

// innermostNumbering returns the numbering of the launcher that started the workers, or the zero value if they have
// none. inherited is the submitting shell's: a numbering that every worker has unchanged counts only as a last resort.
func innermostNumbering(reports []*Report, inherited Positions) numbering {
	var fresh, stale []numbering
	for _, n := range numberings {
		positions := n.positionsIn(reports)
		old, isInShell := inherited[n.name]
		switch {
		case len(positions) == 0:
		case isInShell && len(positions) == 1 && positions[old]:
			stale = append(stale, n)
		default:
			fresh = append(fresh, n)
		}
	}
	switch {
	case slices.Contains(fresh, plainNumbering) && plainNumbering.isFiner(fresh[0], reports):
		return plainNumbering
	case len(fresh) > 0:
		return fresh[0]
	case len(stale) > 0:
		return stale[0]
	}
	return numbering{}
}

func (n numbering) positionsIn(reports []*Report) map[Position]bool {
	positions := map[Position]bool{}
	for _, r := range reports {
		if position, ok := r.Positions[n.name]; ok {
			positions[position] = true
		}
	}
	return positions
}

// isFiner reports whether n tells more workers apart than another numbering. If both tell as many apart, the one
// that expects more ranks is the finer, so that a silent rank is noticed.
func (n numbering) isFiner(other numbering, reports []*Report) bool {
	ours, theirs := n.positionsIn(reports), other.positionsIn(reports)
	if len(ours) != len(theirs) {
		return len(ours) > len(theirs)
	}
	return largestSize(ours) > largestSize(theirs)
}

func largestSize(positions map[Position]bool) (size int) {
	for position := range positions {
		size = max(size, position.Size)
	}
	return size
}

// number gives each report its rank and size. One that lacks this numbering keeps what its worker chose.
func (n numbering) number(reports []*Report) {
	for _, r := range reports {
		if position, ok := r.Positions[n.name]; ok {
			r.Rank, r.Size = position.Rank, position.Size
		}
	}
}
