// Package cenv reads and sets the environment as C sees it.
//
// Go's own copy misses whatever setenv added, such as Python's os.environ and nccl.conf.
package cenv

/*
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

extern char **environ;

static char *entryAt(int i) { return environ ? environ[i] : NULL; }

// setenv would free the old array, which the host's threads may be reading. So this publishes a copy.
// The new entry comes first, where getenv finds it before an empty one of the same name.
static bool prepend(const char *entry) {
  // The host may replace environ, and a leak checker then still finds the copy.
  static char **volatile published;
  int count = 0;
  while (entryAt(count)) count++;
  size_t arrayBytes = (count + 2) * sizeof(char *);
  published = calloc(1, arrayBytes + strlen(entry) + 1);
  if (!published) return false;
  published[0] = strcpy((char *)published + arrayBytes, entry);
  for (int i = 0; i < count; i++) published[1 + i] = entryAt(i);
  __atomic_store_n(&environ, published, __ATOMIC_RELEASE);
  return true;
}
*/
import "C"

import (
	"fmt"
	"strings"
	"unsafe"
)

// ownKeys has the variables that Set has set.
var ownKeys = map[string]bool{}

// terminated is like C.CString, but cannot end the process if C's heap is exhausted.
func terminated(text string) *C.char {
	return (*C.char)(unsafe.Pointer(&append([]byte(text), 0)[0]))
}

// Lookup returns a variable's value, and whether it exists.
func Lookup(key string) (string, bool) {
	value := C.getenv(terminated(key))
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

// Set sets a variable that is unset or empty. It is safe while other threads read the environment.
func Set(key, value string) error {
	if !C.prepend(terminated(key + "=" + value)) {
		return fmt.Errorf("out of memory to set %s", key)
	}
	ownKeys[key] = true
	return nil
}

// LookupUsers is like Lookup, but leaves out what Set has set.
func LookupUsers(key string) (string, bool) {
	if ownKeys[key] {
		return "", false
	}
	return Lookup(key)
}
