// Package scan finds training values, such as a loss, in a line of output.
// It would rather miss a value than chart a port, an id or a setting.
package scan

import (
	"bytes"
	"math"
	"strconv"
	"strings"

	"github.com/trainyard/trainyard/logs"
)

const (
	// MaxLineBytes is above the step line of a detector with dozens of losses.
	MaxLineBytes = 4 << 10
	// maxCompany is how many numbers a line may have before it looks like a dump of settings.
	maxCompany = 16
	// hugeValue counts as infinite, so that no sum or difference of values overflows.
	hugeValue = 1e300
	// maxOther keeps timestamps out from under names that are not known.
	maxOther = 1e9
	maxStep  = 1e15
)

// Value is a number with its name, in lower case with underscores for spaces.
type Value struct {
	Name   string
	Number float64
	// Known says that the name is a usual one in training.
	Known bool
}

// Found is what a line reports.
type Found struct {
	Values []Value
	// Step is -1 if the line has none. Bar says that it is a progress bar's count.
	Step  int64
	Bar   bool
	Epoch float64
}

// pair is a number and the name before it.
type pair struct {
	name string
	number
	// marked says that = or : stands between the two, and not just a space.
	marked bool
}

// Line returns what a line reports, which is mostly nothing.
func Line(text []byte) Found {
	found := Found{Step: -1}
	if len(text) > MaxLineBytes || bytes.Contains(text, []byte("NCCL ")) {
		return found
	}
	line := string(logs.Plain(text))
	var pairs []pair
	placed, stepRank := false, 0
	for at := 0; at < len(line); at++ {
		n, ok := numberAt(line, at)
		if !ok {
			continue
		}
		name, marked := nameBefore(line[:at])
		rank, isStep := stepNames(name), n.whole && n.value >= 0 && n.value < maxStep
		switch {
		case isStep && stepRank == 0 && isBarCount(line[:at], line[n.end:]):
			found.Step, found.Bar, placed = int64(n.value), true, true
		case isStep && rank > stepRank:
			found.Step, found.Bar, placed, stepRank = int64(n.value), false, true, rank
		case (name == "epoch" || name == "train/epoch") && n.value >= 0 && n.value < maxStep:
			found.Epoch, placed = n.value, true
		case name != "" && rank == 0 && !n.counter:
			pairs = append(pairs, pair{name, n, marked})
		}
		at = n.end
	}
	if placed || !isSourceCode(line) {
		found.Values = choose(pairs, placed)
	}
	// Megatron gives these the names that it uses in training.
	if strings.Contains(line, "validation loss at") {
		for i := range found.Values {
			found.Values[i].Name = "validation_" + found.Values[i].Name
		}
	}
	return found
}

// choose keeps the pairs that are measurements. Placed says that the line has a step or an epoch.
func choose(pairs []pair, placed bool) (values []Value) {
	kinds, hasResult := make([]kind, len(pairs)), false
	for i, p := range pairs {
		if p.marked || placed || !p.whole {
			kinds[i] = kindOf(p.name)
		}
		hasResult = hasResult || kinds[i] == result
	}
	crowded := len(pairs) > maxCompany
	for i, p := range pairs {
		keep := false
		switch kinds[i] {
		case result:
			keep = placed || !crowded
		case gauge:
			keep = placed || hasResult && !crowded || len(pairs) == 1 && !p.whole
		case other:
			keep = (placed || hasResult) && !crowded && p.marked && !p.whole && math.Abs(p.value) < maxOther
		case noise:
		}
		for _, earlier := range values {
			keep = keep && earlier.Name != p.name
		}
		if keep {
			values = append(values, Value{p.name, p.value, kinds[i] != other})
		}
	}
	return values
}

// isSourceCode spots an assignment that a traceback quotes.
func isSourceCode(line string) bool {
	return strings.Contains(line, "    ") && strings.Contains(line, " = ") && (line[0] == ' ' || strings.HasPrefix(line, "[rank"))
}

// isBarCount spots the 45 in tqdm's "| 45/100 [" and "45it [".
func isBarCount(before, after string) bool {
	if total, ok := strings.CutPrefix(after, "/"); ok {
		return strings.HasSuffix(before, "| ") && strings.HasPrefix(strings.TrimLeft(total, digits), " [")
	}
	return strings.HasPrefix(after, "it [")
}

const digits = "0123456789"

type number struct {
	value float64
	end   int
	// whole has no point or exponent, and counter goes on as in 45/100.
	whole, counter bool
}

func isDigit(c byte) bool { return c >= '0' && c <= '9' }

func isLetter(c byte) bool { return c|0x20 >= 'a' && c|0x20 <= 'z' }

// numberAt reads a number that stands by itself, and so is no part of an address, a time or an id.
func numberAt(line string, at int) (n number, ok bool) {
	if c := line[at]; !isDigit(c) && c != '-' && c != '.' && c|0x20 != 'n' && c|0x20 != 'i' ||
		at > 0 && strings.IndexByte(" \t=:(['\"", line[at-1]) < 0 {
		return n, false
	}
	end := at + 1
	for end < len(line) && (isDigit(line[end]) || isLetter(line[end]) || strings.IndexByte(".+-_", line[end]) >= 0 || isThousands(line[at:end], line[end:])) {
		end++
	}
	text := strings.ReplaceAll(strings.TrimSuffix(line[at:end], "."), ",", "")
	if count, isBar := strings.CutSuffix(text, "it"); isBar && strings.HasPrefix(line[end:], " [") {
		text, end = count, end-len("it")
	}
	isTime := end+1 < len(line) && line[end] == ':' && isDigit(line[end+1])
	if isTime || !looksNumeric(text) {
		return n, false
	}
	value, err := strconv.ParseFloat(strings.Replace(text, "-nan", "nan", 1), 64)
	if math.Abs(value) > hugeValue {
		value, err = math.Inf(int(math.Copysign(1, value))), nil
	}
	return number{value, end, strings.Trim(text, "-"+digits) == "", strings.HasPrefix(line[end:], "/")}, err == nil
}

func looksNumeric(text string) bool {
	text = strings.TrimPrefix(text, "-")
	return strings.Trim(text, digits+".eE+-") == "" || strings.EqualFold(text, "nan") || strings.EqualFold(text, "inf") || text == "Infinity"
}

// isThousands reports whether a comma is that of 12,345.
func isThousands(before, rest string) bool {
	return rest[0] == ',' && len(rest)-len(strings.TrimLeft(rest[1:], digits)) == 4 && strings.Trim(before, digits+",") == ""
}
