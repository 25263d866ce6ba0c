package command_test

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gotuner/test/harness"
)

// requireWorkingInstall runs the preflight with each way of naming the plugin.
func requireWorkingInstall(t *testing.T, prefix string) {
	assert.FileExists(t, filepath.Join(prefix, "include/gotuner.h"))
	for _, name := range []string{"gotuner", "libgotuner.so"} {
		s := newShell(t, "LD_LIBRARY_PATH="+prefix+"/lib", "NCCL_TUNER_PLUGIN="+name,
			"NCCL_TUNER_CONFIG_FILE="+prefix+"/share/gotuner/configs/example.conf")
		assert.Contains(t, s.expect(0, prefix+"/bin/gotuner", "selftest").out, "[  PASSED  ] 14 checks.")
	}
}

// requireNotices holds the installed notices to what Go says is in the installed binaries.
func requireNotices(t *testing.T, prefix string) {
	s := newShell(t)
	notices, err := os.ReadFile(filepath.Join(prefix, "share/doc/gotuner/THIRD_PARTY_NOTICES"))
	require.NoError(t, err)
	sections := strings.Split(string(notices), "\n"+strings.Repeat("=", 80)+"\n")
	sectionOf := func(title string) string {
		index := slices.IndexFunc(sections, func(section string) bool { return strings.HasPrefix(section, title) })
		require.NotEqual(t, -1, index, "no notice of %s", title)
		return sections[index]
	}

	for _, binary := range []string{"bin/gotuner", "lib/gotuner/libgotuner.so"} {
		listing := s.expect(0, "go", "version", "-m", filepath.Join(prefix, binary)).out
		goVersion := regexp.MustCompile(`: (go\S+)`).FindStringSubmatch(listing)[1]
		assert.Regexp(t, "(?s)The Go Authors.*Patents", sectionOf("Go's runtime and standard library "+goVersion))
		modules := regexp.MustCompile(`\tdep\t(\S+)\t(\S+)`).FindAllStringSubmatch(listing, -1)
		require.NotEmpty(t, modules)
		for _, module := range modules {
			section := sectionOf(module[1] + " " + module[2] + "\n")
			assert.Regexp(t, `\nIn: (.* )?`+filepath.Base(binary)+`[,\n]`, section)
			assert.Regexp(t, `(?i)--- licen[cs]e.* ---\s+\S`, section)
		}
	}
	assert.Contains(t, sectionOf("codeberg.org/go-fonts/liberation "), "SIL OPEN FONT LICENSE")
	assert.Contains(t, sectionOf("golang.org/x/image "), "Bigelow & Holmes")
	assert.NotContains(t, string(notices), "testify", "only the tests link it")
}

// checkout is where copyWorkingTree puts its copy. The space shows that the build quotes its paths.
const checkout = "a checkout"

// copyWorkingTree copies the files that a commit of everything would hold, so that a test sees uncommitted changes.
func copyWorkingTree(t *testing.T, s *shell) {
	root := harness.Root()
	if _, err := os.Stat(filepath.Join(root, ".git")); err != nil {
		t.Skip("this is not a git checkout")
	}
	listing := s.expect(0, "git", "-C", root, "ls-files", "-z", "--cached", "--others", "--exclude-standard").out
	for name := range strings.SplitSeq(strings.TrimSuffix(listing, "\x00"), "\x00") {
		info, err := os.Stat(filepath.Join(root, name))
		if errors.Is(err, fs.ErrNotExist) {
			continue // tracked, but deleted
		}
		require.NoError(t, err)
		contents, err := os.ReadFile(filepath.Join(root, name))
		require.NoError(t, err)
		copied := s.write(filepath.Join(checkout, name), string(contents))
		require.NoError(t, os.Chmod(copied, info.Mode()))
	}
}

// git works on the copy of the working tree.
func (s *shell) git(args ...string) string {
	options := []string{"-C", checkout, "-c", "user.name=test", "-c", "user.email=test@example.invalid"}
	return strings.TrimSpace(s.expect(0, "git", append(options, args...)...).out)
}

func TestVersionFollowsTheCommit(t *testing.T) {
	harness.SkipIfShort(t, "builds a checkout three times")
	t.Parallel()
	s := newShell(t, "GIT_CONFIG_GLOBAL="+os.DevNull)
	copyWorkingTree(t, s)
	// make -q exits 1 if it would build anything.
	upToDate := func() bool { return s.run("make", "-q", "-C", checkout, "all").code == 0 }
	buildAndExpect := func(commit string) {
		t.Helper()
		require.False(t, upToDate())
		s.expect(0, "make", "-C", checkout, "all")
		require.True(t, upToDate())
		build := filepath.Join(s.dir, checkout, "build")
		suffix := regexp.QuoteMeta("+"+commit) + `\n?$`
		assert.Regexp(t, suffix, s.expect(0, build+"/gotuner", "version").out)
		assert.Regexp(t, suffix, harness.StartHost(t, build+"/libgotuner.so").Open(0).Line("version"))
	}

	s.git("init", "-q")
	s.git("add", ".")
	s.git("commit", "-q", "-m", "first")
	first := s.git("rev-parse", "--short", "HEAD")
	buildAndExpect(first)

	s.git("tag", "-a", "-m", "a tag", "v9")
	s.git("switch", "-q", "-c", "another-branch")
	assert.True(t, upToDate(), "neither a tag nor a branch is part of the version")

	s.git("commit", "-q", "--allow-empty", "-m", "second")
	buildAndExpect(s.git("rev-parse", "--short", "HEAD"))

	s.git("switch", "-q", "--detach", first)
	buildAndExpect(first)

	s.write(checkout+"/README.md", "edited")
	assert.False(t, upToDate(), "the version of an edited tree ends in -dirty")
}

func TestInstallOutlivesItsCheckout(t *testing.T) {
	harness.SkipIfShort(t, "builds a checkout")
	t.Parallel()
	s := newShell(t)
	copyWorkingTree(t, s)
	s.expect(0, "make", "-C", checkout, "install", "install-test", "PREFIX=/opt/gotuner", "DESTDIR="+s.dir+"/stage")
	assert.Contains(t, s.expect(0, "make", "-C", checkout, "run").out, "tree/ll128")
	s.expect(0, "make", "-C", checkout, "test-configs")
	s.gotuner(0, "check", checkout+"/build/configs/spreadsheet.csv", checkout+"/build/configs/eight-columns.conf")
	require.NoError(t, os.RemoveAll(filepath.Join(s.dir, checkout)))

	prefix := s.dir + "/stage/opt/gotuner"
	requireWorkingInstall(t, prefix)
	requireNotices(t, prefix)
	out := s.expect(0, prefix+"/libexec/gotuner/gotuner-library-tests",
		"-library", prefix+"/lib/libgotuner.so", "-test.run", "EveryABI", "-test.v").out
	assert.Contains(t, out, "--- PASS: TestEveryABI")
}

func TestLibraryImportsNothingThatOnlyTheCommandNeeds(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	const unlessStandard = "{{if not .Standard}}{{.ImportPath}}{{end}}"
	listing := s.expect(0, "go", "-C", harness.Root(), "list", "-deps", "-f", unlessStandard, "./plugin").out
	imports := strings.Fields(listing)
	require.Contains(t, imports, "github.com/gocarina/gocsv")
	const allowed = `^gotuner/(config|match|costtable|plugin(/.*)?|internal/lists|internal/(job|text)/.*)$|` +
		`gocsv|levenshtein|^golang.org/x/text/`
	for _, path := range imports {
		assert.Regexp(t, allowed, path)
	}
}
