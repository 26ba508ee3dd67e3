package bmc

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rejoin/rejoin/internal/config"
)

func TestPasswordsFile(t *testing.T) {
	f, file := serve(t, tray()), filepath.Join(t.TempDir(), "passwords.csv")
	r, m := newRig(t, func(c *config.Config) { c.BMC.PasswordsFile = file }), f.machine()
	save := func(text string) { require.NoError(t, os.WriteFile(file, []byte(text), 0o600)) }
	r.refuse(m, Auth, "no such file")
	save("node,password\nn1,hunter2,x\n")
	r.refuse(m, Auth, "line 2: there are more cells")
	save("node,password\nn1,\n")
	r.identify(m) // by the shared password
	require.NoError(t, os.Remove(r.cfg.BMC.PasswordFile))
	r.refuse(m, Auth, "passwords.csv has none for n1")
	assert.Zero(t, f.failedLogins())

	r.savePassword("hunter2-shared")
	m.Entry.Username, m.Entry.PasswordFile = "other", r.cfg.BMC.PasswordFile
	save("node,password,username\nn1,hunter2-a,hunter2-b\n")
	assert.Contains(t, r.refuse(m, Auth, "401").Fix, "line 2 of "+file)
	save("node,password\nn1,hunter2’s\n")
	assert.Contains(t, r.refuse(m, Auth, "401").Fix, "word processor")
	save("node,password,username\nn2,hunter2-n2\nN1.example," + password + ",admin\n")
	r.identify(m)

	save("damaged")
	assert.Subset(t, r.Secrets(m.Entry).Certain, []string{password, "hunter2-n2", "hunter2-shared"})
	assert.Subset(t, r.commandSecrets(m, nil).Certain, []string{password, "hunter2-n2", "hunter2-shared"})
}
