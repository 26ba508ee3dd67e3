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
