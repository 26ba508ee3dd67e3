package api

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"
	"unicode/utf8"
)

// NodeRequest asks for a run on one node. In JSON it is an object, or just the
// node's name. It says what to test and for how long; how a node is reached
// is the worker's business alone.
type NodeRequest struct {
	Node string `json:"node"`
	// Members are the nodes of the probe's domain. The default is the Ready,
	// schedulable nodes of the clique.
	Members []string `json:"members,omitempty"`
	// Domain, as NAMESPACE/NAME, is an existing ComputeDomain to test in place
	// of a probe.
	Domain string `json:"domain,omitempty"`
	// WorkloadIsIdle vouches that Domain's pods may be interrupted although
	// they hold GPUs.
	WorkloadIsIdle bool     `json:"workload_is_idle,omitempty"`
	Timeouts       Timeouts `json:"timeouts,omitzero"`
	// Until is when the permission to reboot expires. If it is zero, that is
	// Permission after the run begins. JSON may give either as "until".
	Until      time.Time `json:"until,omitzero"`
	Permission Duration  `json:"permission,omitzero"`
	// ClusterUID, if set, is the only cluster that the run may touch.
	ClusterUID string `json:"cluster_uid,omitempty"`
	// Windows are the IDs of the maintenance windows that the run is part of
	// the work in. Any other window over its clique blocks it.
	Windows []string `json:"windows,omitempty"`
	// StartedBy and Note go into the report, and into the node's history.
	StartedBy string `json:"started_by,omitempty"`
	Note      string `json:"note,omitempty"`
	// Loan is set by a rack for its trays. Leave it out.
	Loan *Loan `json:"loan,omitempty"`

	undecodable error
}

// Loan is what a tray borrows from its rack: the lock on its clique, a window
// and a formed probe. A run that does not hold that lock reboots nothing,
// whatever its Loan says.
type Loan struct {
	Holder Holder `json:"holder"`
	Clique string `json:"clique"`
	// Guarded is true if the rack has found a remediator.
	Guarded bool `json:"guarded,omitempty"`
	// SharedUUID is true if another node reports the tray's system UUID.
	SharedUUID bool `json:"shared_uuid,omitempty"`
	// Canary is true if the campaign waits to hear that the tray's stages hold.
	Canary bool `json:"canary,omitempty"`
}

// Holder identifies the run that holds a lock, a probe or a reboot record.
type Holder struct {
	// Workflow is the ID of the root workflow.
	Workflow string `json:"workflow"`
	// Token is that workflow's first run ID, which survives a Reset.
	Token string `json:"token"`
	// Rack tells apart the racks of one campaign.
	Rack string `json:"rack,omitempty"`
}

// UnmarshalJSON never fails. It keeps a complaint for [NodeRequest.Validate],
// so that a workflow can answer wrong input with a report.
func (r *NodeRequest) UnmarshalJSON(data []byte) error {
	type fields NodeRequest
	*r = NodeRequest{}
	r.undecodable = decodeTimedRequest(data, &r.Node, &r.Permission, (*fields)(r))
	return nil
}

// Validate says what is wrong with the request, if anything.
func (r NodeRequest) Validate() error {
	const example = `give the node's name, as "node-01" or {"node": "node-01"}`
	switch {
	case r.undecodable != nil:
		return withExample(r.undecodable, example)
	case r.Node == "":
		return errors.New("no node was named; " + example)
	case r.Domain != "" && len(r.Members) > 0:
		return errors.New("a domain brings its own members; give domain or members, not both")
	case r.WorkloadIsIdle && r.Domain == "":
		return errors.New("workload-is-idle speaks of an existing domain's pods; name that domain too")
	}
	if namespace, name, _ := strings.Cut(r.Domain, "/"); r.Domain != "" && (!isName(namespace) || !isName(name)) {
		return fmt.Errorf("domain %q is not of the form NAMESPACE/NAME", r.Domain)
	}
	return cmp.Or(validateNote(r.StartedBy, r.Note), validateNodes(append([]string{r.Node}, r.Members...)))
}

// longestNote keeps a node's history small.
const longestNote = 200

func validateNote(startedBy, note string) error {
	if n := max(utf8.RuneCountInString(startedBy), utf8.RuneCountInString(note)); n > longestNote {
		return fmt.Errorf("a note or a name can have %d characters, and this one has %d; shorten it", longestNote, n)
	}
	return nil
}

// decodeTimedRequest is decodeRequest for a request whose "until" may be a duration.
func decodeTimedRequest[T any](data []byte, name *string, permission *Duration, fields *T) error {
	var object map[string]json.RawMessage
	_ = json.Unmarshal(data, &object) // what is no object is left to decodeRequest
	if until, given := object["until"]; given && json.Unmarshal(until, new(time.Time)) != nil {
		if json.Unmarshal(until, permission) != nil || *permission == 0 {
			return untilError(until)
		}
		delete(object, "until")
		data, _ = json.Marshal(object) // it has just been read
	}
	return decodeRequest(data, name, fields)
}

// An untilError needs no example of a whole request.
type untilError json.RawMessage

func (e untilError) Error() string {
	return fmt.Sprintf(`until cannot be %.40s: write a duration such as "8h" or, since the worker does not know your day and zone, a whole time such as "2026-12-26T06:30:00+01:00"`, []byte(e))
}

// withExample adds to the complaint about an input what a right one looks like.
func withExample(complaint error, example string) error {
	if _, exact := errors.AsType[untilError](complaint); exact {
		return complaint
	}
	return fmt.Errorf("%w; %s", complaint, example)
}

// decodeRequest reads a bare string into name, and an object into fields.
func decodeRequest[T any](data []byte, name *string, fields *T) error {
	if json.Unmarshal(data, name) == nil {
		*name = strings.TrimSpace(*name)
		return nil
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(fields)
	if mistyped, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return fmt.Errorf("%s cannot be a JSON %s", strings.TrimSpace("the input "+mistyped.Field), mistyped.Value)
	}
	if err != nil {
		return fmt.Errorf("the input cannot be read: %s", strings.TrimPrefix(err.Error(), "json: "))
	}
	return nil
}

var namePattern = regexp.MustCompile(`^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$`)

// isName reports whether Kubernetes allows name for an object.
func isName(name string) bool { return len(name) <= 253 && namePattern.MatchString(name) }

func validateNodes(names []string) error {
	for _, name := range names {
		if !isName(name) {
			return fmt.Errorf("%q is not a node name: use the name that `kubectl get nodes` shows", name)
		}
	}
	return nil
}
