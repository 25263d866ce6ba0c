package command_test

import (
	"debug/elf"
	"flag"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gotuner/test/harness"
)

var (
	dist    = flag.String("dist", "", "the `folder` that make dist wrote")
	packers = flag.String("packers", "", "the `folder` of the programs pip and wheel")
)

var architectures = []struct {
	name, goName string
	machine      elf.Machine
}{{"x86_64", "amd64", elf.EM_X86_64}, {"aarch64", "arm64", elf.EM_AARCH64}}

func skipUnlessPackagesAreBuilt(t *testing.T) {
	t.Parallel()
	if *dist == "" {
		t.Skip("make test-dist runs this")
	}
}

// eachPackage gives a test each architecture's file of a kind, and says whether this machine can run it.
func eachPackage(t *testing.T, pattern string, install func(s *shell, path string, isNative bool) (prefix string)) {
	skipUnlessPackagesAreBuilt(t)
	for _, arch := range architectures {
		t.Run(arch.name, func(t *testing.T) {
			names := strings.NewReplacer("GOARCH", arch.goName, "ARCH", arch.name)
			paths, _ := filepath.Glob(filepath.Join(*dist, names.Replace(pattern)))
			require.Len(t, paths, 1)
			s := newShell(t)
			assert.Contains(t, s.expect(0, "env", "-C", *dist, "sha256sum", "--check", "SHA256SUMS").out,
				filepath.Base(paths[0]))

			isNative := arch.goName == runtime.GOARCH
			prefix := filepath.Join(s.dir, install(s, paths[0], isNative))
			for _, name := range []string{"bin/gotuner", "lib/gotuner/libgotuner.so"} {
				requireStrippedForOldGlibc(t, filepath.Join(prefix, name), arch.machine)
			}
			requireNotices(t, prefix)
			assert.FileExists(t, filepath.Join(prefix, "share/gotuner/configs/alerts.yml"))
			if isNative {
				requireTuneAndRun(t, prefix)
			}
		})
	}
}

// requireTuneAndRun does the main job with no variable of NCCL's set.
func requireTuneAndRun(t *testing.T, prefix string) {
	s, command := newTuneShell(t), filepath.Join(prefix, "bin/gotuner")
	got := decode[tuning](t, s.expect(0, command, s.args("--min-gain", "3%")...))
	require.Equal(t, "rules", got.Verdict)
	out := s.expect(0, command, "run", "tuned", "--", "env", "STANDIN_STEPS=20", s.job).out
	assert.GreaterOrEqual(t, lastStepsGain(t, out), gradientsGain)
	assert.Contains(t, s.expect(0, command, "run", "tuned", "--", command, "selftest").out, "[  PASSED  ] 14 checks.")
}

func requireStrippedForOldGlibc(t *testing.T, path string, machine elf.Machine) {
	file, err := elf.Open(path)
	require.NoError(t, err)
	defer file.Close()
	require.Equal(t, machine, file.Machine)
	assert.Nil(t, file.Section(".symtab"), path)
	assert.Nil(t, file.Section(".debug_info"), path)
	symbols, err := file.ImportedSymbols()
	require.NoError(t, err)
	require.NotEmpty(t, symbols)
	for _, symbol := range symbols {
		var minor int
		_, err := fmt.Sscanf(symbol.Version, "GLIBC_2.%d", &minor)
		assert.True(t, err == nil && minor <= 28, "%s needs %s of version %q", path, symbol.Name, symbol.Version)
	}
}

func TestPackageTarball(t *testing.T) {
	eachPackage(t, "*-ARCH.tar.gz", func(s *shell, path string, isNative bool) string {
		s.expect(0, "tar", "-xf", path)
		prefix := strings.TrimSuffix(filepath.Base(path), ".tar.gz")
		if isNative {
			requireWorkingInstall(s.t, filepath.Join(s.dir, prefix))
		}
		return prefix
	})
}

func TestPackageWheel(t *testing.T) {
	eachPackage(t, "*_ARCH.whl", func(s *shell, path string, isNative bool) string {
		s.expect(0, harness.Need(s.t, "python3"), "-m", "venv", "env")
		if !isNative {
			// pip goes by the file's name, and refuses that of another architecture.
			renamed := filepath.Base(path[:strings.LastIndex(path, "-")]) + "-any.whl"
			s.expect(0, "cp", path, renamed)
			path = renamed
		}
		s.expect(0, "env/bin/pip", "install", "--no-index", path)
		return "env"
	})
}

func TestPackageFromAGitURLKeepsItsLibraryUnderTarget(t *testing.T) {
	skipUnlessPackagesAreBuilt(t)
	s := newShell(t, "GIT_CONFIG_GLOBAL="+os.DevNull, "PATH="+os.Getenv("PATH")+":"+*packers)
	copyWorkingTree(t, s)
	s.git("init", "-q")
	s.git("add", ".")
	s.git("commit", "-q", "-m", "first")
	location := url.URL{Scheme: "git+file", Path: filepath.Join(s.dir, checkout)}
	s.expect(0, *packers+"/pip", "install", "--no-index", "--no-build-isolation", "--target", "target",
		location.String())
	require.NoError(t, os.RemoveAll(location.Path))
	requireTuneAndRun(t, filepath.Join(s.dir, "target"))
}

func TestPackagesAreNotBegunWithoutTheirCompiler(t *testing.T) {
	skipUnlessPackagesAreBuilt(t)
	s := newShell(t)
	copyWorkingTree(t, s)
	assert.Contains(t, s.expect(2, "make", "-C", checkout, "dist", "ARCHITECTURES=none").out,
		"needs none-linux-gnu-gcc")
	assert.NoDirExists(t, filepath.Join(s.dir, checkout, ".tools"))
}

func TestPackageDeb(t *testing.T) {
	eachPackage(t, "*_GOARCH.deb", func(s *shell, path string, _ bool) string {
		s.write("root/var/lib/dpkg/status", "")
		require.NoError(s.t, os.Mkdir(filepath.Join(s.dir, "root/var/lib/dpkg/updates"), 0o755))
		// The new root has no libc of its own.
		s.expect(0, harness.Need(s.t, "dpkg"), "--root", s.dir+"/root", "--log", s.dir+"/log",
			"--force-depends,not-root,bad-path,architecture", "--install", path)
		return "root/usr"
	})
}

func TestPackageRPM(t *testing.T) {
	eachPackage(t, "*.ARCH.rpm", func(s *shell, path string, _ bool) string {
		s.expect(0, harness.Need(s.t, "rpm"), "--install", "--root", s.dir+"/root", "--nodeps", "--ignorearch", path)
		return "root/usr"
	})
}
