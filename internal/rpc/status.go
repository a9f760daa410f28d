package rpc

import (
	"strings"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// Domain is the domain of every ErrorInfo that Toolyard sends.
const Domain = "toolyard"

// maxMessageBytes keeps a status well inside what proxies allow in a header.
const maxMessageBytes = 2000

// Error makes a status that carries ErrorInfo. The reason is a stable
// UPPER_SNAKE_CASE word for programs; metadata is pairs of key and value.
func Error(code codes.Code, reason, message string, metadata ...string) error {
	clean := func(text string) string {
		return strings.ToValidUTF8(text[:min(len(text), maxMessageBytes)], "\uFFFD")
	}
	info := &errdetails.ErrorInfo{Domain: Domain, Reason: reason, Metadata: map[string]string{}}
	for i := 0; i+1 < len(metadata); i += 2 {
		info.Metadata[metadata[i]] = clean(metadata[i+1])
	}
	plain := status.New(code, clean(message))
	if detailed, err := plain.WithDetails(info); err == nil {
		return detailed.Err()
	}
	return plain.Err()
}

// Reason returns the reason of an error made by [Error], or "".
func Reason(err error) string {
	for _, detail := range status.Convert(err).Details() {
		if info, ok := detail.(*errdetails.ErrorInfo); ok && info.GetDomain() == Domain {
			return info.GetReason()
		}
	}
	return ""
}
