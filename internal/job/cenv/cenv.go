// Package cenv reads the environment as C sees it.
//
// Go's own copy misses whatever setenv added, such as Python's os.environ and nccl.conf.
package cenv

// #include <stdlib.h>
// extern char **environ;
// static char *entryAt(int i) { return environ ? environ[i] : NULL; }
import "C"

import (
	"strings"
	"unsafe"
)

// Lookup returns a variable's value, and whether it exists.
func Lookup(key string) (string, bool) {
	// Unlike C.CString, this cannot end the process if C's heap is exhausted.
	terminated := append([]byte(key), 0)
	value := C.getenv((*C.char)(unsafe.Pointer(&terminated[0])))
	return C.GoString(value), value != nil
}

// Keys returns the names of all variables.
func Keys() []string {
	var keys []string
	for i := C.int(0); C.entryAt(i) != nil; i++ {
		key, _, _ := strings.Cut(C.GoString(C.entryAt(i)), "=")
		keys = append(keys, key)
	}
	return keys
}
