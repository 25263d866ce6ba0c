package main

import (
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func moduleWith(paths ...string) fstest.MapFS {
	module := fstest.MapFS{}
	for _, path := range paths {
		module[path] = &fstest.MapFile{Data: []byte("text of " + path + ".")}
	}
	return module
}

func TestEveryKindOfNoticeIsQuoted(t *testing.T) {
	notices := []string{
		"License.txt", "LICENSE-SIL", "NOTICE", "PATENTS", "AUTHORS", "fonts/OFL.txt", "licenses/ftl.txt",
		"THIRD_PARTY_LICENSES/Sun-LICENSE",
	}
	others := []string{"README.md", "license.go", "testdata/COPYING", "noticeable.txt"}
	text, err := moduleNotices("example", moduleWith(append(others, notices...)...))
	require.NoError(t, err)
	for _, path := range notices {
		assert.Contains(t, text, "text of "+path+".")
	}
	for _, path := range others {
		assert.NotContains(t, text, path)
	}
}

func TestModuleWithoutALicenceOfItsOwnIsRefused(t *testing.T) {
	_, err := moduleNotices("example", moduleWith("license.go", "AUTHORS", "borrowed/LICENSE"))
	assert.ErrorContains(t, err, "no licence file")
}

func TestOddlyNamedLicenceMustNotGoMissing(t *testing.T) {
	_, err := moduleNotices("golang.org/x/image", moduleWith("LICENSE"))
	assert.ErrorContains(t, err, "font/gofont/ttfs/README")
}
