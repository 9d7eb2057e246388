package runner

import (
	"bytes"
	"unicode/utf8"

	"github.com/trainyard/trainyard/logs"
)

// splitter cuts one stream into lines. It changes no byte, but text after a
// carriage return replaces the text before it, as a progress bar intends.
type splitter struct {
	open []byte
	// returned says that the next text starts the line afresh.
	returned bool
	// redrawn says that the open line has had a carriage return.
	redrawn bool
}

// write calls emit with each line that data ends. The text is only lent.
func (s *splitter) write(data []byte, emit func([]byte)) {
	for len(data) > 0 {
		text, rest, ended := bytes.Cut(data, []byte{'\n'})
		data = rest
		for len(text) > 0 {
			state, later, returned := bytes.Cut(text, []byte{'\r'})
			text = later
			s.add(state, emit)
			s.returned, s.redrawn = s.returned || returned, s.redrawn || returned
		}
		if ended {
			emit(s.open)
			*s = splitter{open: s.open[:0]}
		}
	}
}

func (s *splitter) add(text []byte, emit func([]byte)) {
	if len(text) > 0 && s.returned {
		s.open, s.returned = s.open[:0], false
	}
	s.open = append(s.open, text...)
	for len(s.open) > logs.MaxLineBytes {
		line := wholeRunes(s.open[:logs.MaxLineBytes])
		emit(line)
		s.open = append(s.open[:0], s.open[len(line):]...)
	}
}

// flush emits a last line that has no newline.
func (s *splitter) flush(emit func([]byte)) {
	if len(s.open) > 0 {
		emit(s.open)
	}
	*s = splitter{}
}

// wholeRunes returns text without a character that is cut off at its end.
func wholeRunes(text []byte) []byte {
	for i := len(text) - 1; i >= max(0, len(text)-utf8.UTFMax+1); i-- {
		if utf8.RuneStart(text[i]) {
			if !utf8.FullRune(text[i:]) {
				return text[:i]
			}
			break
		}
	}
	return text
}
