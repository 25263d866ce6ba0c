package probe

import (
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// The library's runtime reserves 1.7 GB of address space and starts up to 8 threads, beside the job's own needs.
const (
	minAddressSpace = 4 << 30
	minProcesses    = 64
)

// CheckLimits describes each limit of this process that the library could die of.
// A malformed GOMEMLIMIT needs no check: it stops this program too, with Go's own message.
func CheckLimits() (problems []string) {
	if bytes := softLimit(unix.RLIMIT_AS); bytes < minAddressSpace {
		problems = append(problems, fmt.Sprintf(
			"ulimit -v is %d MiB, and the library alone reserves 1.7 GB; allow at least %d GiB",
			bytes>>20, minAddressSpace>>30))
	}
	isRoot := os.Geteuid() == 0 // the kernel does not hold root to the next limit
	processes := softLimit(unix.RLIMIT_NPROC)
	if processes < minProcesses && !isRoot {
		problems = append(problems, fmt.Sprintf(
			"ulimit -u is %d, and the library starts up to 8 threads; allow at least %d", processes, minProcesses))
	}
	return problems
}

func softLimit(resource int) uint64 {
	var limit unix.Rlimit
	if err := unix.Getrlimit(resource, &limit); err != nil {
		return unix.RLIM_INFINITY
	}
	return limit.Cur
}
