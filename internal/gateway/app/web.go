package app

import "context"

// mountWeb puts the web page on the HTTP port.
func (a *App) mountWeb(context.Context) error { return nil }
