package jobspec

import (
	"encoding/json"
	"errors"
	"fmt"
	"math/big"
	"strconv"
	"strings"
	"time"

	"github.com/trainyard/trainyard/internal/lazy"
)

// Decimal is a number of GPUs or CPUs in thousandths, so that sums are exact.
type Decimal int64

// One is a whole GPU or CPU.
const One Decimal = 1000

// Size is a number of bytes.
type Size int64

// Sizes are binary, however they are spelled: 1GB is 1Gi.
const (
	KiB Size = 1 << (10 * (iota + 1))
	MiB
	GiB
	TiB
)

// Duration is a length of time, written like 90s, 2h30m or 7d.
type Duration time.Duration

const number = `(\d{1,15}(?:\.\d{0,20})?|\.\d{1,20})`

var (
	decimalPattern = lazy.Pattern(`^` + number + `$`)
	sizePattern    = lazy.Pattern(`(?i)^` + number + `\s*(?:([kmgt])i?b?|b)$`)
	daysPattern    = lazy.Pattern(`^(\d{1,4})d(.*)$`)
	splitPattern   = lazy.Pattern(`[\d.] +[\d.]`)
	sizeUnits      = map[string]Size{"": 1, "k": KiB, "m": MiB, "g": GiB, "t": TiB}
)

// ParseDecimal reads a number with at most three decimal places.
func ParseDecimal(text string) (Decimal, error) {
	text = strings.TrimSpace(text)
	if !decimalPattern().MatchString(text) {
		return 0, errors.New("must be a number of 0 or more, such as 2 or 0.5")
	}
	value, exact := scale(text, int64(One))
	if !exact {
		return 0, errors.New("must have at most three decimal places")
	}
	return Decimal(value.Int64()), nil
}

// ParseSize reads a size with its unit. A bare number other than 0 is refused,
// since some mean bytes by it and others gigabytes.
func ParseSize(text string) (Size, error) {
	text = strings.TrimSpace(text)
	if text == "0" {
		return 0, nil
	}
	match := sizePattern().FindStringSubmatch(text)
	if match == nil {
		return 0, errors.New("must be a size with a unit, such as 512Mi or 64GB")
	}
	value, _ := scale(match[1], int64(sizeUnits[strings.ToLower(match[2])]))
	if !value.IsInt64() {
		return 0, errors.New("is too large")
	}
	return Size(value.Int64()), nil
}

// scale multiplies decimal text by a unit without the error of a float.
func scale(text string, unit int64) (value *big.Int, exact bool) {
	product, _ := new(big.Rat).SetString(text)
	product.Mul(product, big.NewRat(unit, 1))
	return new(big.Int).Quo(product.Num(), product.Denom()), product.IsInt()
}

// ParseDuration reads Go's durations, and days in front of them.
func ParseDuration(text string) (Duration, error) {
	// "1 30m" must not become 130m.
	split := splitPattern().MatchString(text)
	text = strings.ReplaceAll(text, " ", "")
	var days time.Duration
	if match := daysPattern().FindStringSubmatch(text); match != nil {
		count, _ := strconv.Atoi(match[1])
		days, text = time.Duration(count)*24*time.Hour, "0s"+match[2]
	}
	rest, err := time.ParseDuration(text)
	if err != nil || split || rest < 0 || days+rest < 0 {
		return 0, errors.New("must be a length of time with a unit, such as 90s, 2h30m or 7d")
	}
	return Duration(days + rest), nil
}

func (d Decimal) String() string {
	return strconv.FormatFloat(float64(d)/float64(One), 'f', -1, 64)
}

// Ceil returns the number of whole devices that d touches.
func (d Decimal) Ceil() int { return int((d + One - 1) / One) }

// String writes the size in the largest unit that keeps it exact.
func (s Size) String() string {
	for i, unit := range []Size{TiB, GiB, MiB, KiB} {
		if s != 0 && s%unit == 0 {
			return fmt.Sprintf("%d%ci", s/unit, "TGMK"[i])
		}
	}
	return fmt.Sprintf("%dB", int64(s))
}

// Rounded writes the size for people, to one decimal place.
func (s Size) Rounded() string {
	for i, unit := range []Size{TiB, GiB, MiB, KiB} {
		if s >= unit {
			value := strconv.FormatFloat(float64(s)/float64(unit), 'f', 1, 64)
			return fmt.Sprintf("%s %ciB", strings.TrimSuffix(value, ".0"), "TGMK"[i])
		}
	}
	return fmt.Sprintf("%d B", int64(s))
}

func (d Duration) String() string {
	text := time.Duration(d).String()
	if strings.HasSuffix(text, "m0s") {
		text = strings.TrimSuffix(text, "0s")
	}
	if strings.HasSuffix(text, "h0m") {
		text = strings.TrimSuffix(text, "0m")
	}
	return text
}

// MarshalJSON writes a plain number.
func (d Decimal) MarshalJSON() ([]byte, error) { return []byte(d.String()), nil }

// MarshalJSON writes a string with a unit.
func (s Size) MarshalJSON() ([]byte, error) { return json.Marshal(s.String()) }

// MarshalJSON writes a string with a unit.
func (d Duration) MarshalJSON() ([]byte, error) { return json.Marshal(d.String()) }

// UnmarshalJSON takes a number or a string.
func (d *Decimal) UnmarshalJSON(data []byte) error { return unmarshalUnit(data, d, ParseDecimal) }

// UnmarshalJSON takes a string with a unit.
func (s *Size) UnmarshalJSON(data []byte) error { return unmarshalUnit(data, s, ParseSize) }

// UnmarshalJSON takes a string with a unit.
func (d *Duration) UnmarshalJSON(data []byte) error { return unmarshalUnit(data, d, ParseDuration) }

func unmarshalUnit[T any](data []byte, into *T, parse func(string) (T, error)) error {
	if string(data) == "null" {
		return nil
	}
	value, err := parse(strings.Trim(string(data), `"`))
	if err != nil {
		return fmt.Errorf("%s %w", data, err)
	}
	*into = value
	return nil
}
