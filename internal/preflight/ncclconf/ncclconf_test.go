package ncclconf

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gotuner/test/harness"
)

func unset(t *testing.T, key string) {
	t.Setenv(key, "") // restores the variable afterwards
	require.NoError(t, os.Unsetenv(key))
}

func TestLinesAreReadAsNCCLReadsThem(t *testing.T) {
	const spacedKey = "TEST_SPACED "
	want := map[string]string{
		"TEST_FIRST": "one",
		spacedKey:    ` "a=b" `,
		"TEST_CRLF":  "dos",
		"TEST_LONG":  strings.Repeat("x", 1023),
	}
	for key := range want {
		unset(t, key)
	}
	t.Setenv("TEST_SET", "")
	path := harness.WriteFile(t, t.TempDir(), "nccl.conf", strings.Join([]string{
		"#TEST_COMMENT=1", "TEST_NO_VALUE", "=no key", "TEST_SET=file",
		"TEST_FIRST=one", "TEST_FIRST=two", `TEST_SPACED = "a=b" `, "TEST_CRLF=dos\r",
		"TEST_LONG=" + strings.Repeat("x", 2000),
	}, "\n"))

	sources := map[string]Source{}
	applyFile(path, sources)
	assert.Len(t, sources, len(want))
	for key, value := range want {
		assert.Equal(t, value, os.Getenv(key))
		assert.Equal(t, Source{File: path, CRLF: key == "TEST_CRLF"}, sources[key])
	}
	assert.Empty(t, os.Getenv("TEST_SET"), "even an empty variable wins over the file")
}

func TestNamedFileReplacesTheOneAtHome(t *testing.T) {
	t.Setenv("HOME", "/home/user")
	t.Setenv("NCCL_CONF_FILE", "named.conf")
	assert.Equal(t, "named.conf", userFile())
	t.Setenv("NCCL_CONF_FILE", "")
	assert.Equal(t, "/home/user/.nccl.conf", userFile())
	unset(t, "HOME")
	assert.Empty(t, userFile())
}
