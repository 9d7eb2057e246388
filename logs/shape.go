package logs

// A line's shape is its text with the digits masked. Lines of one shape share
// a template. Escapes are left as they are, so that no slot falls inside one.
const (
	decimalMask = '0'
	hexMask     = '1'
	// shortestHex is the shortest run of digits and a to f that is taken for a
	// hexadecimal number. In shorter ones, such as fp16's, letters are text.
	shortestHex = 4
)

const hexDigits = "0123456789abcdef"

// What the shaper needs to know of a byte.
const (
	isDigit = 1 << iota
	isHexLetter
	isEscape
)

var byteKinds = [256]uint8{
	'0': isDigit, '1': isDigit, '2': isDigit, '3': isDigit, '4': isDigit,
	'5': isDigit, '6': isDigit, '7': isDigit, '8': isDigit, '9': isDigit,
	'a': isHexLetter, 'b': isHexLetter, 'c': isHexLetter, 'd': isHexLetter, 'e': isHexLetter, 'f': isHexLetter,
	escape: isEscape,
}

// nibble returns the value of one of hexDigits.
func nibble(digit byte) byte { return (digit + digit>>6*9) & 15 }

// mask turns a copy of a line's text into its shape.
func mask(text []byte) {
	floor := 0 // where a hexadecimal run may start: not inside an escape
	for at := 0; at < len(text); {
		kind := byteKinds[text[at]]
		if kind&(isDigit|isEscape) == 0 {
			at++
			continue
		}
		if kind == isEscape {
			at += EscapeLength(text[at:])
			floor = at
			continue
		}
		start := at
		for start > floor && byteKinds[text[start-1]] == isHexLetter {
			start--
			kind |= isHexLetter
		}
		for ; at < len(text); at++ {
			next := byteKinds[text[at]]
			if next == isDigit {
				text[at] = decimalMask
			} else if next != isHexLetter {
				break
			}
			kind |= next
		}
		if kind&isHexLetter != 0 && at-start >= shortestHex {
			for i := start; i < at; i++ {
				text[i] = hexMask
			}
		}
	}
}

// appendMasked appends the offsets of a shape's masks.
func appendMasked(offsets []int32, shape []byte) []int32 {
	for at := 0; at < len(shape); at++ {
		switch shape[at] {
		case escape:
			at += EscapeLength(shape[at:]) - 1
		case decimalMask, hexMask:
			offsets = append(offsets, int32(at))
		}
	}
	return offsets
}

// appendOutline appends a shape with each run of masks cut to one, and each
// escape to the shortest. Most blocks of a job have the same few outlines.
func appendOutline(outline, shape []byte) []byte {
	var last byte
	for at := 0; at < len(shape); at++ {
		switch c := shape[at]; {
		case c == escape:
			at += EscapeLength(shape[at:]) - 1
			outline = append(outline, escape, 'c')
			last = escape
		case c != last || c != decimalMask && c != hexMask:
			outline = append(outline, c)
			last = c
		}
	}
	return outline
}
