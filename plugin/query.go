package main

// #include <stdlib.h>
// #include "query.h"
import "C"

import (
	"fmt"
	"slices"
	"strings"
	"unsafe"

	"gotuner/internal/job/settings"
	"gotuner/internal/job/version"
)

// answer serves param.c. It returns false if what is asked for does not exist, or has another type.
func answer(query *C.queryRequest) bool {
	switch query.kind {
	case C.queryFind:
		return find(query) != nil
	case C.queryValue:
		return answerValue(query)
	case C.queryKeys:
		setRaw(query, keyTable())
	case C.queryDump:
		query.text = C.CString(dump())
	case C.queryVersion:
		query.text = C.CString(version.String())
	case C.queryInitRecord:
		if latestInit == nil {
			return false
		}
		query.text = C.CString(latestInit.String())
	}
	return true
}

func answerValue(query *C.queryRequest) bool {
	setting := find(query)
	if setting == nil {
		return false
	}
	if query._type != nil && settings.Type(C.GoString(query._type)) != setting.Type {
		return false
	}
	value := state.Settings.Read(setting)
	query.text = C.CString(value.Text)
	setRaw(query, value.Raw())
	return true
}

// keyTable returns the bytes of a C array of the listed keys.
func keyTable() []byte {
	var keys []*C.char
	for _, setting := range settings.Listed() {
		keys = append(keys, lastingCString(setting.Key))
	}
	size := len(keys) * int(unsafe.Sizeof(keys[0]))
	return unsafe.Slice((*byte)(unsafe.Pointer(&keys[0])), size)
}

func dump() string {
	var text strings.Builder
	for _, setting := range settings.Listed() {
		fmt.Fprintln(&text, state.Settings.Read(setting))
	}
	return text.String()
}

// find resolves the query's key or handle. A handle is the setting's position from 1, so that NULL is none.
func find(query *C.queryRequest) *settings.Setting {
	all := settings.All()
	if query.key != nil {
		key := C.GoString(query.key)
		index := slices.IndexFunc(all, func(s *settings.Setting) bool { return s.Key == key })
		query.handle = C.uintptr_t(index + 1)
	}
	if query.handle == 0 || query.handle > C.uintptr_t(len(all)) {
		return nil
	}
	return all[query.handle-1]
}

func setRaw(query *C.queryRequest, raw []byte) {
	query.raw = C.CBytes(raw)
	query.rawBytes = C.int(len(raw))
}
