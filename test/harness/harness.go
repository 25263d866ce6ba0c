// Package harness finds the built artefacts, and drives the C test host.
package harness

import (
	"debug/elf"
	"flag"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

var (
	buildDir = flag.String("build", "", "the `folder` of the built artefacts (default: the checkout's build)")
	library  = flag.String("library", "", "the `path` of the library to test (default: in -build)")
	emulator = flag.String("emulator", "", "a `command` that runs the test host, such as qemu-aarch64")
	checker  = flag.String("checker", "", "a `command` that runs the test host and fails on memory errors")
)

// Root returns the checkout's top folder, or the folder of this program if it runs outside a checkout.
func Root() string {
	for dir, _ := os.Getwd(); dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "nccl_headers")); err == nil {
			return dir
		}
	}
	self, _ := os.Executable() // a wrong folder shows as a missing artefact
	return filepath.Dir(self)
}

func artefact(name string) string {
	dir := *buildDir
	if dir == "" {
		dir = Root()
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			dir = filepath.Join(dir, "build")
		}
	}
	return filepath.Join(dir, name)
}

// Built returns the path of an artefact, and fails the test if it is missing.
func Built(t testing.TB, name string) string {
	t.Helper()
	require.FileExists(t, artefact(name), "make test builds it")
	return artefact(name)
}

// Library returns the path of the library under test.
func Library(t testing.TB) string {
	if *library != "" {
		return *library
	}
	return Built(t, "libgotuner.so")
}

// TestBuild returns the library with planted faults and test settings. No such twin exists for an installed library.
func TestBuild(t testing.TB) string {
	if *library != "" {
		t.Skip("needs the test build of the library")
	}
	return Built(t, "libgotuner-testbuild.so")
}

// SkipUnlessNative skips a test of the process itself, which an emulator or a memory checker would distort.
func SkipUnlessNative(t testing.TB) {
	if *emulator != "" || *checker != "" {
		t.Skip("the test host does not run natively")
	}
}

// SkipIfShort leaves a long test to make test-long. The reason completes "this test ...".
func SkipIfShort(t testing.TB, reason string) {
	t.Helper()
	if testing.Short() {
		t.Skipf("this test %s; make test-long runs it", reason)
	}
}

// Shared returns a path in the reference data beside the checkout, and skips the test if that is absent.
func Shared(t testing.TB, path string) string {
	t.Helper()
	dir := filepath.Join(Root(), "..", "shared", "data")
	if _, err := os.Stat(dir); err != nil {
		t.Skip("../shared/data is absent")
	}
	return filepath.Join(dir, path)
}

// steeringPrefixes start the variables that would steer NCCL or make, or name a rank.
var steeringPrefixes = []string{
	"NCCL_", "SLURM_", "PMI", "OMPI_", "RANK=", "WORLD_SIZE=", "MAKEFLAGS=", "MFLAGS=", "MAKELEVEL=",
}

func steers(entry string) bool {
	return slices.ContainsFunc(steeringPrefixes, func(prefix string) bool { return strings.HasPrefix(entry, prefix) })
}

// Env returns this process's environment without anything that would steer NCCL or make, or name a rank, plus extra.
func Env(extra ...string) []string {
	env := slices.DeleteFunc(os.Environ(), steers)
	env = append(env, "NCCL_CONF_FILE="+os.DevNull)
	return append(env, extra...)
}

// UnsetNCCLVariables hides NCCL's variables and ours from this process, until the test ends.
func UnsetNCCLVariables(t testing.TB) {
	for _, entry := range os.Environ() {
		key, _, _ := strings.Cut(entry, "=")
		if strings.HasPrefix(key, "NCCL_") || strings.HasPrefix(key, "GOTUNER_") {
			t.Setenv(key, "") // restores the variable afterwards
			require.NoError(t, os.Unsetenv(key))
		}
	}
}

// WriteFile writes text to a file, making its folder, and returns its path.
func WriteFile(t testing.TB, dir, name, text string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
	// A child that another test forked now would hold the file open for writing, and then it could not be executed.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	require.NoError(t, os.WriteFile(path, []byte(text), 0o644))
	return path
}

// ExportedSymbols returns the names that a shared library defines for other programs.
func ExportedSymbols(t testing.TB, path string) (names []string) {
	t.Helper()
	file, err := elf.Open(path)
	require.NoError(t, err)
	defer file.Close()
	symbols, err := file.DynamicSymbols()
	require.NoError(t, err)
	for _, symbol := range symbols {
		if symbol.Section != elf.SHN_UNDEF && symbol.Name != "" {
			names = append(names, symbol.Name)
		}
	}
	return names
}
