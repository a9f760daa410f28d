//go:build !linux

package checkpoint

import (
	"io/fs"
	"os"
	"time"
)

func changeTime(info fs.FileInfo) int64 { return info.ModTime().UnixNano() }

func inodeOf(fs.FileInfo) uint64 { return 0 }

func madeBefore(string, time.Time) (inode uint64, ok bool) { return 0, false }

func giveToOwner(*os.Root, string) {}
