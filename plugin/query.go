package main

// #include <stdlib.h>
// #include "plugin.h"
import "C"

import (
	"fmt"
	"slices"
	"strings"
	"unsafe"

	"gotuner/internal/job/settings"
	"gotuner/internal/job/version"
)

// cKeys holds each key as a C string that lasts as long as the process.
var cKeys = map[*settings.Setting]*C.char{}

// answer serves param.c. It returns false for an unknown setting or a wrong type.
func answer(query *C.settingsQuery) bool {
	switch query.kind {
	case C.queryFind:
		return find(query) != nil
	case C.queryValue:
		setting := find(query)
		if setting == nil || query._type != nil && settings.Type(C.GoString(query._type)) != setting.Type {
			return false
		}
		value := state.Settings.Read(setting)
		query.text = C.CString(value.Text)
		setRaw(query, value.Raw())
	case C.queryKeys:
		var keys []*C.char
		for _, setting := range settings.Listed() {
			if cKeys[setting] == nil {
				cKeys[setting] = C.CString(setting.Key)
			}
			keys = append(keys, cKeys[setting])
		}
		setRaw(query, unsafe.Slice((*byte)(unsafe.Pointer(&keys[0])), len(keys)*int(unsafe.Sizeof(keys[0]))))
	case C.queryDump:
		var dump strings.Builder
		for _, setting := range settings.Listed() {
			fmt.Fprintln(&dump, state.Settings.Read(setting))
		}
		query.text = C.CString(dump.String())
	case C.queryVersion:
		query.text = C.CString(version.String())
	}
	return true
}

// find resolves the query's key or handle. A handle is the setting's position, from 1.
func find(query *C.settingsQuery) *settings.Setting {
	all := settings.All()
	if query.key != nil {
		key := C.GoString(query.key)
		query.handle = C.uintptr_t(1 + slices.IndexFunc(all, func(s *settings.Setting) bool { return s.Key == key }))
	}
	if query.handle == 0 || query.handle > C.uintptr_t(len(all)) {
		return nil
	}
	return all[query.handle-1]
}

func setRaw(query *C.settingsQuery, raw []byte) {
	query.raw, query.rawBytes = C.CBytes(raw), C.int(len(raw))
}
