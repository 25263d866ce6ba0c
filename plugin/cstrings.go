package main

// #include <stdlib.h>
import "C"

import (
	"strings"

	"gotuner/internal/text/safetext"
)

var lastingCStrings = map[string]*C.char{}

// lastingCString returns a C string that is never freed. Equal texts share one.
func lastingCString(text string) *C.char {
	cText, known := lastingCStrings[text]
	if !known {
		cText = C.CString(text)
		lastingCStrings[text] = cText
	}
	return cText
}

// cLines returns a C string with each text on one line, for the log. The caller frees it.
func cLines(texts ...string) *C.char {
	var lines []string
	for _, text := range texts {
		lines = append(lines, safetext.Printable(text))
	}
	return C.CString(strings.Join(lines, "\n"))
}
