package benchlog

import (
	"errors"
	"fmt"
)

var errNoRows = errors.New("the run has no complete row")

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
		return errNoRows
	}
	if rows.exceedsLimit() {
		return fmt.Errorf("the run has more than the limit of %d different rows", maxRunRows)
	}
	return nil
}
