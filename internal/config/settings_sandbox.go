package config

// Sandbox is the sandbox block of a settings file. A nil pointer is a key that no file sets.
type Sandbox struct {
	Enabled                  *bool             `json:"enabled"`
	FailIfUnavailable        *bool             `json:"failIfUnavailable"`
	AutoAllowBashIfSandboxed *bool             `json:"autoAllowBashIfSandboxed"`
	AllowUnsandboxedCommands *bool             `json:"allowUnsandboxedCommands"`
	ExcludedCommands         []string          `json:"excludedCommands"`
	Filesystem               SandboxFilesystem `json:"filesystem"`
	Network                  SandboxNetwork    `json:"network"`
}

// SandboxFilesystem lists paths. Unlike in permission rules, /x is absolute.
type SandboxFilesystem struct {
	AllowWrite []string `json:"allowWrite"`
	DenyWrite  []string `json:"denyWrite"`
	AllowRead  []string `json:"allowRead"`
	DenyRead   []string `json:"denyRead"`
}

// SandboxNetwork lists the hosts that commands may and may not reach.
type SandboxNetwork struct {
	AllowedDomains []string `json:"allowedDomains"`
	DeniedDomains  []string `json:"deniedDomains"`
}
