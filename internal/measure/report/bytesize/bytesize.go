// Package bytesize writes message sizes for people. Rule files have a spelling of their own, config.FormatSize.
package bytesize

import "fmt"

const bitsPerUnit = 10

var units = []string{"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"}

// Format writes a size in its largest unit: 512 B, 8 MiB, 1.43 MiB. A number without decimals is exact.
func Format(bytes uint64) string {
	power := 0
	for bytes>>(bitsPerUnit*(power+1)) > 0 {
		power++
	}
	unit := uint64(1) << (bitsPerUnit * power)
	if bytes%unit == 0 {
		return fmt.Sprintf("%d %s", bytes/unit, units[power])
	}
	return fmt.Sprintf("%.2f %s", float64(bytes)/float64(unit), units[power])
}

// Where places something among the sizes: "at 8 MiB", or "from 8 MiB to 16 MiB".
func Where(from, to uint64) string {
	if from == to {
		return "at " + Format(from)
	}
	return fmt.Sprintf("from %s to %s", Format(from), Format(to))
}
