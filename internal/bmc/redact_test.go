package bmc

import (
	"encoding/base64"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rejoin/rejoin/internal/redact"
)

func encoded(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }

func TestWhatLooksLikeACredentialIsNotQuoted(t *testing.T) {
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
		"login " + encoded("svc:hunter2") + " refused":       "login # refused",
		"eyJhbGciOiJub25lIn0.eyJzdWIiOiIxIn0.c2ln expired":   "# expired",
		"-----BEGIN EC PRIVATE KEY-----\nMHcC\n-----END":     "-----BEGIN EC PRIVATE KEY-----#-----END",

		"Basic authentication is off, and the password has expired":    "",
		"Base.1.8.PasswordChangeRequired https://bmc.test:443/redfish": "",
		"/redfish/v1/TaskService/Tasks/JID_123456789012":               "",
	} {
		if want == "" {
			want = text
		}
		assert.Equal(t, strings.ReplaceAll(want, "#", redact.Mark), credential{}.quote(text))
	}
}

func TestCommandsOutputHasNoneOfItsSecrets(t *testing.T) {
	const secret = "zq7/x'k&9w"
	for name, c := range map[string]struct {
		script   string
		args     []string
		variable string
	}{
		"an argument":                {script: `echo "$@"`, args: []string{secret}},
		"an option's value":          {script: `echo "${1#*=}"`, args: []string{"--with=" + secret}},
		"a value joined to its flag": {script: `echo "${1#-w}"`, args: []string{"-w" + secret}},
		"half a login":               {script: `echo "${1#*:}"`, args: []string{"svc:" + secret}},
		"an argument in a URL":       {script: `echo 'GET /zq7%2Fx%27k%269w'`, args: []string{secret}},
		"an argument in base64":      {script: "echo " + encoded("with "+secret), args: []string{secret}},
		"a variable of any name":     {script: `echo "$PDU_LOGIN"`, variable: "PDU_LOGIN=" + secret},
		"a short password":           {script: `echo "$PDU_PW"`, variable: "PDU_PW=zq7"},
		"another node's password":    {script: "cat n2-password"},
		"one that the cut divides":   {script: `printf %s "$1"; yes | head -c 4076`, args: []string{"0123456789" + secret}},
	} {
		t.Run(name, func(t *testing.T) {
			if name, value, set := strings.Cut(c.variable, "="); set {
				t.Setenv(name, value)
			}
			r, dir := scripted(t, c.script+`; printf 'n%s: no' 1; exit 3`, append(c.args, "{node}")...)
			require.NoError(t, os.WriteFile(r.cfg.Inventory, []byte("node,password_file\nn1,\nn2,n2-password\n"), 0o600))
			require.NoError(t, os.WriteFile(filepath.Join(dir, "n2-password"), []byte("zq7-of-n2\n"), 0o600))
			reply := r.reboot(node)
			said := reply.Err.Message + reply.Detail
			assert.NotContains(t, said, "zq7")
			assert.NotContains(t, said, encoded("with "+secret))
			assert.Contains(t, said, redact.Mark)
			assert.Contains(t, said, "n1: no", "the cause and the node stay")
		})
	}
}
