package simulate

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"
	xunicode "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"golang.org/x/text/width"

	"github.com/trainyard/trainyard/internal/lazy"
	"github.com/trainyard/trainyard/jobspec"
)

const (
	// maxFileBytes holds some five million jobs.
	maxFileBytes = 256 << 20
	// maxTitleRows is how far down the header is looked for.
	maxTitleRows = 20
	maxProblems  = 20
)

var sumNames = []string{"total", "totals", "grand_total", "sum"}

// columns are those that a kind of file must have, and may have.
type columns struct {
	required, optional []string
}

// row is one record, read by the names of its columns.
type row struct {
	line     int
	cells    []string
	index    map[string]int
	problems *jobspec.Problems
	// decimalComma says that the file seems to come from where the comma is decimal
	// and the point groups thousands.
	decimalComma bool
}

// readTable reads CSV as spreadsheets save it: in UTF-8, UTF-16 or Windows-1252,
// split by commas, semicolons, tabs or bars, with titles and empty rows.
func readTable(source io.Reader, want columns, read func(*row)) error {
	text, err := readText(source)
	if err != nil {
		return err
	}
	reader, r, err := findHeader(text, want)
	if err != nil {
		return err
	}
	header := slices.Clone(r.cells)
	var last row
	for len(*r.problems) < maxProblems {
		if r.cells, err = reader.Read(); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return err
		}
		r.line, _ = reader.FieldPos(0)
		switch {
		case isBlank(r.cells) || slices.Equal(r.cells, header) || slices.Equal(r.cells, []string{"```"}):
		case len(r.cells) > len(header) && !isBlank(r.cells[len(header):]):
			r.refuse("", "has %d cells and the header has %d; put quotes around a cell that holds %q", len(r.cells), len(header), reader.Comma)
		default:
			read(r)
			last = *r
		}
	}
	// A spreadsheet's row of sums would pass for one more, very large, node or job.
	if name := last.text(want.required[0]); slices.Contains(sumNames, columnName(name)) {
		last.refuse("", "looks like a row of sums; delete it, or give it another name than %q", name)
	}
	return r.problems.Err()
}

func isBlank(cells []string) bool {
	return !slices.ContainsFunc(cells, func(cell string) bool { return strings.TrimSpace(cell) != "" })
}

func readText(source io.Reader) (string, error) {
	data, err := io.ReadAll(io.LimitReader(source, maxFileBytes+1))
	switch {
	case err != nil:
		return "", err
	case len(data) > maxFileBytes:
		return "", fmt.Errorf("the file is larger than the limit of %s", jobspec.Size(maxFileBytes).Rounded())
	case bytes.HasPrefix(data, []byte("PK\x03\x04")):
		return "", errors.New("this is a workbook or an archive; save the sheet as CSV")
	}
	unmarked := xunicode.UTF8.NewDecoder()
	if !utf8.Valid(data) {
		unmarked = charmap.Windows1252.NewDecoder()
	}
	if data, _, err = transform.Bytes(xunicode.BOMOverride(unmarked), data); err != nil {
		return "", err
	}
	if bytes.IndexByte(data, 0) >= 0 {
		return "", errors.New("the file is not text; save it as CSV in UTF-8")
	}
	return strings.NewReplacer("\r\n", "\n", "\r", "\n", "\x1a", "").Replace(string(data)), nil
}

// findHeader tries each separator, and takes the first row that has the required columns.
func findHeader(text string, want columns) (*csv.Reader, *row, error) {
	missing := want.required
	for _, separator := range ",;\t|" {
		reader := csv.NewReader(strings.NewReader(text))
		reader.Comma, reader.FieldsPerRecord, reader.TrimLeadingSpace = separator, -1, separator != '\t'
		for range maxTitleRows {
			cells, err := reader.Read()
			if errors.Is(err, io.EOF) {
				break
			}
			names := make([]string, len(cells))
			for i, cell := range cells {
				names[i] = columnName(cell)
			}
			lacking := slices.DeleteFunc(slices.Clone(want.required), func(name string) bool { return slices.Contains(names, name) })
			if len(lacking) == 0 {
				r := &row{cells: cells, index: map[string]int{}, problems: &jobspec.Problems{}, decimalComma: separator == ';' || separator == '\t' && commaNumbers().MatchString(text)}
				r.line, _ = reader.FieldPos(0)
				r.mapColumns(names, slices.Concat(want.required, want.optional))
				return reader, r, nil
			}
			if len(lacking) < len(missing) {
				missing = lacking
			}
		}
	}
	return nil, nil, fmt.Errorf("no header row names the columns %s; the file needs %s", strings.Join(missing, ", "), strings.Join(want.required, ","))
}

// columnName reads "Memory MiB" as memory_mib.
func columnName(cell string) string {
	words := strings.FieldsFunc(strings.ToLower(cell), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
	return strings.Join(words, "_")
}

// mapColumns passes over columns of the user's own, but not over a misspelt one of ours.
func (r *row) mapColumns(names, known []string) {
	for i, name := range names {
		_, twice := r.index[name]
		switch nearest := jobspec.Nearest(name, known); {
		case twice:
			r.refuse(name, "is in the header twice")
		case slices.Contains(known, name):
			r.index[name] = i
		case nearest != "" && !slices.Contains(names, nearest):
			r.refuse(name, "is not a known column; did you mean %s?", nearest)
		}
	}
}

func (r *row) refuse(column, format string, args ...any) {
	*r.problems = append(*r.problems, jobspec.Problem{Line: r.line, Field: column, Message: fmt.Sprintf(format, args...)})
}

func (r *row) text(column string) string {
	if i, ok := r.index[column]; ok && i < len(r.cells) {
		return strings.TrimSpace(r.cells[i])
	}
	return ""
}

var (
	commaNumbers = lazy.Pattern(`\t\d+,\d`)
	plainNumber  = lazy.Pattern(`^\+?(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,2})?$`)
	// A comma before exactly three digits could as well be a thousands separator.
	commaNumber = lazy.Pattern(`^(0,\d+|\d+,(\d{1,2}|\d{4,})|\d{4,},\d+)$`)
	// So could a point, where commas are decimal.
	groupedByPoint = lazy.Pattern(`^[1-9]\d{0,2}\.\d{3}$`)
	// Spaces, and a mark that comes twice, can only be grouping thousands.
	clearlyGrouped = lazy.Pattern(`^[1-9]\d{0,2}((,\d{3}){2,}|(\.\d{3}){2,}|([\pZ']\d{3})+)$`)
)

// digits returns a cell as a number that strconv reads, or "" after a refusal.
func (r *row) digits(column string) string {
	cell := width.Fold.String(r.text(column))
	switch {
	case clearlyGrouped().MatchString(cell):
		return strings.Join(strings.FieldsFunc(cell, func(c rune) bool { return !unicode.IsDigit(c) }), "")
	case commaNumber().MatchString(cell):
		return strings.Replace(cell, ",", ".", 1)
	case cell == "":
		r.refuse(column, "is empty, and needs a number")
	case !plainNumber().MatchString(cell) || r.decimalComma && groupedByPoint().MatchString(cell):
		r.refuse(column, "is %.40q, and must be a number of 0 or more without units or thousands separators", cell)
	default:
		return cell
	}
	return ""
}
