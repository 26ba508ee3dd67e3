package bmc

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	taskPath    = "/redfish/v1/TaskService/Tasks/7"
	monitorPath = "/redfish/v1/TaskService/TaskMonitors/7"
	exception   = `{"@odata.id": "` + taskPath + `", "TaskState": "Exception", "Messages": [
		{"MessageId": "Task.Started", "MessageSeverity": "OK"}, {"MessageId": "Base.Oops", "Message": "no\nhost for ` + password + `"}]}`
	quoted = "Exception (Base.Oops no host for [redacted]; Task.Started)"
)

func TestA202NamesItsTask(t *testing.T) {
	for name, c := range map[string]struct{ body, location, task, failure string }{
		"by its monitor":          {"", monitorPath, monitorPath, ""},
		"in its body":             {`{"@odata.id": "` + taskPath + `"}`, "", taskPath, ""},
		"in both":                 {`{"@odata.id": "` + taskPath + `", "TaskState": "New"}`, monitorPath, taskPath, ""},
		"beside another body":     {`{"@odata.id": "` + hostPath + `"}`, monitorPath, monitorPath, ""},
		"on another host":         {"", "https://127.0.0.1:1" + taskPath, "", ""},
		"outside Redfish":         {"", "/login", "", ""},
		"with the password":       {"", taskPath + "?p=" + password, "", ""},
		"which has failed by now": {exception, monitorPath, taskPath, quoted},
	} {
		t.Run(name, func(t *testing.T) {
			f := serve(t, tray()).on(resetPath, answer(202, c.body, "Location", c.location))
			reply := newRig(t).reboot(f.machine())
			assert.Equal(t, Accepted, reply.Outcome)
			assert.Equal(t, c.task, reply.Task)
			assert.Equal(t, c.failure, reply.TaskFailure)
			assert.Contains(t, reply.Detail, c.failure)
		})
	}
}

func TestTask(t *testing.T) {
	for name, c := range map[string]struct {
		path  string
		reply http.HandlerFunc
		want  Task
		fails bool
	}{
		"running":             {taskPath, answer(200, `{"TaskState": "Running", "TaskStatus": "Critical"}`), Task{}, false},
		"completed":           {taskPath, answer(200, `{"TaskState": "Completed", "TaskStatus": "Warning"}`), Task{Over: true}, false},
		"completed, critical": {taskPath, answer(200, `{"TaskState": "Completed", "TaskStatus": "Critical"}`), Task{true, "Completed, Critical"}, false},
		"exception":           {taskPath, answer(200, exception), Task{true, quoted}, false},
		"killed":              {taskPath, answer(200, `{"TaskState": "Killed", "Messages": "odd"}`), Task{true, "Killed"}, false},
		"cancelled":           {taskPath, answer(200, `{"TaskState": "Cancelled"}`), Task{true, "Cancelled"}, false},
		"gone":                {taskPath, answer(404, ""), Task{Over: true}, false},
		"a bad read":          {taskPath, answer(400, redfishError), Task{}, true},
		"no answer":           {taskPath, hangUp, Task{}, true},
		"monitor, running":    {monitorPath, answer(202, ""), Task{}, false},
		"monitor, done":       {monitorPath, answer(204, ""), Task{Over: true}, false},
		"monitor, exception":  {monitorPath, answer(500, exception), Task{true, quoted}, false},
		"monitor, rejected":   {monitorPath, answer(409, redfishError), Task{true, "409 Conflict (Base.1.0.ResourceInUse busy [2J now)"}, false},
		"monitor, not ready":  {monitorPath, answer(503, redfishError), Task{}, true},
	} {
		t.Run(name, func(t *testing.T) {
			task, err := newRig(t).Task(t.Context(), serve(t, tray()).on(c.path, c.reply).machine(), c.path)
			assert.Equal(t, c.want, task)
			assert.Equal(t, c.fails, err != nil, "%v", err)
		})
	}
}

func TestPollingATaskLocksNobodyOut(t *testing.T) {
	f, r := serve(t, tray()), newRig(t)
	f.refuseNext(1)
	for range 5 {
		_, err := r.Task(t.Context(), f.machine(), taskPath)
		require.ErrorContains(t, err, "refused the login")
	}
	assert.Equal(t, 1, f.failedLogins())
	_, err := r.PowerState(t.Context(), f.machine())
	assert.NoError(t, err)
}
