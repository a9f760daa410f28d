package session

import (
	"fmt"

	"golang.org/x/sys/unix"
)

// folderID tells a folder from another that later has its path. It is empty if that cannot be told.
func folderID(path string) string {
	var stat unix.Statx_t
	if unix.Statx(unix.AT_FDCWD, path, 0, unix.STATX_INO|unix.STATX_BTIME, &stat) != nil {
		return ""
	}
	return fmt.Sprint(stat.Ino, stat.Btime.Sec, stat.Btime.Nsec)
}
