package control

import (
	"fmt"

	"gotuner/internal/text/safetext"
)

// A Trouble is why some workers are not steered, and what the user can do about it.
type Trouble struct {
	Kind             TroubleKind
	Reason, NextStep string
}

// A TroubleKind tells troubles apart.
type TroubleKind int

// The kinds of trouble.
const (
	// Disagreement says that the ranks' counts may differ, so that no switch is safe.
	Disagreement TroubleKind = iota
	// NotForwarded says that some ranks lack our variables or the folder. What to do depends on the launcher.
	NotForwarded
	LateRecords
	// Unsteerable says that the job can be timed, and cannot be switched.
	Unsteerable
	LostFolder
)

func (t *Trouble) Error() string { return t.Reason }

// asError keeps a nil pointer from becoming an error.
func asError(t *Trouble) error {
	if t == nil {
		return nil
	}
	return t
}

func unsteerable(why string) *Trouble {
	return &Trouble{Kind: Unsteerable, Reason: "The job cannot be steered while it runs: " + why + "."}
}

// Refused is the trouble of a rank that has said why it cannot be steered.
func Refused(why string) *Trouble {
	return &Trouble{
		Kind:     NotForwarded,
		Reason:   fmt.Sprintf("A rank cannot take part: %s.", safetext.Printable(why)),
		NextStep: "Fix that, or compare whole launches with --metric.",
	}
}

// Lost is the trouble of a folder that has failed.
func Lost(cause error) *Trouble {
	return &Trouble{
		Kind:     LostFolder,
		Reason:   fmt.Sprintf("The folder is lost, or takes no more writes: %v.", cause),
		NextStep: "Fix that, and run the same command again.",
	}
}
