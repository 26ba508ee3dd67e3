package redfish

import (
	"net/http"
	"slices"
	"strconv"
	"time"
)

const taskService = root + "/TaskService"

// TaskFailure is the message of a task that ends in Exception.
const TaskFailure = "The host did not respond to the reset."

type task struct {
	id    string
	ends  time.Time
	fails bool
}

func (t task) path() string    { return taskService + "/Tasks/" + t.id }
func (t task) monitor() string { return taskService + "/TaskMonitors/" + t.id }
func (t task) running() bool   { return time.Now().Before(t.ends) }

func (t task) resource() object {
	state, status := "Completed", "OK"
	messages := []object{{"MessageId": "TaskEvent.1.0.3.TaskStarted", "Message": "The task has started.", "MessageSeverity": "OK"}}
	switch {
	case t.running():
		state = "Running"
	case t.fails:
		state, status = "Exception", "Critical"
		messages = append(messages, object{"MessageId": registry + "InternalError", "Message": TaskFailure, "MessageSeverity": "Critical"})
	}
	return object{
		"@odata.id": t.path(), "@odata.type": "#Task.v1_4_3.Task", "Id": t.id,
		"TaskState": state, "TaskStatus": status, "TaskMonitor": t.monitor(), "Messages": messages,
	}
}

func (b *BMC) startTask(w http.ResponseWriter, fails bool) {
	var t task
	b.locked(func() {
		t = task{strconv.Itoa(len(b.tasks)), time.Now().Add(b.delays.Task), fails}
		b.tasks = append(b.tasks, t)
	})
	w.Header().Set("Location", t.monitor())
	writeJSON(w, http.StatusAccepted, t.resource())
}

// serveTask does as OpenBMC does, whose monitor does not say how a task ended.
func (b *BMC) serveTask(w http.ResponseWriter, path string) {
	var tasks []task
	b.locked(func() { tasks = b.tasks })
	switch i := slices.IndexFunc(tasks, func(t task) bool { return path == t.path() || path == t.monitor() }); {
	case i < 0:
		writeError(w, http.StatusNotFound, "ResourceNotFound")
	case path == tasks[i].path():
		writeJSON(w, http.StatusOK, tasks[i].resource())
	case tasks[i].running():
		writeJSON(w, http.StatusAccepted, tasks[i].resource())
	default:
		w.WriteHeader(http.StatusNoContent)
	}
}
