package launch

import (
	"bytes"
	"context"
	"os"
	"os/exec"
	"slices"
	"strings"
)

// HowToForward says how to make a launcher of this kind pass variables on to its ranks.
func (kind Kind) HowToForward(keys []string) string {
	switch kind {
	case Srun:
		return "give srun --export=ALL, or add to its list: --export=" + strings.Join(keys, ",")
	case OpenMPI:
		return "give Open MPI's mpirun: " + ForEachKey(keys, "-x KEY")
	case MPICH:
		return "give MPICH's mpiexec: " + ForEachKey(keys, `-genv KEY "$KEY"`)
	case Torchrun:
		return "torchrun passes on only its own environment; on each node, before it starts: export " +
			ForEachKey(keys, "KEY=...")
	case DeepSpeed:
		return "give DeepSpeed a line in .deepspeed_env for each: " + ForEachKey(keys, "KEY=...")
	case RemoteShell:
		// The inner quotes are for the remote shell.
		return "a remote shell such as ssh forwards no variables; put after the host: env " +
			ForEachKey(keys, `KEY="'$KEY'"`)
	}
	return "make the launcher forward them, or put after it, in the job too: env " + ForEachKey(keys, `KEY="$KEY"`)
}

// ForEachKey repeats a pattern, with each key in the place of KEY.
func ForEachKey(keys []string, pattern string) string {
	words := make([]string, len(keys))
	for i, key := range keys {
		words[i] = strings.ReplaceAll(pattern, "KEY", key)
	}
	return strings.Join(words, " ")
}

// A launcher may give its ranks no PATH, as srun --export=NONE does, so these programs are named in full.
const (
	Shell      = "/bin/sh"
	envProgram = "/usr/bin/env"
)

// WithVariables returns a command that runs argv with some KEY=value words added to its environment.
func WithVariables(variables, argv []string) []string {
	// env would take a path with = in it for one more variable, so a shell that only runs it comes first.
	if strings.Contains(argv[0], "=") {
		argv = slices.Concat([]string{Shell, "-c", `exec "$0" "$@"`}, argv)
	}
	return slices.Concat([]string{envProgram}, variables, argv)
}

// Forwarding is WithVariables for a job. It has Open MPI pass them to other hosts too, which that does only if told.
func Forwarding(variables, job []string) []string {
	return WithVariables(variables, WithForwardOptions(variables, job))
}

// WithForwardOptions returns a job with the options that its launcher needs to pass on some KEY=value words.
func WithForwardOptions(variables, job []string) []string {
	l, at := locate(job)
	if l.Kind != OpenMPI && (l.Kind != AnyMPI || !isOpenMPI(job[at])) {
		return job
	}
	var keys, options []string
	for _, variable := range variables {
		key, _, _ := strings.Cut(variable, "=")
		keys, options = append(keys, key), append(options, "-x", key)
	}
	// Open MPI refuses -x beside its list of variables.
	if list := os.Getenv(openMPIList); list != "" {
		return slices.Concat(job[:at], []string{envProgram, openMPIList + "=" + list + ";" + strings.Join(keys, ";")},
			job[at:])
	}
	// An option holds for only one of several programs, which colons separate.
	forwarding := slices.Concat(job[:at+1], options)
	for _, word := range job[at+1:] {
		if forwarding = append(forwarding, word); word == ":" {
			forwarding = append(forwarding, options...)
		}
	}
	return forwarding
}

const openMPIList = "OMPI_MCA_mca_base_env_list"

// isOpenMPI asks an mpirun or mpiexec whose it is. Version 4 calls itself OpenRTE under the second name.
func isOpenMPI(program string) bool {
	ctx, cancel := context.WithTimeout(context.Background(), gracePeriod)
	defer cancel()
	version, _ := exec.CommandContext(ctx, program, "--version").Output() // another's may not know the option
	return bytes.Contains(version, []byte("Open MPI")) || bytes.Contains(version, []byte("OpenRTE"))
}
