package safetext_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"gotuner/internal/text/safetext"
)

func TestQuoteEscapesAndShortens(t *testing.T) {
	assert.Equal(t, `"a\nb"`, safetext.Quote("a\nb"))
	forty := strings.Repeat("é", 40)
	assert.Equal(t, `"`+forty+`"`, safetext.Quote(forty))
	assert.Equal(t, `"`+forty+`"...`, safetext.Quote(forty+"x"))
}

func TestPrintableReplacesControlCharacters(t *testing.T) {
	assert.Equal(t, "größe  [2J %s", safetext.Printable("größe\n\x1b[2J\t%s"))
}
