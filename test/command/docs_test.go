package command_test

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gotuner/internal/job/settings"
	"gotuner/test/harness"
)

var (
	// A block marked sh runs here; one marked `sh elsewhere` needs a GPU, a cluster or a whole build.
	// A block marked `text output` must equal what the block before it printed.
	codeBlock = regexp.MustCompile("(?ms)^```([^\n]*)\n(.*?)^```$")
	// localLink has groups for the file and the heading, of which either may be empty.
	localLink = regexp.MustCompile(`\]\(([^):#]*)#?([^):]*)\)`)
	heading   = regexp.MustCompile(`(?m)^#+ (.*)$`)
	notInLink = regexp.MustCompile(`[^\w -]`)
)

func pages(t *testing.T) map[string]string {
	paths, _ := filepath.Glob(filepath.Join(harness.Root(), "docs", "*.md"))
	texts := map[string]string{}
	for _, path := range append(paths, filepath.Join(harness.Root(), "README.md")) {
		text, err := os.ReadFile(path)
		require.NoError(t, err)
		texts[path] = string(text)
	}
	return texts
}

func TestDocsCommandsRun(t *testing.T) {
	t.Parallel()
	ran := 0
	for path, page := range pages(t) {
		s := newShell(t)
		s.env = append(s.env, "HOME="+s.dir, "PATH="+s.dir+"/.local/bin:"+os.Getenv("PATH"),
			"OMPI_MCA_rmaps_base_oversubscribe=1", "OMPI_MCA_oob_tcp_if_include=lo")
		for link, target := range map[string]string{
			"configs":                  filepath.Join(harness.Root(), "configs"),
			".local/bin/gotuner":       harness.Built(t, "gotuner"),
			".local/lib/libgotuner.so": harness.Library(t),
			".local/bin/mpirun":        openMPI(t, "")[0],
			".local/include":           filepath.Join(harness.Root(), "nccl_headers"),
		} {
			require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(s.dir, link)), 0o755))
			require.NoError(t, os.Symlink(target, filepath.Join(s.dir, link)))
		}
		// A page is one shell session, so each block runs after those before it.
		var script, printed string
		for _, block := range codeBlock.FindAllStringSubmatch(page, -1) {
			switch block[1] {
			case "sh":
				printed = s.expect(0, "bash", "-euc", "{ :\n"+script+"} >/dev/null\n"+block[2]).out
				script += block[2]
				ran++
			case "text output":
				assert.Equal(t, block[2], printed, path)
			}
		}
	}
	assert.GreaterOrEqual(t, ran, 8)
}

func anchorsIn(page string) (anchors []string) {
	for _, found := range heading.FindAllStringSubmatch(page, -1) {
		words := notInLink.ReplaceAllString(strings.ToLower(found[1]), "")
		anchors = append(anchors, strings.ReplaceAll(words, " ", "-"))
	}
	return anchors
}

func TestDocsLinksLeadSomewhere(t *testing.T) {
	t.Parallel()
	all := pages(t)
	for path, page := range all {
		for _, link := range localLink.FindAllStringSubmatch(page, -1) {
			target := filepath.Join(filepath.Dir(path), cmp.Or(link[1], filepath.Base(path)))
			assert.FileExists(t, target, path)
			if link[2] != "" {
				assert.Contains(t, anchorsIn(all[target]), link[2], "%s in %s", link[0], path)
			}
		}
		if name := filepath.Base(path); name != "README.md" {
			assert.Contains(t, all[filepath.Join(harness.Root(), "README.md")], "(docs/"+name+")")
		}
	}
}

func TestDocsTableOfSettingsIsTheRegistry(t *testing.T) {
	t.Parallel()
	var table strings.Builder
	yesNo := map[bool]string{true: "yes", false: "no"}
	for _, s := range settings.All() {
		fmt.Fprintf(&table, "| `%s` | %s | %s | %s | %s | %s |\n",
			s.Key, s.Type, s.Default, yesNo[s.Cached], yesNo[s.Private], s.Description)
	}
	page := pages(t)[filepath.Join(harness.Root(), "docs", "commands.md")]
	assert.True(t, strings.Contains(page, "|\n"+table.String()+"\n"), "docs/commands.md must hold:\n%s", &table)
}

// architecture.md promises this.
func TestAnAlgorithmWithoutItsNameInEventsFailsTheBuild(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	inTree := func(path string) string { return filepath.Join(harness.Root(), path) }
	header, err := os.ReadFile(inTree("nccl_headers/nccl_tuner_abi.h"))
	require.NoError(t, err)
	s.write("nccl_tuner_abi.h", strings.Replace(string(header), "abiNumAlgorithms = 7", "abiNumAlgorithms = 8", 1))
	r := s.expect(1, "cc", "-fsyntax-only", "-I.", "-I"+inTree("internal/job/trace"), inTree("plugin/profiler/names.c"))
	require.Contains(t, r.errOut, "each algorithm needs the name")
}

func TestDocsKubernetesJobPassesItsOwnPreflight(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	s.env = append(s.env, "LD_LIBRARY_PATH="+filepath.Dir(harness.Library(t)))
	page := pages(t)[filepath.Join(harness.Root(), "docs", "run.md")]
	for _, entry := range regexp.MustCompile(`- \{name: (\w+), value: "?(.*?)"?\}`).FindAllStringSubmatch(page, -1) {
		s.env = append(s.env, entry[1]+"="+entry[2])
	}
	require.Contains(t, s.env, "NCCL_GOTUNER_FINGERPRINT="+strings.TrimSpace(s.gotuner(0, "fingerprint").out))
	assert.NotContains(t, s.gotuner(0, "selftest").out, "WARNING")
}
