package search

import (
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"

	"github.com/toolyard/toolyard/internal/search/embedding"
	"github.com/toolyard/toolyard/internal/search/models"
)

// NoModel as [Config.Model] keeps search lexical.
const NoModel = "none"

// Config is search's part of the configuration file.
type Config struct {
	DataDir         string // holds models and cached vectors
	Model           string // a model's name or folder; "" is the one pulled last, once there is one
	EmbeddingsURL   string // an OpenAI-compatible endpoint, used in place of a local model
	EmbeddingsModel string
	EmbeddingsKey   string
	Strictness      *float64 // nil means the default
}

// Options checks the configuration and returns the options that it describes.
func (c Config) Options(log *slog.Logger) (Options, error) {
	if s := c.Strictness; s != nil && !(*s >= 0 && *s <= 1) {
		return Options{}, fmt.Errorf("search strictness is %v; it must be from 0 to 1", *s)
	}
	opts := Options{Strictness: c.Strictness, Logger: log}
	if c.DataDir != "" {
		opts.CacheDir = filepath.Join(c.DataDir, "vectors")
	}
	switch {
	case c.Model == NoModel:
	case c.EmbeddingsURL != "":
		endpoint, err := embedding.NewEndpoint(c.EmbeddingsURL, c.EmbeddingsModel, c.EmbeddingsKey)
		if err != nil {
			return Options{}, err
		}
		opts.Embedder = func() (embedding.Embedder, error) { return endpoint, nil }
	case c.EmbeddingsModel != "":
		return Options{}, errors.New("an embeddings model needs an embeddings URL too")
	case c.DataDir != "" || c.Model != "":
		opts.Optional = c.Model == ""
		opts.Embedder = func() (embedding.Embedder, error) { return embedding.OpenLocal(models.In(c.DataDir).Locate(c.Model)) }
	}
	return opts, nil
}
