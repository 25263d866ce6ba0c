package launch

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// A Kind is a family of launchers that take the same options.
type Kind string

// The kinds.
const (
	Unknown     Kind = ""
	Srun        Kind = "srun"
	OpenMPI     Kind = "Open MPI"
	MPICH       Kind = "MPICH"
	AnyMPI      Kind = "MPI" // every MPI installs an mpirun and an mpiexec
	Torchrun    Kind = "torchrun"
	DeepSpeed   Kind = "DeepSpeed"
	RemoteShell Kind = "remote shell" // it joins its arguments into one line for a shell on another host
)

var kinds = map[string]Kind{
	"srun":   Srun,
	"mpirun": AnyMPI, "mpiexec": AnyMPI,
	"mpirun.openmpi": OpenMPI, "mpiexec.openmpi": OpenMPI, "orterun": OpenMPI, "prterun": OpenMPI,
	"mpirun.mpich": MPICH, "mpiexec.mpich": MPICH, "mpiexec.hydra": MPICH,
	"torchrun":  Torchrun,
	"deepspeed": DeepSpeed,
	"ssh":       RemoteShell, "rsh": RemoteShell, "pdsh": RemoteShell, "clush": RemoteShell,
}

// wrappers run the rest of their arguments as a command on this host.
var wrappers = []string{
	"env", "timeout", "sudo", "nice", "ionice", "nohup", "time", "stdbuf", "taskset", "numactl", "sshpass", "salloc",
}

// wrapperArgument matches an option, an assignment, or a number such as timeout's duration.
var wrapperArgument = regexp.MustCompile(`^(-|\w+=|[\d.]+[smhd]?$|0x)`)

// A Launcher is what can be told from the words that the user put before our command.
type Launcher struct {
	Kind     Kind
	Wrappers []string // the programs that stand before it, such as timeout or sudo
	Submits  bool     // it hands the job to a scheduler, so ending it does not end the job
}

// Recognize finds the outermost launcher in a command line.
func Recognize(words []string) Launcher {
	l, _ := locate(words)
	return l
}

// locate also returns the index of the launcher's word.
func locate(words []string) (l Launcher, at int) {
	for i, word := range words {
		name := filepath.Base(word)
		switch {
		case i > 0 && wrapperArgument.MatchString(word):
		case kinds[name] != Unknown:
			l.Kind = kinds[name]
			return l, i
		case slices.Contains(wrappers, name):
			l.Wrappers = append(l.Wrappers, name)
		case i > 0 && strings.HasPrefix(words[i-1], "-"):
			// This may be an option's value, as in sudo -u NAME.
		default:
			l.Submits = name == "sbatch"
			return l, i
		}
	}
	return l, 0
}

// Through returns the command line that makes a launcher run argv with exactly these arguments.
func Through(launcher, argv []string) []string {
	if Recognize(launcher).Kind == RemoteShell {
		argv = []string{Quote(argv)}
	}
	return slices.Concat(launcher, argv)
}
