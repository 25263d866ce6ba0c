// Command notices prints the licences and notices of the third-party work in the Go binaries that it is given.
//
// The binaries themselves say which modules were linked. Run it in the module that built them, as make does.
package main

import (
	"debug/buildinfo"
	"fmt"
	"log"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// A work is a module, or Go itself.
type work struct {
	name, version string
	binaries      []string // those that hold it
}

const (
	goName = "Go's runtime and standard library"

	// goTwin is a module with the same LICENSE and PATENTS as Go itself.
	goTwin = "golang.org/x/text"

	preamble = "Third-party notices for gotuner\n\n" +
		"The programs named below hold these works of other people, each under its own terms.\n" +
		"This file says nothing about the terms of gotuner itself.\n"
)

func main() {
	log.SetFlags(0)
	log.SetPrefix("notices: ")
	works, err := linkedWorks(os.Args[1:])
	if err != nil {
		log.Fatal(err)
	}
	text := preamble
	for _, w := range works {
		notices, err := noticesOf(w)
		if err != nil {
			log.Fatalf("%s %s: %v", w.name, w.version, err)
		}
		text += fmt.Sprintf("\n%s\n%s %s\nIn: %s\n%s",
			strings.Repeat("=", 80), w.name, w.version, strings.Join(w.binaries, ", "), notices)
	}
	if _, err := os.Stdout.WriteString(text); err != nil {
		log.Fatal(err)
	}
}

// linkedWorks returns what the binaries hold, by name.
func linkedWorks(paths []string) ([]work, error) {
	works := map[string]work{}
	for _, path := range paths {
		info, err := buildinfo.ReadFile(path)
		if err != nil {
			return nil, err
		}
		add := func(name, version string) {
			key := name + " " + version
			works[key] = work{name, version, append(works[key].binaries, filepath.Base(path))}
		}
		add(goName, info.GoVersion)
		for _, module := range info.Deps {
			add(module.Path, module.Version)
		}
	}
	var sorted []work
	for _, key := range slices.Sorted(maps.Keys(works)) {
		sorted = append(sorted, works[key])
	}
	return sorted, nil
}

func noticesOf(w work) (string, error) {
	if w.name == goName {
		return goNotices()
	}
	dir, err := moduleDir(w.name)
	if err != nil {
		return "", err
	}
	return moduleNotices(w.name, os.DirFS(dir))
}

func goNotices() (string, error) {
	dir, err := askGo("env", "GOROOT")
	if err != nil {
		return "", err
	}
	// Linux distributions move the licence out of GOROOT.
	if _, missing := os.Stat(filepath.Join(dir, "LICENSE")); missing != nil {
		dir, err = moduleDir(goTwin)
		if err != nil {
			return "", err
		}
	}
	return quote(os.DirFS(dir), []string{"LICENSE", "PATENTS"})
}

func moduleDir(module string) (string, error) { return askGo("list", "-m", "-f", "{{.Dir}}", module) }

func askGo(args ...string) (string, error) {
	command := exec.Command("go", args...)
	command.Stderr = os.Stderr
	out, err := command.Output()
	return strings.TrimSpace(string(out)), err
}
