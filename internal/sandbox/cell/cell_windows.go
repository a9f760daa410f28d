package cell

import "syscall"

// Detached starts a process without the server's console.
func Detached() *syscall.SysProcAttr {
	const createNoWindow = 0x08000000
	return &syscall.SysProcAttr{CreationFlags: createNoWindow}
}
