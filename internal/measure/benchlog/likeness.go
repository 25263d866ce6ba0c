package benchlog

import (
	"cmp"
	"fmt"

	"gotuner/config"
	"gotuner/internal/measure/sample"
	"gotuner/internal/text/safetext"
)

// Some differences between runs cannot be part of a setup, because only some logs show them, and the others would then
// be set apart for no reason. This file holds each run against the first of its setup that showed the same thing.

// maxWitnesses bounds memory. It equals the sizes that a sample.Set can hold.
const maxWitnesses = 200_000

// A witness is something that a log showed.
type witness[T comparable] struct {
	value T
	path  string
}

// firstWitnesses holds what was first shown about each key. The zero value is empty.
type firstWitnesses[K, T comparable] struct {
	first map[K]witness[T]
}

// contradicts returns the key's first witness, and whether it showed another value.
func (w *firstWitnesses[K, T]) contradicts(key K, value T, path string) (first witness[T], differs bool) {
	first, exists := w.first[key]
	if exists {
		return first, first.value != value
	}
	if w.first == nil {
		w.first = map[K]witness[T]{}
	}
	if len(w.first) < maxWitnesses {
		w.first[key] = witness[T]{value, path}
	}
	return first, false
}

// A likeness checks that the runs of each setup are alike. The zero value is ready.
type likeness struct {
	networks firstWitnesses[sample.Setup, string]
	layouts  firstWitnesses[sample.Setup, string]
	// These are about the baseline alone.
	forcings firstWitnesses[sample.Setup, string]
	choices  firstWitnesses[setupAndSize, config.Cell]
	names    firstWitnesses[sample.Setup, string]
}

type setupAndSize struct {
	setup sample.Setup
	bytes uint64
}

// check returns why a launch must not be pooled with the earlier ones of its setup, or nil.
func (l *likeness) check(f *file, run *loggedRun, launch *sample.Launch) error {
	if run.network != "" && launch.Setup.Nodes > 1 {
		if first, differs := l.networks.contradicts(launch.Setup, run.network, f.path); differs {
			return fmt.Errorf("the run used the network %s, but %s used %s; optimize them apart",
				safetext.Quote(run.network), first.path, safetext.Quote(first.value))
		}
	}
	if run.layout != "" {
		if first, differs := l.layouts.contradicts(launch.Setup, run.layout, f.path); differs {
			return fmt.Errorf("each process ran %s, but in %s it ran %s; optimize them apart",
				run.layout, first.path, first.value)
		}
	}
	if launch.Samples[0].Candidate != sample.Baseline {
		return nil
	}
	if err := l.checkBaseline(run, launch); err != nil {
		return fmt.Errorf("two different defaults are not averaged: %w", err)
	}
	if name := f.said.baselineName; name != "" && f.givenLabel == nil {
		if first, differs := l.names.contradicts(launch.Setup, name, f.path); differs {
			f.warn("averaged as one default with " + first.path + ", though the names differ; " +
				"if the runs did too, optimize them apart")
		}
	}
	return nil
}

func (l *likeness) checkBaseline(run *loggedRun, launch *sample.Launch) error {
	forcing := cmp.Or(run.environment.forcing(), "neither NCCL_ALGO nor NCCL_PROTO")
	if first, differs := l.forcings.contradicts(launch.Setup, forcing, launch.Path); differs {
		return fmt.Errorf("this one shows %s, but %s shows %s", forcing, first.path, first.value)
	}
	// NCCL's choice follows from its model, so it never varies between like runs.
	for _, s := range launch.Samples {
		if !s.NCCLChoice.Known {
			continue
		}
		key := setupAndSize{launch.Setup, s.Bytes}
		key.setup.Data = s.Data
		if first, differs := l.choices.contradicts(key, s.NCCLChoice.Cell, launch.Path); differs {
			return fmt.Errorf("at %d bytes NCCL chose %s here, but %s in %s",
				s.Bytes, s.NCCLChoice.Cell, first.value, first.path)
		}
	}
	return nil
}
