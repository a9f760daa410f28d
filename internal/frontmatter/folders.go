package frontmatter

import (
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/bmatcuk/doublestar/v4"
)

const (
	// MaxFileBytes is the size of the largest file that is read.
	MaxFileBytes = 256 << 10
	// MaxFiles is how many files one set of folders may hold.
	MaxFiles = 5000
	// lookEvery is how stale what is known of the folders may be.
	lookEvery = time.Second
)

// Source is a set of files: those under Dir that match a doublestar pattern.
type Source struct {
	Dir, Pattern string
	// Confined keeps links from leading out of Dir, for folders that an agent can write.
	Confined bool
}

// File is a parsed file.
type File struct {
	Path string
	Document
}

// Folders keeps a value that is built from files, and builds it anew when they change.
type Folders[T any] struct {
	Sources []Source
	Build   func([]File) T
	Logger  *slog.Logger

	mu     sync.Mutex
	looked time.Time
	stamps []stamp
	value  T
}

type stamp struct {
	source   Source
	name     string
	size     int64
	modified int64
}

// Current returns the value as of a second ago at most. With fresh, as of now.
func (f *Folders[T]) Current(fresh bool) T {
	f.mu.Lock()
	defer f.mu.Unlock()
	if !fresh && time.Since(f.looked) < lookEvery {
		return f.value
	}
	stamps := f.look()
	if f.looked.IsZero() || !slices.Equal(stamps, f.stamps) {
		f.stamps, f.value = stamps, f.Build(f.read(stamps))
	}
	f.looked = time.Now()
	return f.value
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

func (f *Folders[T]) look() (stamps []stamp) {
	for _, source := range f.Sources {
		// A folder that is missing has no files.
		_ = source.open(func(files fs.FS) error {
			return doublestar.GlobWalk(files, source.Pattern, func(name string, _ fs.DirEntry) error {
				if len(stamps) > MaxFiles {
					return fs.SkipAll
				}
				if info, err := fs.Stat(files, name); err == nil && info.Mode().IsRegular() {
					stamps = append(stamps, stamp{source, name, info.Size(), info.ModTime().UnixNano()})
				}
				return nil
			})
		})
	}
	return stamps
}

// read skips a file that cannot be used, and says so.
func (f *Folders[T]) read(stamps []stamp) (files []File) {
	for i, s := range stamps {
		file := File{Path: filepath.Join(s.source.Dir, filepath.FromSlash(s.name))}
		err := s.source.open(func(folder fs.FS) error {
			if i == MaxFiles {
				return errors.New("there are too many files; this one and the rest are left out")
			}
			if s.size > MaxFileBytes {
				return fmt.Errorf("it is longer than %d bytes", MaxFileBytes)
			}
			raw, err := fs.ReadFile(folder, s.name)
			if err == nil {
				file.Document, err = Parse(raw)
			}
			return err
		})
		if err != nil {
			f.Logger.Warn("a file was skipped", "file", file.Path, "error", err)
			continue
		}
		files = append(files, file)
	}
	return files
}
