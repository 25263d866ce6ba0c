package command_test

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gotuner/test/harness"
)

// blocksWith returns the code blocks of a page of the manual that hold some text.
func blocksWith(t *testing.T, page, text string) (blocks []string) {
	for _, block := range codeBlock.FindAllStringSubmatch(pages(t)[filepath.Join(harness.Root(), "docs", page)], -1) {
		if strings.Contains(block[2], text) {
			blocks = append(blocks, block[2])
		}
	}
	require.NotEmpty(t, blocks, "%s has no block with %q", page, text)
	return blocks
}

func freePort(t *testing.T) int {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	require.NoError(t, listener.Close())
	return listener.Addr().(*net.TCPAddr).Port
}

// tuneServer runs the manual's script and its line of tune, which is given rules to keep the test short.
func tuneServer(t *testing.T, status int, env ...string) (tuneShell, string) {
	harness.SkipIfShort(t, "starts a server many times")
	harness.Need(t, "curl")
	harness.Need(t, "python3")
	s := newGraphShell(t, env...)
	s.env = append(s.env, "STANDIN_JOB="+s.job, "no_proxy=*", fmt.Sprint("PORT=", freePort(t)),
		"PATH="+s.dir+":"+filepath.Dir(harness.Built(t, "gotuner"))+":"+os.Getenv("PATH"))
	require.NoError(t, os.Symlink(filepath.Join(harness.Root(), "test/standin/vllm.py"), s.dir+"/vllm"))
	require.NoError(t, os.Chmod(s.write("bench.sh", blocksWith(t, "tune-metric.md", "vllm serve")[0]), 0o755))
	s.write("given.conf", activationsRule+"\n"+otherwiseNCCL)

	line := strings.Replace(blocksWith(t, "tune-metric.md", "--guard")[0], " -- ", " --rules given.conf -- ", 1)
	r := s.expect(status, "bash", "-c", line)
	s.assertJobHasEnded()
	return s, r.out
}

func TestDocsScriptTunesAServer(t *testing.T) {
	s, _ := tuneServer(t, 0)
	s.assertGains(activationsGain, s.storedResult())
}

func TestDocsScriptGuardsAServersSlowestRequests(t *testing.T) {
	s, said := tuneServer(t, 1, "STANDIN_P99_RISES=1")
	assert.Regexp(t, `not written, because it raises .*P99 TTFT.* from 80 to 120`, said)
	assert.NotContains(t, s.read("tuned/nccl_tuner.conf"), activationsRule)
}
