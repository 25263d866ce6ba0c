// Package safetext makes text from users and other programs safe to put into a message.
package safetext

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// quotedRunes bounds how much of a user's text a message repeats.
const quotedRunes = 40

// Quote makes a user's text safe and short enough for a one-line message.
func Quote(text string) string {
	quoted := fmt.Sprintf("%.*q", quotedRunes, text)
	if utf8.RuneCountInString(text) > quotedRunes {
		quoted += "..."
	}
	return quoted
}

// Printable replaces control characters, so that foreign text cannot start a line or drive a terminal.
func Printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsGraphic(r) {
			return r
		}
		return ' '
	}, text)
}
