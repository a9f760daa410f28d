//go:build integration

package app_test

import (
	"testing"

	"github.com/toolyard/toolyard/internal/app"
	"github.com/toolyard/toolyard/internal/app/apptest"
	"github.com/toolyard/toolyard/internal/store/pgtest"
)

func TestOddRequestsOnPostgres(t *testing.T) {
	t.Parallel()
	url := pgtest.Start(t).NewDatabase(t)
	sendOddRequests(t, apptest.Start(t, func(c *app.Config) { c.Store = url }))
}
