package stats

import (
	"cmp"
	"slices"
	"time"
)

// noCommID is that of every communicator before NCCL 2.28.
const noCommID = "0000000000000000"

// CurrentFiles leaves out those of the job's earlier starts under other rules.
//
// Those were last written before the newest file was made, and share no communicator with the files of its rules. So
// the ranks of one start all stay, even if their rules differ.
func (s *Summary) CurrentFiles() []File {
	if len(s.Files) == 0 {
		return nil
	}
	created := func(f File) time.Time { return cmp.Or(f.Created, f.modified) }
	newest := slices.MaxFunc(s.Files, func(a, b File) int { return created(a).Compare(created(b)) })

	isCurrentComm := map[string]bool{}
	for _, f := range s.Files {
		if f.Fingerprint == newest.Fingerprint && f.CommID != noCommID {
			isCurrentComm[f.CommID] = true
		}
	}
	// A file's time is that of the kernel's last tick.
	const tick = 10 * time.Millisecond
	return slices.DeleteFunc(slices.Clone(s.Files), func(f File) bool {
		isEarlier := f.modified.Add(tick).Before(created(newest))
		return f.Fingerprint != newest.Fingerprint && isEarlier && !isCurrentComm[f.CommID]
	})
}
