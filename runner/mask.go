package runner

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"io"
	"net/url"
	"slices"
	"strings"
)

const (
	maskText = "***"
	// minMaskedLine spares the braces and blank lines of a multi-line secret,
	// which all other output has too. Inside the whole value they are masked.
	minMaskedLine = 6
)

// masks are the texts that must not leave the runner. With none, all passes.
type masks [][]byte

// newMasks covers each value, each of its lines, and the forms in which shells,
// JSON, URLs and base64 write it.
func newMasks(values ...string) masks {
	var texts []string
	for _, value := range values {
		whole := strings.TrimSpace(value)
		if whole == "" {
			continue
		}
		parts := []string{whole}
		for _, line := range strings.FieldsFunc(whole, func(r rune) bool { return r == '\n' || r == '\r' }) {
			if line = strings.TrimSpace(line); len(line) >= minMaskedLine {
				parts = append(parts, line)
			}
		}
		for _, part := range parts {
			texts = append(texts, part, strings.ReplaceAll(part, "'", `'\''`), shellEscaper.Replace(part), inJSON(part))
		}
		texts = append(texts, url.QueryEscape(whole), url.PathEscape(whole))
		if len(whole) >= minMaskedLine {
			texts = append(texts, base64.StdEncoding.EncodeToString([]byte(value)), base64.StdEncoding.EncodeToString([]byte(value+"\n")))
		}
	}
	slices.Sort(texts)
	var m masks
	for _, text := range slices.Compact(texts) {
		m = append(m, []byte(text))
	}
	return m
}

// shellEscaper writes text as bash's $'…' and Python's repr do.
var shellEscaper = strings.NewReplacer(`\`, `\\`, "'", `\'`, "\n", `\n`, "\r", `\r`, "\t", `\t`)

func inJSON(text string) string {
	var quoted strings.Builder
	encoder := json.NewEncoder(&quoted)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(text) // a string cannot fail
	return quoted.String()[1 : quoted.Len()-len("\"\n")]
}

func (m masks) text(text string) string {
	r := maskedReader{masks: m, held: []byte(text)}
	r.release(len(text))
	return r.out.String()
}

// reader masks a stream. It holds back only an end that may be the start of a secret.
func (m masks) reader(source io.Reader) io.Reader {
	if len(m) == 0 {
		return source
	}
	return &maskedReader{masks: m, source: source}
}

// undecided returns where the longest end of data begins that more bytes could make a secret.
func (m masks) undecided(data []byte) int {
	first := len(data)
	for _, secret := range m {
		for at := max(0, len(data)-len(secret)+1); at < first; at++ {
			if data[at] == secret[0] && bytes.HasPrefix(secret, data[at:]) {
				first = at
			}
		}
	}
	return first
}

type maskedReader struct {
	masks  masks
	source io.Reader
	err    error
	// held is undecided, but for its first bytes, as many as covered, which end a secret that is masked already.
	held    []byte
	covered int
	out     bytes.Buffer
}

func (r *maskedReader) Read(p []byte) (int, error) {
	for r.out.Len() == 0 {
		if r.err != nil || len(p) == 0 {
			return 0, r.err
		}
		var n int
		n, r.err = r.source.Read(p)
		if r.held = append(r.held, p[:n]...); r.err != nil {
			r.release(len(r.held))
		} else {
			r.release(r.masks.undecided(r.held))
		}
	}
	return r.out.Read(p)
}

// release passes on the held bytes before end. Secrets that overlap become one mask.
func (r *maskedReader) release(end int) {
	var spans [][2]int
	for _, secret := range r.masks {
		for at := 0; at < end; at++ {
			ahead := bytes.Index(r.held[at:], secret)
			if at += ahead; ahead < 0 || at >= end {
				break
			}
			spans = append(spans, [2]int{at, at + len(secret)})
		}
	}
	slices.SortFunc(spans, func(a, b [2]int) int { return a[0] - b[0] })
	done := r.covered
	for _, span := range spans {
		if span[0] >= done {
			r.out.Write(r.held[done:span[0]])
			r.out.WriteString(maskText)
		}
		done = max(done, span[1])
	}
	r.out.Write(r.held[min(done, end):end])
	r.held, r.covered = append(r.held[:0], r.held[end:]...), max(0, done-end)
}
