package releases

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
)

// Missing lists what a decoded JSON value of a release has, and today's lacks. Objects may
// gain keys and lists items. Under the keys in loose, only the type must be the same.
func Missing(then, today any, loose ...string) []string { return missing("", then, today, loose) }

func missing(path string, then, today any, loose []string) (faults []string) {
	if reflect.TypeOf(then) != reflect.TypeOf(today) {
		return []string{changed(path, then, today)}
	}
	switch then := then.(type) {
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(then)) {
			now, found := today.(map[string]any)[key]
			switch {
			case !found:
				faults = append(faults, path+"."+key+" is gone")
			case !slices.Contains(loose, key) || reflect.TypeOf(then[key]) != reflect.TypeOf(now):
				faults = append(faults, missing(path+"."+key, then[key], now, loose)...)
			}
		}
	case []any:
		rest := today.([]any)
		for i, item := range then {
			place := fmt.Sprintf("%s[%d]", path, i)
			at := slices.IndexFunc(rest, func(now any) bool { return missing(place, item, now, loose) == nil })
			if len(rest) == 0 {
				return append(faults, place+" is gone")
			} else if at < 0 {
				at, faults = 0, append(faults, missing(place, item, rest[0], loose)...)
			}
			rest = rest[at+1:]
		}
	default:
		if then != today {
			return []string{changed(path, then, today)}
		}
	}
	return faults
}

func changed(path string, then, today any) string {
	return fmt.Sprintf("%s was %.200s, and is %.200s", path, fmt.Sprint(then), fmt.Sprint(today))
}
