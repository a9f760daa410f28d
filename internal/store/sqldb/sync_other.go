//go:build !linux

package sqldb

import "os"

func syncData(file *os.File) error { return file.Sync() }
