package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
)

// MaxTextBytes is the size of the largest file that [ReadText] reads.
const MaxTextBytes = 16 << 20

// ReadText reads a file that a person wrote. See [CleanText].
func ReadText(path string) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = f.Close() }()
	raw, err := io.ReadAll(io.LimitReader(f, MaxTextBytes+1))
	if err != nil {
		return nil, err
	}
	if len(raw) > MaxTextBytes {
		return nil, fmt.Errorf("%s: the file is larger than the limit of %d MiB", path, MaxTextBytes>>20)
	}
	text, err := CleanText(raw)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return text, nil
}

// CleanText returns raw as UTF-8 with LF line ends and no byte order mark.
// It reads UTF-8, UTF-16 and UTF-32, and takes a byte that is none of them for Windows-1252.
func CleanText(raw []byte) ([]byte, error) {
	if enc := encodingOf(raw); enc != nil {
		var err error
		if raw, err = enc.NewDecoder().Bytes(raw); err != nil {
			return nil, fmt.Errorf("decode the text: %w", err)
		}
	} else if !utf8.Valid(raw) {
		raw = mendUTF8(raw)
	}
	raw = bytes.TrimLeft(raw, "\ufeff")
	if bytes.IndexByte(raw, 0) >= 0 {
		return nil, errors.New("this is not a text file: it holds NUL bytes")
	}
	if bytes.IndexByte(raw, '\r') >= 0 {
		raw = bytes.ReplaceAll(raw, []byte("\r\n"), []byte("\n"))
		raw = bytes.ReplaceAll(raw, []byte("\r"), []byte("\n"))
	}
	return raw, nil
}

// mendUTF8 keeps every valid character, so that a stray byte harms only itself.
func mendUTF8(raw []byte) []byte {
	// Only in UTF-8 can a character at either end have been cut, as by head -c.
	isUTF8 := bytes.ContainsFunc(raw, func(r rune) bool { return r >= utf8.RuneSelf && r != utf8.RuneError })
	text := make([]byte, 0, len(raw))
	if isUTF8 && !utf8.RuneStart(raw[0]) {
		text = utf8.AppendRune(text, utf8.RuneError)
		for cut := 1; cut < utf8.UTFMax && !utf8.RuneStart(raw[0]); cut++ {
			raw = raw[1:]
		}
	}
	for len(raw) > 0 {
		r, size := utf8.DecodeRune(raw)
		if isUTF8 && !utf8.FullRune(raw) {
			size = len(raw)
		} else if size == 1 {
			r = charmap.Windows1252.DecodeByte(raw[0])
		}
		text, raw = utf8.AppendRune(text, r), raw[size:]
	}
	return text
}

// encodingOf returns nil for UTF-8.
func encodingOf(raw []byte) encoding.Encoding {
	starts := func(prefix string) bool { return bytes.HasPrefix(raw, []byte(prefix)) }
	// Without a mark, UTF-16 shows by the zero half of its leading ASCII characters.
	zeroHalf := func(at int) bool {
		return len(raw) >= 4 && raw[at] == 0 && raw[at+2] == 0 && raw[1-at] != 0
	}
	switch {
	case starts("\xff\xfe\x00\x00"):
		return utf32.UTF32(utf32.LittleEndian, utf32.IgnoreBOM)
	case starts("\x00\x00\xfe\xff"):
		return utf32.UTF32(utf32.BigEndian, utf32.IgnoreBOM)
	case starts("\xff\xfe"), zeroHalf(1):
		return unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)
	case starts("\xfe\xff"), zeroHalf(0):
		return unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)
	}
	return nil
}
