package terminal

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"

	pb "github.com/toolyard/toolyard/gen/toolyard/v1"
	"github.com/toolyard/toolyard/internal/content/picture"
	"github.com/toolyard/toolyard/internal/gateway/conversation"
)

// AddImage adds a file of this machine to a message's images.
func AddImage(images []*pb.Image, path string) ([]*pb.Image, error) {
	if len(images) >= conversation.MaxImages {
		return images, fmt.Errorf("a message may have %d images", conversation.MaxImages)
	}
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return images, fmt.Errorf("%s is not a file", path)
	}
	file, err := os.Open(path)
	if err != nil {
		return images, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, picture.MaxInputBytes+1))
	if err != nil {
		return images, err
	}
	data, mime, err := picture.Fit(data)
	if err != nil {
		return images, fmt.Errorf("%s: %w", path, err)
	}
	size := len(data)
	for _, image := range images {
		size += len(image.Data)
	}
	if size > conversation.MaxImageBytes {
		return images, fmt.Errorf("with %s the images have more than %d bytes; send it in another message", path, conversation.MaxImageBytes)
	}
	return append(images, &pb.Image{Data: data, MimeType: mime}), nil
}

var (
	imageCommand = regexp.MustCompile(`(?:^|\n)/image(?: +(.*))?$`)
	escaped      = regexp.MustCompile(`\\(.)`)
)

// cutImageCommand finds "/image PATH" on the last line of the input, so that it can follow a half-written message.
func cutImageCommand(input string) (before, path string, found bool) {
	match := imageCommand.FindStringSubmatch(input)
	if match == nil {
		return "", "", false
	}
	return strings.TrimSuffix(input, match[0]), typedPath(strings.TrimSpace(match[1])), true
}

// typedPath reads a path as it is typed, or as a terminal writes that of a file which is dropped on it.
func typedPath(text string) string {
	if last := len(text) - 1; last > 0 && text[0] == text[last] && (text[0] == '\'' || text[0] == '"') {
		text = strings.ReplaceAll(text[1:last], `'\''`, "'")
	} else if runtime.GOOS != "windows" {
		text = escaped.ReplaceAllString(text, "$1")
	}
	if home, err := os.UserHomeDir(); err == nil && strings.HasPrefix(text, "~/") {
		return filepath.Join(home, text[2:])
	}
	return text
}

// attach adds an image to the next message, or without a path removes them all. A command that fails stays in the input, to be mended.
func (m *model) attach(message, path string) {
	var err error
	if path == "" {
		m.images = nil
	} else if m.images, err = AddImage(m.images, path); err != nil {
		m.problem = err.Error()
		return
	}
	m.input.SetValue(message)
}
