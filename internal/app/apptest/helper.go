package apptest

import "github.com/toolyard/toolyard/internal/app"

// In a test the server's program is the test's. This spares every package a TestMain.
func init() { app.RunIfHelper() }
