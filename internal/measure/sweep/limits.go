package sweep

const (
	// DefaultRepeats is how many launches a promising candidate gets beside a rule that is already found.
	DefaultRepeats = 5
	// patientRepeats is how many it gets while the verdict is open, unless the user limits that.
	patientRepeats = 15
	// confirmRepeats is how often the rules and the baseline each run afresh, at least.
	confirmRepeats = 3
	// verifyRepeats is the same where no search came before. Three slow launches of the baseline are not rare enough.
	verifyRepeats = 5
)

// limits bound the launches of one candidate at one size.
type limits struct {
	undisturbed int // launches that count
	attempts    int // those, and the ones that were disturbed or failed
}

func (o *Options) limits() limits {
	if o.Repeats == 0 {
		return limits{undisturbed: patientRepeats, attempts: patientRepeats}
	}
	return limitsFor(o.Repeats)
}

// limitsFor allows as many launches again to replace lost ones, within what a patient sweep would take.
func limitsFor(repeats int) limits {
	return limits{undisturbed: repeats, attempts: max(repeats, min(2*repeats, patientRepeats))}
}

func (o *Options) contestLimits() limits {
	if o.limits().undisturbed < confirmRepeats {
		return limitsFor(confirmRepeats)
	}
	return o.limits()
}
