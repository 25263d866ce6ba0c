package loader

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"gotuner/config"
	"gotuner/internal/job/settings"
)

// DefaultFile is read from the working directory when no file is named.
const DefaultFile = "nccl_tuner.conf"

// A sourceKey is one way of asking for rules: by their text or by a path.
type sourceKey struct {
	inline, path string
}

// nothingNamed is the key of whatever the process found when no setting named any rules.
var nothingNamed = sourceKey{}

// ruleFile reads each source once, so that an edit during a job cannot split its ranks.
//
// A file is remembered by its name as given, which survives a change of directory, and by its absolute path, which
// survives a change of spelling.
func (l *Loader) ruleFile() (*config.File, error) {
	if inline := l.Settings.Read(settings.Rules).Text; inline != "" {
		parse := func() (*config.File, error) { return config.ParseInline(settings.Rules.Key, inline) }
		return l.readOnce(parse, false, sourceKey{inline: inline})
	}
	reread := settings.CacheDisabled(settings.ConfigFile)
	if path := l.Settings.Read(settings.ConfigFile).Text; path != "" {
		read := func() (*config.File, error) { return config.Read(path) }
		return l.readOnce(read, reread, sourceKey{path: path}, sourceKey{path: absolute(path)})
	}
	return l.readOnce(readDefaultFile, reread, nothingNamed, sourceKey{path: absolute(DefaultFile)})
}

// readDefaultFile returns a file without a name if there is none. A dangling link is an error.
func readDefaultFile() (*config.File, error) {
	if _, err := os.Lstat(DefaultFile); errors.Is(err, fs.ErrNotExist) {
		return &config.File{}, nil
	}
	return config.Read("./" + DefaultFile)
}

func isAbsent(file *config.File) bool { return file.Name == "" }

// readOnce returns the file that is known by one of the keys, or else reads it.
func (l *Loader) readOnce(read func() (*config.File, error), reread bool, keys ...sourceKey) (*config.File, error) {
	file := l.known(keys)
	if file == nil || reread {
		fresh, err := read()
		if err != nil {
			return nil, err
		}
		// Keeping the old pointer for unchanged contents lets its tables be reused.
		if file == nil || !sameContents(file, fresh) {
			file = fresh
		}
	}
	if isAbsent(file) {
		// The absence is not remembered by path, because naming that path later must read it or fail.
		l.files[nothingNamed] = file
		return file, nil
	}
	for _, key := range keys {
		l.files[key] = file
	}
	return file, nil
}

func (l *Loader) known(keys []sourceKey) *config.File {
	for _, key := range keys {
		if file := l.files[key]; file != nil {
			return file
		}
	}
	return nil
}

func sameContents(a, b *config.File) bool {
	return a.Name == b.Name && slices.Equal(a.Rules, b.Rules) && slices.Equal(a.Problems, b.Problems)
}

func absolute(path string) string {
	if abs, err := filepath.Abs(path); err == nil {
		return abs
	}
	return path
}
