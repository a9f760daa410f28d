//go:build !linux

package session

func folderID(string) string { return "" }
