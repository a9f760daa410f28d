package sqldb

import (
	"os"

	"golang.org/x/sys/unix"
)

// syncData leaves out the file's times, which would cost the file system a commit of its own.
func syncData(file *os.File) error { return unix.Fdatasync(int(file.Fd())) }
