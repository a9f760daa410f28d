//go:build integration && unix

package app_test

import (
	"os/exec"
	"regexp"
	"testing"

	"github.com/toolyard/toolyard/internal/gateway/app"
	"github.com/toolyard/toolyard/internal/store/pgtest"
)

func TestEveryPostgresFormatIsCarriedOn(t *testing.T) {
	postgres := pgtest.Start(t)
	if *newFixture != "" {
		filled := fillStore(t, func(c *app.Config) { c.Store = postgres.NewDatabase(t) })
		dump, err := exec.Command("pg_dump", "--inserts", "--no-owner", filled.Store).Output()
		check(t, err)
		saveFixture(t, ".sql.gz", regexp.MustCompile(`(?m)^(\\|--).*\n`).ReplaceAll(dump, nil))
	}
	for _, dump := range readFixtures(t, ".sql.gz") {
		url := postgres.NewDatabase(t)
		check(t, postgres.Exec(url, dump))
		checkFixture(t, func(c *app.Config) { c.Store = url })
	}
}
