package redact_test

import (
	"encoding/base64"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/rejoin/rejoin/internal/redact"
)

func TestWhatLooksLikeACredentialIsHidden(t *testing.T) {
	login := base64.StdEncoding.EncodeToString([]byte("svc:hunter2"))
	for text, want := range map[string]string{
		"> Authorization: Basic c3ZjOng= was refused":        "> Authorization: Basic # was refused",
		`{"authorization": ["Bearer abc"], "code": 7}`:       `{"authorization": ["Bearer #"], "code": 7}`,
		"Authorization: Digest nonce=1, response=2\nrefused": "Authorization: # refused",
		"sent Bearer a1b2c3d4, got 401":                      "sent Bearer #, got 401",
		"X-Auth-Token: 0f3a\nSet-Cookie: id=9; Secure\nend":  "X-Auth-Token: # Set-Cookie: # end",
		"GET https://svc:a/b@c@pdu.test/on failed":           "GET https://svc:#@pdu.test/on failed",
		"GET /on?api_key=k1&outlet=4":                        "GET /on?api_key=#&outlet=4",
		`{"Password": "two \"words", "Id": 1}`:               `{"Password": "#", "Id": 1}`,
		`body "{\"Password\":\"x1\"}"`:                       `body "{\"Password\":\"#\"}"`,
		"+ ipmitool -U svc -P 'two words' power cycle":       "+ ipmitool -U svc -P '#' power cycle",
		"['ipmitool', '-P', 'x1', 'power'] returned 1":       "['ipmitool', '-P', '#', 'power'] returned 1",
		"tool -Px1 --auth-token x2 --client-secret=x3 -v":    "tool -P# --auth-token # --client-secret=# -v",
		"curl -u svc:x1 -k":                                  "curl -u svc:# -k",
		"login " + login + " refused":                        "login # refused",
		"eyJhbGciOiJub25lIn0.eyJzdWIiOiIxIn0.c2ln expired":   "# expired",
		"-----BEGIN EC PRIVATE KEY-----\nMHcC\n-----END":     "-----BEGIN EC PRIVATE KEY-----#-----END",

		"Basic authentication is off, and the password has expired":    "",
		"Base.1.8.PasswordChangeRequired https://bmc.test:443/redfish": "",
		"/redfish/v1/TaskService/Tasks/JID_123456789012":               "",
	} {
		if want == "" {
			want = text
		}
		got := redact.Secrets{}.Text(text)
		assert.Equal(t, strings.ReplaceAll(want, "#", redact.Mark), strings.ReplaceAll(got, "\n", " "))
		assert.Equal(t, got, redact.Secrets{}.Text(got), "a second pass")
	}
}
