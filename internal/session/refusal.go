package session

import (
	"errors"
	"fmt"
)

// Why a request is refused, beside the reasons of a [Store].
var (
	ErrInvalid = errors.New("invalid request")
	// ErrTooWide means that a session asked for more than the operator or its parent allows.
	ErrTooWide = errors.New("wider than allowed")
	// ErrWorkspaceGone means that the session's folder is not on this machine.
	ErrWorkspaceGone = errors.New("the workspace is gone")
	// ErrTooLarge means that what was asked for would not fit in a response.
	ErrTooLarge = errors.New("too large")
)

// Refuse returns an error of the given kind whose text is the message alone.
func Refuse(kind error, format string, args ...any) error {
	return &refusal{kind, fmt.Sprintf(format, args...)}
}

type refusal struct {
	kind    error
	message string
}

func (r *refusal) Error() string { return r.message }
func (r *refusal) Unwrap() error { return r.kind }
