package apptest

import "github.com/toolyard/toolyard/internal/sandbox/cell"

// The sandbox starts the server's program again as a supervisor. In a test that
// program is the test's, and this spares every package a TestMain.
func init() { cell.Main() }
