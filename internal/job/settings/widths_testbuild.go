//go:build testbuild

package settings

// No real setting needs most integer widths, so the test build of the library declares one of each.
func init() {
	for _, t := range []Type{Int8, Int16, Int32, Int64, Uint8, Uint16, Uint32, Uint64} {
		declare(Setting{Key: Prefix + "TEST_" + string(t), Type: t, Default: "7", Cached: true, Private: true})
	}
}
