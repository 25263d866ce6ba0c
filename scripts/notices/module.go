package main

import (
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"slices"
	"strings"
)

var (
	// licenceFile matches the path of a module's own licence.
	licenceFile = regexp.MustCompile(`(?i)^(licen[cs]e|copying)[^/]*$`)
	// noticeFile matches the path of anything that must go with a module, including a whole folder of licences.
	noticeFile = regexp.MustCompile(`(?i)(^|[/_-])(licen[cs]es?|copying|notices?|patents|authors|ofl)($|[/._-])`)
	sourceFile = regexp.MustCompile(`\.(go|sh)$`)
)

// oddlyNamed lists the licences that no pattern would find.
var oddlyNamed = map[string][]string{
	"golang.org/x/image": {"font/gofont/ttfs/README"}, // of the Go fonts
}

// credits are the statements that a licence asks for besides its own text.
var credits = map[string]string{
	"github.com/golang/freetype": "This software is based in part on the work of the FreeType Team.\n",
}

// moduleNotices returns the text that must go with a module. It fails if the module has no licence.
func moduleNotices(name string, module fs.FS) (string, error) {
	paths, err := findNotices(module)
	if err != nil {
		return "", err
	}
	if !slices.ContainsFunc(paths, licenceFile.MatchString) {
		return "", errors.New("it is linked in, but has no licence file")
	}
	text, err := quote(module, append(paths, oddlyNamed[name]...))
	return credits[name] + text, err
}

// findNotices searches the whole module, because fonts and borrowed code have licences of their own.
func findNotices(module fs.FS) (paths []string, err error) {
	err = fs.WalkDir(module, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if entry.IsDir() && entry.Name() == "testdata" {
			return fs.SkipDir
		}
		if !entry.IsDir() && noticeFile.MatchString(path) && !sourceFile.MatchString(path) {
			paths = append(paths, path)
		}
		return nil
	})
	return paths, err
}

// quote returns each file, whole, below its name.
func quote(dir fs.FS, paths []string) (string, error) {
	var text strings.Builder
	for _, path := range paths {
		contents, err := fs.ReadFile(dir, path)
		if err != nil {
			return "", err
		}
		fmt.Fprintf(&text, "\n--- %s ---\n\n%s\n", path, contents)
	}
	return text.String(), nil
}
