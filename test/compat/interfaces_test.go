package compat_test

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"gotuner/test/harness"
)

func TestCSymbols(t *testing.T) {
	requireNothingRemoved(t, "symbols.txt", harness.ExportedSymbols(t, harness.Library(t)))
}

// C refuses a second declaration that differs from the first, so today's header must agree with the releases'.
func TestCDeclarations(t *testing.T) {
	header := mustRun(t, "cc", "-E", "-P", "nccl_headers/gotuner.h")
	declarations := regexp.MustCompile(`(?m)^\w.*\bgotuner\w+\([^;]*;`).FindAllString(header, -1)
	require.NotEmpty(t, declarations)
	promised := released(t, "declarations.txt", strings.Join(declarations, "\n")+"\n")

	// Using each function first shows that today's header still declares it.
	program := "#include <gotuner.h>\n"
	for i, name := range regexp.MustCompile(`(gotuner\w+)\(`).FindAllStringSubmatch(promised, -1) {
		program += fmt.Sprintf("void *use%d = %s;\n", i, name[1])
	}
	source := harness.WriteFile(t, t.TempDir(), "client.c", program+promised)
	mustRun(t, "cc", "-fsyntax-only", "-Werror", "-I", filepath.Join(harness.Root(), "nccl_headers"), source)
}

var (
	commandLine = regexp.MustCompile(`(?m)^  ([a-z]+) {2,}[A-Z]`)
	flagLine    = regexp.MustCompile(`(?m)^ +(?:(-\w), )?(--[\w-]+)( \w+)? {2,}.*?( \(default [^)]*\))?$`)
)

func TestFlags(t *testing.T) {
	gotuner := harness.Built(t, "gotuner")
	var flags []string
	for _, command := range commandLine.FindAllStringSubmatch(mustRun(t, gotuner, "--help"), -1) {
		for _, parts := range flagLine.FindAllStringSubmatch(mustRun(t, gotuner, command[1], "--help"), -1) {
			short, long, valueName, defaultValue := parts[1], parts[2], parts[3], parts[4]
			if valueName != "" {
				long += " VALUE"
			}
			flags = append(flags, command[1]+" "+long+defaultValue)
			if short != "" {
				flags = append(flags, command[1]+" "+short+" for "+long)
			}
		}
	}
	requireNothingRemoved(t, "flags.txt", flags)
}

func TestSettings(t *testing.T) {
	var listing struct {
		Settings []struct {
			Key, Type, Default string
			Cached             bool
		}
	}
	require.NoError(t, json.Unmarshal([]byte(mustRun(t, harness.Built(t, "gotuner"), "settings", "--json")), &listing))
	var lines []string
	for _, setting := range listing.Settings {
		lines = append(lines, fmt.Sprintf("%+v", setting))
	}
	requireNothingRemoved(t, "settings.txt", lines)
}
