package checkpoint

import (
	"io/fs"
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// changeTime, unlike the modification time, cannot be set back.
func changeTime(info fs.FileInfo) int64 { return info.Sys().(*syscall.Stat_t).Ctim.Nano() }

func inodeOf(info fs.FileInfo) uint64 { return info.Sys().(*syscall.Stat_t).Ino }

// madeBefore reports whether a file was made before that time, and has no other name.
// The time of its making tells it from one that was unpacked with an old date.
func madeBefore(path string, when time.Time) (inode uint64, ok bool) {
	var stat unix.Statx_t
	err := unix.Statx(unix.AT_FDCWD, path, unix.AT_SYMLINK_NOFOLLOW, unix.STATX_BTIME|unix.STATX_INO|unix.STATX_NLINK, &stat)
	known := err == nil && stat.Mask&unix.STATX_BTIME != 0 && stat.Btime.Sec > 0
	return stat.Ino, known && stat.Nlink == 1 && time.Unix(stat.Btime.Sec, int64(stat.Btime.Nsec)).Before(when)
}

// giveToOwner hands a restored path to its folder's owner, as a server that runs as root must.
func giveToOwner(dir *os.Root, name string) {
	if info, err := dir.Stat("."); err == nil && os.Geteuid() == 0 {
		stat := info.Sys().(*syscall.Stat_t)
		_ = dir.Lchown(name, int(stat.Uid), int(stat.Gid))
	}
}
