package frontmatter

import (
	"fmt"
	"io/fs"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/toolyard/toolyard/internal/config"
)

const (
	// MaxFileBytes is the size of the largest file that is read.
	MaxFileBytes = 256 << 10
	// MaxFiles is how many files one set of folders may hold.
	MaxFiles = 5000
)

// Source is a set of files: those under Dir that match a doublestar pattern.
type Source struct {
	Dir, Pattern string
	// Entries matches where installers put links. One that leads to none of the files is reported.
	Entries string
	// Confined keeps links from leading out of Dir, for folders that an agent can write.
	Confined bool
}

// File is a parsed file.
type File struct {
	Path string
	Document
	problems *[]string
}

// Warnf says that the file, or a part of it, is not used.
func (f File) Warnf(format string, args ...any) {
	*f.problems = append(*f.problems, f.Path+": "+fmt.Sprintf(format, args...))
}

// limiting matches the keys with which other tools' files hold an agent back.
var limiting = regexp.MustCompile(`^(den(y|ied)|blocked|forbid|disallow|restrict|permission|sandbox|readonly|(allowed|excluded?|disabled)(tools|paths|commands))`)

// WarnOfLimits names the keys that look like limits, other than those which the caller honours.
func (f File) WarnOfLimits(honoured ...string) {
	for _, key := range slices.Sorted(maps.Keys(f.fields)) {
		if limiting.MatchString(key) && f.IsTrue(key) && !slices.ContainsFunc(honoured, func(known string) bool { return normalKey(known) == key }) {
			f.Warnf("%s is not supported, and limits nothing; list what is forbidden under disallowed-tools", f.fields[key].key)
		}
	}
}

// Folders is a value that is built from the sources' files, and built anew when they change.
type Folders[T any] struct {
	*config.Watched[T]
	sources  []Source
	problems atomic.Pointer[[]string]
}

// Watch reads the files. One that cannot be used is skipped, with a warning.
func Watch[T any](log *slog.Logger, build func([]File) T, sources ...Source) *Folders[T] {
	f := &Folders[T]{sources: sources}
	f.Watched, _ = config.Watch(f.List, func() (T, error) { // the load never fails
		var problems []string
		value := build(readAll(sources, &problems))
		for _, problem := range problems {
			log.Warn(problem)
		}
		f.problems.Store(&problems)
		return value, nil
	})
	return f
}

// List returns the files that there are now.
func (f *Folders[T]) List() config.Listing {
	found := config.Listing{}
	walk(f.sources, func(path string, info fs.FileInfo, _ func() ([]byte, error)) { found[path] = info })
	return found
}

// Problems says what is skipped now, and why.
func (f *Folders[T]) Problems() []string {
	f.Fresh()
	problems, files := slices.Clone(*f.problems.Load()), slices.Collect(maps.Keys(f.List()))
	for _, source := range f.sources {
		entries, _ := doublestar.Glob(os.DirFS(source.Dir), source.Entries, doublestar.WithNoFollow()) // the pattern is valid
		for _, name := range entries {
			path := filepath.Join(source.Dir, filepath.FromSlash(name))
			isRead := func(file string) bool {
				return file == path || strings.HasPrefix(file, path+string(filepath.Separator))
			}
			if _, err := os.Readlink(path); err == nil && !slices.ContainsFunc(files, isRead) {
				problems = append(problems, path+": it is skipped, because the link leads to nothing that may be read; in a workspace, a link must be relative and stay inside")
			}
		}
	}
	return problems
}

func readAll(sources []Source, problems *[]string) (files []File) {
	walk(sources, func(path string, _ fs.FileInfo, read func() ([]byte, error)) {
		file := File{Path: path, problems: problems}
		raw, err := read()
		if err == nil {
			file.Document, err = Parse(raw)
		}
		if err != nil {
			file.Warnf("it is skipped: %v", err)
			return
		}
		files = append(files, file)
	})
	return files
}

// walk visits the sources' regular files in order. Reading one that is past a limit fails.
func walk(sources []Source, visit func(path string, info fs.FileInfo, read func() ([]byte, error))) {
	count := 0
	for _, source := range sources {
		// A folder that is missing has no files.
		_ = source.open(func(folder fs.FS) error {
			return doublestar.GlobWalk(folder, source.Pattern, func(name string, _ fs.DirEntry) error {
				if count > MaxFiles {
					return fs.SkipAll
				}
				info, err := fs.Stat(folder, name)
				if err != nil || !info.Mode().IsRegular() {
					return nil
				}
				count++
				visit(filepath.Join(source.Dir, filepath.FromSlash(name)), info, func() ([]byte, error) {
					if count > MaxFiles {
						return nil, fmt.Errorf("there are more than %d files; this one and the rest are left out", MaxFiles)
					}
					if info.Size() > MaxFileBytes {
						return nil, fmt.Errorf("it is longer than %d bytes", MaxFileBytes)
					}
					return fs.ReadFile(folder, name)
				})
				return nil
			})
		})
	}
}

func (s Source) open(use func(fs.FS) error) error {
	if !s.Confined {
		return use(os.DirFS(s.Dir))
	}
	root, err := os.OpenRoot(s.Dir)
	if err != nil {
		return err
	}
	defer root.Close()
	return use(root.FS())
}
