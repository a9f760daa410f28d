package tool

// Unwatched is a [Client] that drops all that it is shown, so that a tool can
// spare itself, and what it calls, the work of reporting progress.
type Unwatched interface {
	Client
	Unwatched()
}
