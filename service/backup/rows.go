package backup

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"time"
)

// A page is its rows' values one after another. Each is a tag and a varint,
// which for text and bytes is the length of what follows.
const (
	tagNull  = 'n'
	tagBool  = 'b'
	tagInt   = 'i'
	tagFloat = 'f'
	tagTime  = 't' // in Unix microseconds
	tagText  = 's'
	tagBytes = 'x'
)

func appendPage(page []byte, rows [][]any) ([]byte, error) {
	put := func(tag byte, number int64) { page = binary.AppendVarint(append(page, tag), number) }
	for _, row := range rows {
		for _, value := range row {
			switch value := value.(type) {
			case nil:
				put(tagNull, 0)
			case bool:
				put(tagBool, map[bool]int64{true: 1}[value])
			case int64:
				put(tagInt, value)
			case float64:
				put(tagFloat, int64(math.Float64bits(value)))
			case time.Time:
				put(tagTime, value.UnixMicro())
			case string:
				put(tagText, int64(len(value)))
				page = append(page, value...)
			case []byte:
				put(tagBytes, int64(len(value)))
				page = append(page, value...)
			default:
				return nil, fmt.Errorf("a backup cannot hold a %T", value)
			}
		}
	}
	return page, nil
}

var errBadPage = errors.New("a page of rows cannot be read")

// parsePage returns rows whose bytes lie in page.
func parsePage(page []byte, columns int) (rows [][]any, err error) {
	for len(page) > 0 && columns > 0 {
		row := make([]any, columns)
		for i := range row {
			if row[i], page, err = parseValue(page); err != nil {
				return nil, err
			}
		}
		rows = append(rows, row)
	}
	return rows, nil
}

func parseValue(page []byte) (value any, rest []byte, err error) {
	if len(page) == 0 {
		return nil, nil, errBadPage
	}
	number, size := binary.Varint(page[1:])
	if size <= 0 {
		return nil, nil, errBadPage
	}
	tag, rest := page[0], page[1+size:]
	switch whole := number >= 0 && number <= int64(len(rest)); {
	case tag == tagNull:
		return nil, rest, nil
	case tag == tagBool:
		return number != 0, rest, nil
	case tag == tagInt:
		return number, rest, nil
	case tag == tagFloat:
		return math.Float64frombits(uint64(number)), rest, nil
	case tag == tagTime:
		return time.UnixMicro(number).UTC(), rest, nil
	case tag == tagText && whole:
		return string(rest[:number]), rest[number:], nil
	case tag == tagBytes && whole:
		return rest[:number], rest[number:], nil
	}
	return nil, nil, errBadPage
}
