package tunerlib

/*
#cgo LDFLAGS: -ldl
#define _GNU_SOURCE
#include <dlfcn.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>

// Sets *pathOrCause to a copy of the file's path, or of why none was loaded. It is one call, because dlerror's text
// belongs to a thread.
static void *openLibrary(const char *name, int flags, char **pathOrCause) {
  struct link_map *loaded;
  void *handle = dlopen(name, flags);
  const char *text = handle && dlinfo(handle, RTLD_DI_LINKMAP, &loaded) == 0 ? loaded->l_name : dlerror();
  *pathOrCause = text ? strdup(text) : NULL;
  return handle;
}
*/
import "C"

import (
	"errors"
	"fmt"
	"strings"
	"unsafe"
)

// These are NCCL's flags since 2.26.
const openFlags = C.RTLD_NOW | C.RTLD_LOCAL

// A Library is a shared library that was opened as NCCL opens a plugin. It stays loaded for good.
type Library struct {
	Handle unsafe.Pointer
	Path   string
}

// Open loads the first of some names that can be loaded.
func Open(names []string) (*Library, error) { return openFirst(names, openFlags) }

// openLoaded is Open for libraries that the process has already loaded.
func openLoaded(names []string) (*Library, error) { return openFirst(names, openFlags|C.RTLD_NOLOAD) }

func openFirst(names []string, flags C.int) (*Library, error) {
	var causes []string
	for _, name := range names {
		handle, pathOrCause := open(name, flags)
		if handle != nil {
			return &Library{Handle: handle, Path: pathOrCause}, nil
		}
		causes = append(causes, pathOrCause)
	}
	return nil, errors.New(strings.Join(causes, "; "))
}

func open(name string, flags C.int) (handle unsafe.Pointer, pathOrCause string) {
	cName := C.CString(name)
	defer C.free(unsafe.Pointer(cName))
	var text *C.char
	handle = C.openLibrary(cName, flags, &text)
	defer C.free(unsafe.Pointer(text))
	return handle, C.GoString(text)
}

// Symbol returns the address of something that the library exports, or nil.
func (l *Library) Symbol(name string) unsafe.Pointer {
	cName := C.CString(name)
	defer C.free(unsafe.Pointer(cName))
	return C.dlsym(l.Handle, cName)
}

// Tuner returns the library's struct for a version of the tuner ABI, or nil.
func (l *Library) Tuner(abi int) unsafe.Pointer {
	return l.Symbol(fmt.Sprint("ncclTunerPlugin_v", abi))
}

// tunerStart is how the struct of every version begins.
type tunerStart struct {
	name              *C.char
	init, getCollInfo unsafe.Pointer
}

// TunerName returns what the library's tuner of a version calls itself, and whether it has one that can be called.
func (l *Library) TunerName(abi int) (name string, isUsable bool) {
	tuner := (*tunerStart)(l.Tuner(abi))
	if tuner == nil {
		return "", false
	}
	return C.GoString(tuner.name), tuner.init != nil && tuner.getCollInfo != nil
}
