package search

import (
	"log/slog"
	"sync"
)

// Options configure an [Engine]. The zero value is lexical search with the default gate.
type Options struct {
	// Strictness is the score, from 0 to 1, that Suggest requires. 0 means the default.
	Strictness float64
	Logger     *slog.Logger
}

// Config is search's part of the configuration file.
type Config struct {
	DataDir         string // holds models and cached vectors
	Model           string // a model's name or folder; "" is the default once present, "none" is lexical only
	EmbeddingsURL   string // an OpenAI-compatible endpoint, used in place of a local model
	EmbeddingsModel string
	EmbeddingsKey   string
	Strictness      float64 // 0 means the default
}

// Options checks the configuration and returns the options that it describes.
func (c Config) Options(log *slog.Logger) (Options, error) {
	return Options{Strictness: c.Strictness, Logger: log}, nil
}

// Status describes the background embedding.
type Status struct {
	Model           string // empty while search is lexical only
	Embedded, Total int
	Err             error // the last failure, until something succeeds
}

// An Engine builds indexes and owns their background work.
type Engine struct {
	opts     Options
	rankings sync.Pool
}

// NewEngine returns an engine. Close it when done.
func NewEngine(opts Options) *Engine { return &Engine{opts: opts} }

// Close stops the background work.
func (e *Engine) Close() {}

// Status reports the progress of background embedding.
func (e *Engine) Status() Status { return Status{} }

// Index indexes the tool catalog, and stops the background work of the previous one.
func (e *Engine) Index(docs []Document) *Index { return e.NamedIndex("tools", docs) }

// NamedIndex indexes another collection, such as skills. It supersedes only the previous index of that name.
func (e *Engine) NamedIndex(name string, docs []Document) *Index {
	return (&Index{engine: e}).Extend(docs)
}
