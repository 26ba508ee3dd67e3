// Package fleet says what is certified.
//
// A result belongs to a machine, not to a run. Each test of a node is an
// [Attempt], which nothing changes or replaces. [History.Standing] gives a
// node's state from its attempts and from the node as it is now, and whatever
// needs to know whether a pass still holds asks it.
//
// The package reads no clock, file or network.
package fleet

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/kube"
	"github.com/rejoin/rejoin/internal/phrase"
)

// Attempt is one test of one node, by a run that rebooted it.
type Attempt struct {
	RunID          string      `json:"run_id"`
	At             api.Time    `json:"at"` // of the verdict
	Verdict        api.Verdict `json:"verdict"`
	Reason         api.Reason  `json:"reason"`
	ElapsedSeconds float64     `json:"elapsed_seconds"`
	Message        string      `json:"message,omitempty"` // of one that did not pass
	// RebootedAt puts attempts in order. A Reset can repeat a verdict at any later time.
	RebootedAt api.Time `json:"rebooted_at"`

	SystemUUID   string `json:"system_uuid,omitempty"`
	Serial       string `json:"serial,omitempty"` // if that is what proved its BMC
	BootIDBefore string `json:"boot_id_before,omitempty"`
	BootIDAfter  string `json:"boot_id_after,omitempty"`
	Software
	// LinksProved is true if the daemons were seen connected, and not only Ready.
	LinksProved bool `json:"links_proved,omitempty"`

	StartedBy string `json:"started_by,omitempty"`
	Note      string `json:"note,omitempty"`
}

// Software is what a pass holds for. What nothing publishes is empty.
type Software struct {
	Kernel      string `json:"kernel,omitempty"`
	GPUDriver   string `json:"gpu_driver,omitempty"`
	DriverImage string `json:"driver_image,omitempty"`
}

// AttemptOf reports false for a run that is no test, rebooted nothing or has yet to end.
func AttemptOf(r api.Report) (Attempt, bool) {
	e := r.Evidence
	a := Attempt{
		RunID: r.RunID, At: r.FinishedAt, Verdict: r.Verdict, Reason: r.Reason, ElapsedSeconds: r.PostReboot.ElapsedSeconds, RebootedAt: r.RebootRequestedAt,
		SystemUUID: e.SystemUUID, BootIDBefore: e.BootIDBefore, BootIDAfter: e.BootIDAfter, Software: SoftwareOf(r),
		LinksProved: ProvesLinks(r), StartedBy: r.StartedBy, Note: r.Note,
	}
	switch e.BMC.Proof {
	case "uuid":
		a.SystemUUID = cmp.Or(a.SystemUUID, e.BMC.UUID)
	case "serial":
		a.Serial = e.BMC.Serial
	}
	if r.Verdict != api.Pass {
		a.Message = phrase.ClipTo(phrase.Cause(r.Message), 200)
	}
	return a, r.Schema == api.ReportSchema && !r.RebootRequestedAt.IsZero() && !r.Running()
}

// ProvesLinks reports whether a run is a pass that has proved the IMEX links.
func ProvesLinks(r api.Report) bool {
	return r.Verdict == api.Pass && slices.ContainsFunc(r.Checks, func(c api.CheckResult) bool {
		return c.Name == string(api.PeersConnected) && c.Status == api.CheckPass
	})
}

// changed reads the only word that a report of the first release has of its new boot's versions.
var changed = regexp.MustCompile(`^the (kernel|GPU driver|DRA driver's image) was .+ and is now (.+)$`)

// SoftwareOf is what a node ran once it was back, as far as the run saw.
func SoftwareOf(r api.Report) Software {
	before, after, told := r.Evidence.Versions, r.Evidence.VersionsAfter, map[string]string{}
	for _, w := range r.Warnings {
		if words := changed.FindStringSubmatch(w.Message); w.Code == api.WarnNodeChanged && words != nil {
			told[words[1]] = words[2]
		}
	}
	return Software{
		Kernel:      cmp.Or(after.Kernel, told[kernel], before.Kernel),
		GPUDriver:   cmp.Or(after.GPUDriver, told[gpuDriver], before.GPUDriver),
		DriverImage: cmp.Or(after.DriverImage, told[driverImage], before.DriverImage),
	}
}

const kernel, gpuDriver, driverImage = "kernel", "GPU driver", "DRA driver's image"

// Changes says how some later software differs. A version that is known on one side only has changed.
func (s Software) Changes(later Software) (all []string) {
	note := func(what, was, is string, same bool) {
		if !same {
			all = append(all, "the "+what+" was "+cmp.Or(was, "unknown")+" and is now "+cmp.Or(is, "unknown"))
		}
	}
	note(kernel, s.Kernel, later.Kernel, s.Kernel == later.Kernel)
	note(gpuDriver, s.GPUDriver, later.GPUDriver, s.GPUDriver == later.GPUDriver || kube.SameVersion(s.GPUDriver, later.GPUDriver))
	note(driverImage, s.DriverImage, later.DriverImage, s.DriverImage == later.DriverImage)
	return all
}

// Changes says what was different when a later attempt was made.
func (a Attempt) Changes(later Attempt) []string {
	if a.elsewhere(later.SystemUUID, later.Serial) {
		return append([]string{"it is another machine"}, a.Software.Changes(later.Software)...)
	}
	return a.Software.Changes(later.Software)
}

// decides reports whether the attempt says anything of the platform.
func (a Attempt) decides() bool { return a.Verdict == api.Pass || a.Verdict == api.Fail }

// identifies reports whether anything ties an attempt that is not [Attempt.elsewhere] to m.
func (a Attempt) identifies(m Machine) bool {
	byUUID := a.SystemUUID != "" && m.SystemUUID != ""
	bySerial := a.SystemUUID == m.SystemUUID && a.Serial != "" && m.Serial != ""
	return byUUID || bySerial || a.BootIDAfter == m.BootID
}

// elsewhere reports whether the attempt is known to have been made on another machine.
func (a Attempt) elsewhere(uuid, serial string) bool {
	return a.SystemUUID != "" && uuid != "" && a.SystemUUID != uuid && !kube.SameUUID(a.SystemUUID, uuid) ||
		a.Serial != "" && serial != "" && !strings.EqualFold(a.Serial, serial)
}
