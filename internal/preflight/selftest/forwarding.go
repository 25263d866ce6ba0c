package selftest

import (
	"fmt"
	"os"
	"slices"

	"gotuner/internal/launch"
	"gotuner/internal/preflight/ncclconf"
)

// adviseOnLostVariables says how to get to some ranks the variables that they lack.
func adviseOnLostVariables(t *T, ranks []*Report) {
	shell := &t.Job.Shell
	var lost []string
	for _, r := range ranks {
		for _, key := range shell.lostVariables(r) {
			if !slices.Contains(lost, key) {
				lost = append(lost, key)
			}
		}
	}
	if lost == nil {
		return
	}
	for _, key := range lost {
		if source, ok := shell.confFiles[key]; ok {
			t.Logf("%s", confAdvice(key, source.File))
		}
	}
	t.Logf("%s", t.Job.launcherKind().HowToForward(lost))
	if slices.Contains(shell.launcher.Wrappers, "sudo") {
		t.Logf("sudo drops variables before that; put after it: env %s", launch.ForEachKey(lost, `KEY="$KEY"`))
	}
	if slices.Contains(shell.launcher.Wrappers, "env") {
		t.Logf("env drops variables before that if it has -i or -u")
	}
}

func confAdvice(key, file string) string {
	remedy := "give every rank that file"
	if file == os.Getenv(ncclconf.FileKey) {
		remedy += " and " + ncclconf.FileKey
	}
	return fmt.Sprintf("here %s comes from %s; %s, or else export the variable and forward it", key, file, remedy)
}

// launcherKind prefers the command line, which names the outermost launcher: that one crosses to the other hosts.
// Behind a script, or a name that several launchers share, the ranks' variables may tell.
func (j *Job) launcherKind() launch.Kind {
	named := j.Shell.launcher.Kind
	_, shellHasNumbering := j.Shell.positions[j.numbering.name]
	switch {
	case named == launch.AnyMPI && j.numbering == pmiNumbering:
		return launch.MPICH
	case named == launch.AnyMPI && j.numbering.launcher == launch.OpenMPI:
		return launch.OpenMPI
	case named == launch.Unknown && !shellHasNumbering:
		return j.numbering.launcher
	}
	return named
}
