//go:build unix

package cell

import "syscall"

// Detached starts a process without the server's terminal.
func Detached() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }
