package rpc

import (
	"log/slog"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// reloadEvery is how often a credential's files are checked for change, while in use.
const reloadEvery = time.Second

// reloaded is a value read from files, and read again when they change. While
// they are broken, as in the middle of a rotation, the last good value stays.
type reloaded[T any] struct {
	paths []string
	load  func() (T, error)
	log   *slog.Logger
	start time.Time

	value atomic.Pointer[T]
	due   atomic.Int64 // the next check, as time since start
	mu    sync.Mutex
	seen  []os.FileInfo
}

func newReloaded[T any](log *slog.Logger, load func() (T, error), paths ...string) (*reloaded[T], error) {
	r := &reloaded[T]{paths: paths, load: load, log: log, start: time.Now()}
	r.seen = r.stat()
	value, err := load()
	r.value.Store(&value)
	return r, err
}

func (r *reloaded[T]) get() T {
	if now := time.Since(r.start); int64(now) >= r.due.Load() && r.mu.TryLock() {
		r.due.Store(int64(now + reloadEvery))
		r.refresh()
		r.mu.Unlock()
	}
	return *r.value.Load()
}

func (r *reloaded[T]) refresh() {
	now := r.stat()
	if slices.EqualFunc(now, r.seen, unchanged) {
		return
	}
	r.seen = now
	value, err := r.load()
	if err != nil {
		r.log.Error("cannot reload credentials; the previous ones stay in use", "files", r.paths, "error", err)
		return
	}
	r.value.Store(&value)
	r.log.Info("reloaded credentials", "files", r.paths)
}

func (r *reloaded[T]) stat() []os.FileInfo {
	infos := make([]os.FileInfo, len(r.paths))
	for i, path := range r.paths {
		infos[i], _ = os.Stat(path) // nil for a missing file, which load reports
	}
	return infos
}

func unchanged(a, b os.FileInfo) bool {
	if a == nil || b == nil {
		return a == b
	}
	return os.SameFile(a, b) && a.Size() == b.Size() && a.ModTime().Equal(b.ModTime())
}
