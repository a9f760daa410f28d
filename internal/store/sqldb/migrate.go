package sqldb

import (
	"context"
	"database/sql"
	"fmt"
	"io/fs"

	"github.com/pressly/goose/v3"
)

func migrate(ctx context.Context, db *sql.DB, dialect goose.Dialect, folder string, opts Options) error {
	files, err := fs.Sub(opts.Migrations, folder)
	if err != nil {
		return err
	}
	provider, err := goose.NewProvider(dialect, db, files,
		goose.WithTableName(opts.Name+"_format"), goose.WithDisableGlobalRegistry(true))
	if err != nil {
		return err
	}
	stored, known, err := provider.GetVersions(ctx)
	if err != nil {
		return fmt.Errorf("read the format version: %w", err)
	}
	if stored > known {
		return fmt.Errorf("it has format %d, written by a newer Toolyard, and this one knows formats up to %d; "+
			"upgrade Toolyard (nothing was changed)", stored, known)
	}
	if _, err := provider.Up(ctx); err != nil {
		return fmt.Errorf("migrate to format %d: %w", known, err)
	}
	return nil
}
