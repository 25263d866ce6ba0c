package bytesize_test

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"

	"gotuner/internal/measure/report/bytesize"
)

func TestFormat(t *testing.T) {
	for bytes, want := range map[uint64]string{
		0: "0 B", 1023: "1023 B", 1024: "1 KiB", 8 << 20: "8 MiB", 1_500_000: "1.43 MiB", 1<<20 + 1: "1.00 MiB",
		1000 << 20: "1000 MiB", 1 << 40: "1 TiB", math.MaxUint64: "16.00 EiB",
	} {
		assert.Equal(t, want, bytesize.Format(bytes))
	}
}

func TestWhere(t *testing.T) {
	assert.Equal(t, "at 8 B", bytesize.Where(8, 8))
	assert.Equal(t, "from 8 B to 2 GiB", bytesize.Where(8, 2<<30))
}
