package inventory

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
)

func loadPasswords(t *testing.T, text string) (*Passwords, error) {
	path := filepath.Join(t.TempDir(), "passwords.csv")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return LoadPasswords(path)
}

func TestPasswordsAsPeopleSaveThem(t *testing.T) {
	for text, want := range map[string]string{
		"\ufeffnode,password\r\nn1,pä55\r\n":                                   "pä55",
		utf16(unicode.LittleEndian, unicode.UseBOM, "node\tpassword\nn1\ta,b"): "a,b",
		"Hall 2\n\nHostname;BMC IP;BMC Password\n;;\nN1.example;h;a,b\n":       "a,b",
		"node , password\nn1 , x y\u00a0\n":                                    "x y",
		"node,password\nn1,\" x \"\n":                                          " x ",
		"node,password\nn1,\"a,\"\"b\"\n":                                      `a,"b`,
		"node,password\nn1,a\"b\n":                                             `a"b`,
		"node,password\n# n1,old\nn1,#007\nnode,password\nTotal,1\n":           "#007",
		"password,node\n# a remark\n#x,n1\n":                                   "#x",
		"node,password\nn1,N/A\n":                                              "N/A",
		"node,password\nn1,e\u0301\n":                                          "e\u0301",
		"node,password\nn1\n":                                                  "",
	} {
		passwords, err := loadPasswords(t, text)
		require.NoError(t, err, text)
		login, found := passwords.Lookup("n1")
		assert.True(t, found, text)
		assert.Equal(t, want, login.Password.Reveal(), text)
		assert.Len(t, passwords.Logins(), 1, text)
	}
}

func TestErrorsAboutPasswordsQuoteNone(t *testing.T) {
	for text, want := range map[string]string{
		"n1,hunter2\n":                               "no header row",
		"node,hunter2\n":                             "no header row",
		"node,password,Password\n":                   "password appears twice",
		"node,password\nn1,a,hunter2\n":              "line 2: there are more cells",
		"node,password\nn1,hunter2,\n":               "line 2: there are more cells",
		"node,password\nn1,\"hunter2\nn2,b\n":        "line 2: a quoted cell",
		"node,password\nn1,\"hunter2\nn2,b\"\n":      "line break",
		"node,password\nhunter2,n1\nhunter2,n2\n":    "line 3: its node is already on line 2",
		"node,password\nhunter2!,n1\n":               "not a node name",
		"node,password\n,hunter2\n":                  "node is empty",
		"node,password\nn1,#NAME?\n":                 "rewritten by a spreadsheet",
		"node,password\nn1,1.23457E+11\n":            "rewritten by a spreadsheet",
		"node,user,password\nn1,root:hunter2,\n":     "user name alone",
		"node,password\npassword,node\nhunter2,n1\n": "second header",
	} {
		_, err := loadPasswords(t, text)
		if assert.ErrorContains(t, err, want, text) {
			assert.NotContains(t, err.Error(), "hunter2")
		}
	}
	passwords, err := loadPasswords(t, "node,password\nn1,hunter2\n")
	require.NoError(t, err)
	assert.NotContains(t, fmt.Sprintf("%+v", passwords), "hunter2")
}
