package frozen

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
)

// Changes lists each value of the recorded JSON that today's lacks or gives
// differently. An object may gain fields; an array keeps its length and order.
func Changes(recorded, today []byte) []string {
	was, err := decode(recorded)
	if err != nil {
		return []string{"the recording is not JSON: " + err.Error()}
	}
	now, err := decode(today)
	if err != nil {
		return []string{"today's is not JSON: " + err.Error()}
	}
	return compare("$", was, now)
}

func decode(text []byte) (value any, err error) {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber() // A float64 would round a hash.
	err = decoder.Decode(&value)
	return value, err
}

func compare(path string, was, now any) (changes []string) {
	switch was := was.(type) {
	case map[string]any:
		if now, ok := now.(map[string]any); ok {
			return compareObjects(path, was, now)
		}
	case []any:
		if now, ok := now.([]any); ok && len(now) == len(was) {
			for i := range was {
				changes = append(changes, compare(fmt.Sprintf("%s[%d]", path, i), was[i], now[i])...)
			}
			return changes
		}
	default:
		if was == now {
			return nil
		}
	}
	return []string{fmt.Sprintf("%s was %s and is now %s", path, show(was), show(now))}
}

func compareObjects(path string, was, now map[string]any) (changes []string) {
	for _, key := range slices.Sorted(maps.Keys(was)) {
		if value, kept := now[key]; kept {
			changes = append(changes, compare(path+"."+key, was[key], value)...)
		} else {
			changes = append(changes, fmt.Sprintf("%s.%s was %s and is gone", path, key, show(was[key])))
		}
	}
	return changes
}

func show(value any) []byte {
	text, _ := json.Marshal(value) // It came from JSON.
	return text
}
