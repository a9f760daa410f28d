package config

// Sandbox is the sandbox block of a settings file. A nil pointer is a key that no file sets.
type Sandbox struct {
	Enabled                  *bool    `json:"enabled"`
	FailIfUnavailable        *bool    `json:"failIfUnavailable"`
	AutoAllowBashIfSandboxed *bool    `json:"autoAllowBashIfSandboxed"`
	AllowUnsandboxedCommands *bool    `json:"allowUnsandboxedCommands"`
	ExcludedCommands         []string `json:"excludedCommands"`
	// Level is the only kind of sandbox to use. When empty, the best that works is.
	Level       string             `json:"level"`
	Filesystem  SandboxFilesystem  `json:"filesystem"`
	Network     SandboxNetwork     `json:"network"`
	Environment SandboxEnvironment `json:"environment"`
	Limits      SandboxLimits      `json:"limits"`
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
	AllowedDomains      []string `json:"allowedDomains"`
	DeniedDomains       []string `json:"deniedDomains"`
	AllowAllUnixSockets *bool    `json:"allowAllUnixSockets"`
}

// SandboxEnvironment names variables, with * as a wildcard, that commands get
// although they look like secrets, and do not get although they do not.
type SandboxEnvironment struct {
	Allow []string `json:"allow"`
	Deny  []string `json:"deny"`
}

// SandboxLimits bound all the commands of a session together. Zero is no limit.
type SandboxLimits struct {
	Processes *int `json:"processes"`
	MemoryMiB *int `json:"memoryMiB"`
}
