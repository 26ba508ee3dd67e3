package bmc

import (
	"cmp"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/stmcginnis/gofish/common"
)

// pollTimeout is short, because the next poll can ask again.
const pollTimeout = 10 * time.Second

// Task is how far a BMC has got with a request that it answered with 202.
type Task struct {
	Over    bool
	Failure string // the BMC's own words, if it ended badly
}

// Task reads the task, or the task monitor, at [Reply.Task]: one request,
// which waits for no login. A task that is gone is over, and has not failed.
// Once the BMC has refused this login, Task returns that error and asks no
// more; other calls go on. Its error is an [*Error], or that of ctx.
func (d *Driver) Task(ctx context.Context, m Machine, path string) (Task, error) {
	c, err := d.newClient(m, noWait)
	if err != nil {
		return Task{}, err
	}
	task, err := c.task(ctx, path)
	if err != nil && ctx.Err() != nil {
		return Task{}, ctx.Err()
	}
	return task, err
}

func (c *client) task(ctx context.Context, link string) (Task, error) {
	path, err := c.localPath(link)
	if err != nil {
		return Task{}, err
	}
	if err := c.login.mayPoll(); err != nil {
		return Task{}, err
	}
	c.http.Timeout = min(c.http.Timeout, pollTimeout)
	status, body, err := c.inTurn(ctx, path)
	if err != nil {
		return Task{}, err
	}
	task := decodeTask(body)
	switch refusal := common.ConstructError(status, body); {
	case refusesLogin(status):
		refused := c.loginError(refusal)
		c.login.stopPolls(refused)
		return Task{}, refused
	case status == http.StatusNotFound || status == http.StatusGone:
		return Task{Over: true}, nil
	case task.failure() != "":
		return Task{Over: true, Failure: c.credential.quote(task.failure())}, nil
	case status/100 == 2 && task.TaskState != "":
		return Task{Over: task.is("Completed")}, nil
	case status/100 == 2: // A monitor answers 202 until the end, and then as the request would have.
		return Task{Over: status != http.StatusAccepted}, nil
	case slices.Contains(rejections, status) && strings.Contains(strings.ToLower(path), "monitor"):
		return Task{Over: true, Failure: c.describe(refusal)}, nil
	default:
		return Task{}, c.readError(path, refusal)
	}
}

// inTurn makes one GET, once no other poll or inspection is at the BMC. It does
// without gofish, which would read the service root first.
func (c *client) inTurn(ctx context.Context, path string) (status int, body []byte, _ error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, c.entry.BMC.String()+path, nil)
	if err != nil {
		return 0, nil, c.readError(path, err)
	}
	req.Header.Set("Accept", "application/json")
	req.Header.Set("Authorization", "Basic "+c.credential.basic())
	if err := c.login.bmc.turn.Acquire(ctx, 1); err != nil {
		return 0, nil, err
	}
	defer c.login.bmc.turn.Release(1)
	defer c.visit()()
	resp, err := c.http.Do(req)
	if err != nil {
		return 0, nil, c.noAnswer(err)
	}
	defer resp.Body.Close()
	if body, err = io.ReadAll(resp.Body); err != nil {
		return 0, nil, c.readError(path, err)
	}
	return resp.StatusCode, body, nil
}

// rejections are the answers of a task monitor that can only be about the
// request that it follows. A 5xx may as well be about the poll.
var rejections = []int{http.StatusBadRequest, http.StatusConflict, http.StatusUnprocessableEntity}

// taskPath returns the first link that stays on this BMC and is fit for a report.
func (c *client) taskPath(links ...string) string {
	for _, link := range links {
		if path, err := c.localPath(link); err == nil && path == c.credential.quote(path) {
			return path
		}
	}
	return ""
}

type taskResource struct {
	Path       string `json:"@odata.id"`
	TaskState  string
	TaskStatus string
	Messages   []struct {
		ID                                 string `json:"MessageId"`
		Message, Severity, MessageSeverity string
	}
}

// decodeTask takes what it can: the body may be empty, or no task at all.
func decodeTask(body []byte) (task taskResource) {
	_ = json.Unmarshal(body, &task)
	return task
}

func readTask(r io.Reader) taskResource {
	body, _ := io.ReadAll(r) // The request is accepted all the same.
	return decodeTask(body)
}

// link is the task's own path, if this is a task.
func (t taskResource) link() string {
	if t.TaskState == "" {
		return ""
	}
	return t.Path
}

func (t taskResource) is(states ...string) bool {
	return slices.ContainsFunc(states, func(state string) bool { return strings.EqualFold(state, t.TaskState) })
}

// failure gives the state and messages of a task that has ended badly.
func (t taskResource) failure() string {
	state := t.TaskState
	if t.is("Completed") && strings.EqualFold(t.TaskStatus, "Critical") {
		state += ", " + t.TaskStatus
	} else if !t.is("Exception", "Killed", "Cancelled") {
		return ""
	}
	// Progress notes come last, so that cutting the quote short spares the cause.
	var causes, notes []string
	for _, m := range t.Messages {
		if text := strings.TrimSpace(m.ID + " " + m.Message); cmp.Or(m.MessageSeverity, m.Severity) == "OK" {
			notes = append(notes, text)
		} else if text != "" {
			causes = append(causes, text)
		}
	}
	if said := strings.Join(append(causes, notes...), "; "); said != "" {
		return state + " (" + said + ")"
	}
	return state
}
