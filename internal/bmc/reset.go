package bmc

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
)

type resetAction struct {
	Target     string   `json:"target"`
	Allowed    []string `json:"ResetType@Redfish.AllowableValues"`
	ActionInfo string   `json:"@Redfish.ActionInfo"`
}

// notRunning are the power states in which a reset would not be a reboot.
var notRunning = []string{"off", "poweringon", "poweringoff"}

func (d *Driver) identifyRedfish(c *client, m Machine) (*System, error) {
	chosen, err := c.choose(m)
	if err != nil {
		return nil, err
	}
	if slices.Contains(notRunning, strings.ToLower(chosen.PowerState)) {
		return nil, c.errorf(PoweredOff, "power it on and wait until the Node is Ready", "reports the power state of %s as %s", m.Node, chosen.PowerState)
	}
	resetType := d.cfg.BMC.ResetType
	allowed, err := c.allowedResets(chosen.Actions.Reset)
	if err != nil {
		return nil, err
	}
	if len(allowed) > 0 && !slices.Contains(allowed, resetType) {
		return nil, c.errorf(UnsupportedReset, "set bmc.reset_type to ForceRestart, GracefulRestart or PowerCycle if it lists one, or use reboot_command",
			"does not allow %s, only %s", resetType, oneLine(strings.Join(allowed, ", ")))
	}
	target, err := c.localPath(chosen.Actions.Reset.Target)
	if err != nil {
		return nil, err
	}
	system := &System{
		Method:           MethodRedfish,
		Address:          m.Entry.BMC.String(),
		ID:               oneLine(chosen.link.id()),
		UUID:             oneLine(chosen.UUID),
		Serial:           oneLine(chosen.SerialNumber),
		Proof:            chosen.proof,
		Manufacturer:     oneLine(chosen.Manufacturer),
		Model:            oneLine(chosen.Model),
		PowerState:       oneLine(chosen.PowerState),
		ResetType:        resetType,
		ResetTypeChecked: len(allowed) > 0,
		Insecure:         d.unverified(c),
	}
	system.request = newResetRequest(func(ctx context.Context, lastLook func() error) Reply {
		return c.reset(ctx, target, resetType, lastLook)
	})
	return system, nil
}

// allowedResets returns nothing if the BMC does not say.
func (c *client) allowedResets(action resetAction) ([]string, error) {
	if len(action.Allowed) > 0 || action.ActionInfo == "" {
		return action.Allowed, nil
	}
	var info struct {
		Parameters []struct {
			Name            string
			AllowableValues []string
		}
	}
	if _, err := c.find(action.ActionInfo, &info); err != nil {
		return nil, err
	}
	for _, parameter := range info.Parameters {
		if parameter.Name == "ResetType" {
			return parameter.AllowableValues, nil
		}
	}
	return nil, nil
}

// reset sends the one POST. Once a byte of it is written, the request may
// have arrived, whatever error follows.
func (c *client) reset(ctx context.Context, target, resetType string, lastLook func() error) Reply {
	if err := c.login.stopped(); err != nil {
		return failed(NotSent, err)
	}
	defer c.visit()()
	if err := c.approach(ctx); err != nil {
		if err.Kind == Auth {
			c.login.stopHere(err)
		}
		return failed(NotSent, err)
	}
	line, err := c.transport.hold(ctx, c.entry.BMC)
	if err != nil {
		return failed(NotSent, c.noAnswer(err))
	}
	defer c.transport.release()
	if err := lastLook(); err != nil {
		return withheld(err)
	}

	resp, err := c.api.Post(target, struct{ ResetType string }{resetType})
	switch status := statusOf(err); {
	case err == nil:
		defer resp.Body.Close()
		return c.acceptance(resp, resetType)
	case !line.written.Load() && ctx.Err() == nil:
		return failed(NotSent, c.errorf(Unreachable, "try again; if it happens each time, lengthen the BMC's idle timeout, or use reboot_command",
			"closed the connection before %s was sent", resetType))
	case !line.written.Load():
		return failed(NotSent, c.noAnswer(err))
	case refusesLogin(status):
		refused := c.loginError(err)
		c.login.stopHere(refused)
		return failed(Rejected, refused)
	case status/100 == 4:
		return failed(Rejected, c.errorf(Refused, fixRejection(status), "rejected %s with %s", resetType, c.describe(err)))
	case status != 0:
		return Reply{Outcome: Unknown, Detail: fmt.Sprintf("BMC %s answered %s with %s", c.entry.BMC, resetType, c.describe(err))}
	}
	return Reply{Outcome: Unknown, Detail: c.noAnswer(err).Message}
}

// approach does all that the POST needs beforehand.
func (c *client) approach(ctx context.Context) *Error {
	if err := c.connect(ctx); err != nil { // gofish takes a context nowhere else
		return err
	}
	return c.transport.session.prepare(ctx)
}

func (c *client) acceptance(resp *http.Response, resetType string) Reply {
	reply := Reply{Outcome: Accepted, Detail: fmt.Sprintf("BMC %s accepted %s with %d", c.entry.BMC, resetType, resp.StatusCode)}
	if resp.StatusCode != http.StatusAccepted {
		return reply
	}
	task := readTask(resp.Body)
	// The task itself comes first: OpenBMC's monitor answers 204 however the task ended.
	if reply.Task = c.taskPath(task.link(), resp.Header.Get("Location"), task.Path); reply.Task != "" {
		reply.Detail += ", task " + reply.Task
	}
	if reply.TaskFailure = c.credential.quote(task.failure()); reply.TaskFailure != "" {
		reply.Detail += ", and said that the task had failed: " + reply.TaskFailure
	}
	return reply
}

func fixRejection(status int) string {
	if status == http.StatusPreconditionFailed || status == http.StatusPreconditionRequired {
		return "this BMC wants an If-Match header on a reset, which others refuse; use reboot_command for it"
	}
	return "see the BMC's event log; if it lacks this reset type, choose another in bmc.reset_type"
}
