package harness

import (
	"os"
	"os/exec"
	"testing"
)

// Need returns the path of the first of the programs that is installed. Without any, the test cannot run here.
func Need(t testing.TB, programs ...string) string {
	t.Helper()
	for _, program := range programs {
		if path, err := exec.LookPath(program); err == nil {
			return path
		}
	}
	cannotRunHere(t, programs[0]+" is not installed")
	return ""
}

// cannotRunHere skips the test. CI provides everything, so there it fails the test instead.
func cannotRunHere(t testing.TB, why string) {
	t.Helper()
	if os.Getenv("CI") != "" {
		t.Fatal(why + ", and CI may not skip this test")
	}
	t.Skip(why)
}
