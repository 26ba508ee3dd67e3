package kube

import (
	"cmp"
	"encoding/hex"
	"slices"
	"strings"
)

// placeholders are what firmware reports when nobody gave it a UUID.
var placeholders = []string{
	"00000000000000000000000000000000",
	"ffffffffffffffffffffffffffffffff",
	"00020003000400050006000700080009", // 03000200-0400-0500-… in the other order
}

// NormalUUID returns a key that is equal for every spelling of a system UUID,
// or "" if the UUID identifies nothing.
//
// Firmware disagrees about the byte order of the first three groups, so both
// orders give the same key. RFC 4122's version bits are not required: a GB200
// tray's UUID lacks them.
func NormalUUID(uuid string) string {
	if key := uuidKey(uuid); !slices.Contains(placeholders, key) {
		return key
	}
	return ""
}

// Placeholder reports whether uuid is one that any number of machines report.
func Placeholder(uuid string) bool { return slices.Contains(placeholders, uuidKey(uuid)) }

func uuidKey(uuid string) string {
	b, err := hex.DecodeString(strings.ReplaceAll(strings.Trim(strings.TrimSpace(uuid), "{}"), "-", ""))
	if err != nil || len(b) != 16 {
		return ""
	}
	written := hex.EncodeToString(b)
	slices.Reverse(b[0:4])
	slices.Reverse(b[4:6])
	slices.Reverse(b[6:8])
	return min(written, hex.EncodeToString(b))
}

// SameUUID reports whether two spellings are of one UUID.
func SameUUID(a, b string) bool {
	return cmp.Or(NormalUUID(a), strings.ToLower(a)) == cmp.Or(NormalUUID(b), strings.ToLower(b))
}
