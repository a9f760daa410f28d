package app

import (
	"cmp"
	"context"
	"fmt"

	"github.com/toolyard/toolyard/internal/audit"
	"github.com/toolyard/toolyard/internal/execute"
)

// startExecutor makes the one way that a tool runs, with its audit log.
func (a *App) startExecutor(context.Context) (err error) {
	var auditLog *audit.Log
	if !a.cfg.NoAuditLog {
		if auditLog, err = audit.Open(cmp.Or(a.cfg.AuditLog, a.dataPath("audit.log")), audit.Options{Log: a.log}); err != nil {
			return fmt.Errorf("--audit-log: %w", err)
		}
		a.onClose(func() { _ = auditLog.Close() })
	}
	a.executor, err = execute.New(execute.Options{
		Sessions: a.sessions, Hooks: a.hooks, Outputs: a.store, Audit: auditLog,
		Tracer: a.telemetry.Tracer(), Meter: a.telemetry.Meter(), TraceContent: a.telemetry.Content, Logger: a.log,
	})
	return err
}
