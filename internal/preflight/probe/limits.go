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
	var limit unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_AS, &limit) == nil && limit.Cur < minAddressSpace {
		problems = append(problems, fmt.Sprintf("ulimit -v is %d MiB, and the library alone reserves 1.7 GB; allow at least %d GiB", limit.Cur>>20, minAddressSpace>>30))
	}
	if unix.Getrlimit(unix.RLIMIT_NPROC, &limit) == nil && limit.Cur < minProcesses && os.Geteuid() != 0 {
		problems = append(problems, fmt.Sprintf("ulimit -u is %d, and the library starts up to 8 threads; allow at least %d", limit.Cur, minProcesses))
	}
	return problems
}
