package command_test

import (
	"debug/elf"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gotuner/test/harness"
)

var dist = flag.String("dist", "", "the `folder` that make dist wrote")

// requireWorkingInstall runs the preflight with each way of naming the plugin.
func requireWorkingInstall(t *testing.T, prefix string) {
	assert.FileExists(t, filepath.Join(prefix, "include/gotuner.h"))
	for _, name := range []string{"gotuner", "libgotuner.so"} {
		s := newShell(t, "LD_LIBRARY_PATH="+prefix+"/lib", "NCCL_TUNER_PLUGIN="+name, "NCCL_TUNER_CONFIG_FILE="+prefix+"/share/gotuner/configs/example.conf")
		assert.Contains(t, s.expect(0, prefix+"/bin/gotuner", "selftest").out, "[  PASSED  ] 13 checks.")
	}
}

func TestInstallFromACloneOutlivesIt(t *testing.T) {
	if _, err := os.Stat(filepath.Join(harness.Root(), ".git")); err != nil {
		t.Skip("this is not a git checkout")
	}
	s := newShell(t)
	s.expect(0, "git", "clone", "-q", "file://"+harness.Root(), "a clone")
	s.expect(0, "make", "-C", "a clone", "install", "install-test", "PREFIX=/opt/gotuner", "DESTDIR="+s.dir+"/stage")
	assert.Contains(t, s.expect(0, "make", "-C", "a clone", "run").out, "tree/ll128")
	s.expect(0, "make", "-C", "a clone", "test-configs")
	s.gotuner(0, "check", "a clone/build/configs/spreadsheet.csv", "a clone/build/configs/eight-columns.conf")
	require.NoError(t, os.RemoveAll(filepath.Join(s.dir, "a clone")))

	prefix := s.dir + "/stage/opt/gotuner"
	requireWorkingInstall(t, prefix)
	out := s.expect(0, prefix+"/libexec/gotuner/gotuner-library-tests", "-library", prefix+"/lib/libgotuner.so", "-test.run", "EveryABI", "-test.v").out
	assert.Contains(t, out, "--- PASS: TestEveryABI")
}

func TestTarballs(t *testing.T) {
	if *dist == "" {
		t.Skip("make test-dist runs this")
	}
	s := newShell(t)
	s.expect(0, "env", "-C", *dist, "sha256sum", "--check", "SHA256SUMS")
	for arch, machine := range map[string]elf.Machine{"x86_64": elf.EM_X86_64, "aarch64": elf.EM_AARCH64} {
		tarballs, _ := filepath.Glob(filepath.Join(*dist, "*-"+arch+".tar.gz"))
		require.Len(t, tarballs, 1)
		s.expect(0, "tar", "-xf", tarballs[0])
		prefix := filepath.Join(s.dir, strings.TrimSuffix(filepath.Base(tarballs[0]), ".tar.gz"))
		for _, name := range []string{"bin/gotuner", "lib/libgotuner.so"} {
			requireGlibcFloor(t, filepath.Join(prefix, name), machine)
		}
		if strings.TrimSpace(s.expect(0, "uname", "-m").out) == arch {
			requireWorkingInstall(t, prefix)
		}
	}
}

func requireGlibcFloor(t *testing.T, path string, machine elf.Machine) {
	file, err := elf.Open(path)
	require.NoError(t, err)
	defer file.Close()
	require.Equal(t, machine, file.Machine)
	symbols, err := file.ImportedSymbols()
	require.NoError(t, err)
	require.NotEmpty(t, symbols)
	for _, symbol := range symbols {
		var minor int
		_, err := fmt.Sscanf(symbol.Version, "GLIBC_2.%d", &minor)
		assert.True(t, err == nil && minor <= 28, "%s needs %s of version %q", path, symbol.Name, symbol.Version)
	}
}

func TestLibraryImportsNothingThatOnlyTheCommandNeeds(t *testing.T) {
	s := newShell(t)
	imports := strings.Fields(s.expect(0, "go", "-C", harness.Root(), "list", "-deps", "-f", "{{if not .Standard}}{{.ImportPath}}{{end}}", "./plugin").out)
	require.Contains(t, imports, "github.com/gocarina/gocsv")
	for _, path := range imports {
		assert.Regexp(t, `^gotuner/(config|match|costtable|plugin|internal/job/.*)$|gocsv|levenshtein|^golang.org/x/text/`, path)
	}
}
