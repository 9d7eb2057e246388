package terminal

import (
	"slices"
	"strconv"
	"strings"
)

// colour is one of the eight names below, which each theme gives a readable
// shade, or empty for the default.
type colour string

var palette = [8]colour{"black", "red", "green", "yellow", "blue", "magenta", "cyan", "white"}

type style struct {
	text, background                       colour
	bold, dim, italic, underline, reversed bool
}

// apply reads the parameters of a Select Graphic Rendition escape.
func (s *style) apply(parameters string) {
	var codes []int
	for parameter := range strings.SplitSeq(strings.NewReplacer("::", ";", ":", ";").Replace(parameters), ";") {
		code, _ := strconv.Atoi(parameter) // one that is left out means 0
		codes = append(codes, code)
	}
	for len(codes) > 0 {
		code := codes[0]
		codes = codes[1:]
		switch code {
		case 38:
			s.text, codes = extendedColour(codes)
		case 48:
			s.background, codes = extendedColour(codes)
		default:
			s.set(code)
		}
	}
}

func (s *style) set(code int) {
	switch {
	case code == 0:
		*s = style{}
	case code == 1:
		s.bold = true
	case code == 2:
		s.dim = true
	case code == 22:
		s.bold, s.dim = false, false
	case code == 3 || code == 23:
		s.italic = code == 3
	case code == 4 || code == 24:
		s.underline = code == 4
	case code == 7 || code == 27:
		s.reversed = code == 7
	case code == 39:
		s.text = ""
	case code == 49:
		s.background = ""
	case 30 <= code && code <= 37, 90 <= code && code <= 97:
		s.text = palette[code%10]
	case 40 <= code && code <= 47, 100 <= code && code <= 107:
		s.background = palette[code%10]
	}
}

// extendedColour reads one of 256 colours or an RGB triple, as the nearest hue.
func extendedColour(codes []int) (nearest colour, rest []int) {
	const indexed, direct = 5, 2
	switch {
	case len(codes) >= 4 && codes[0] == direct:
		return nearestHue(codes[1], codes[2], codes[3]), codes[4:]
	case len(codes) < 2 || codes[0] != indexed || codes[1] < 0:
		return "", nil
	case codes[1] < 16:
		return palette[codes[1]%8], codes[2:]
	case codes[1] < 232:
		cube := codes[1] - 16
		return nearestHue(cube/36*51, cube/6%6*51, cube%6*51), codes[2:]
	default:
		grey := (codes[1] - 232) * 11
		return nearestHue(grey, grey, grey), codes[2:]
	}
}

func nearestHue(channels ...int) colour {
	const greyWithin = 32
	low, high := slices.Min(channels), slices.Max(channels)
	middle := (low + high) / 2
	if high-low < greyWithin {
		middle = 127
	}
	index := 0
	for bit, channel := range channels {
		if channel > middle {
			index |= 1 << bit
		}
	}
	return palette[index]
}

func (s style) class() string {
	var classes []string
	add := func(class string, on bool) {
		if on {
			classes = append(classes, class)
		}
	}
	add("fg-"+string(s.text), s.text != "")
	add("bg-"+string(s.background), s.background != "")
	add("bold", s.bold)
	add("dim", s.dim)
	add("italic", s.italic)
	add("underline", s.underline)
	add("reversed", s.reversed)
	return strings.Join(classes, " ")
}
