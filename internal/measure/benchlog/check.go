package benchlog

import (
	"errors"
	"fmt"

	"gotuner/internal/measure/sample"
)

// checkRun returns the first reason why a run cannot give a rule, or nil.
func checkRun(run *loggedRun, setup sample.Setup) error {
	if err := checkOptions(run); err != nil {
		return err
	}
	if err := checkRows(&run.rows); err != nil {
		return err
	}
	return checkShape(setup)
}

func checkOptions(run *loggedRun) error {
	if run.hasCPUTimes {
		return errors.New("the times are CPU times (-C 1), not the collective's")
	}
	if run.aggregated {
		return errors.New("operations were aggregated (-m), so the sizes are not those that a tuner sees")
	}
	return nil
}

func checkRows(rows *rowSet) error {
	if len(rows.merged) == 0 {
		return errors.New("the run has no complete row")
	}
	if rows.exceedsLimit() {
		return fmt.Errorf("the run has more than the limit of %d different rows", maxRunRows)
	}
	return nil
}

func checkShape(setup sample.Setup) error {
	if setup.Ranks < 1 || setup.Nodes == 0 {
		return errors.New("the list of devices is missing, so the topology is unknown")
	}
	if setup.Ranks == 1 {
		return errors.New("the run has one rank, which NCCL never tunes; across processes, build nccl-tests with MPI=1")
	}
	return nil
}

// hostsMayHideNodes reports whether the nodes were counted by host names that look shared, as those of containers can
// be. The sign is that different processes show the same GPU of the same host.
func (run *loggedRun) hostsMayHideNodes() bool {
	if run.reportedNodes != 0 {
		return false
	}
	type gpu struct{ host, bus string }
	pids := map[gpu]string{}
	for _, d := range run.devices {
		key := gpu{d.host, d.bus}
		if pids[key] != "" && pids[key] != d.pid {
			return true
		}
		pids[key] = d.pid
	}
	return false
}
