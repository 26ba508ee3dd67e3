package activities

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/cluster"
	"github.com/rejoin/rejoin/internal/footprint"
)

// uses is all that a run will do in the cluster. A tray's rack has asked for it.
func (i Intent) uses() cluster.Use {
	switch {
	case i.Request.Loan != nil:
		return 0
	case i.RebootOnly:
		return cluster.Rebooting
	case i.Request.Domain != "":
		return cluster.Rebooting | cluster.Watching | cluster.Adopting
	default:
		return cluster.Rebooting | cluster.Watching | cluster.Probing
	}
}

// vet adds to a view each permission that is missing, so that no run reboots a
// node and then finds that it may not watch it. If the view could not be had
// for want of one, the error names them all.
func (s *Site) vet(ctx context.Context, uses cluster.Use, v *view, unread error) error {
	if uses == 0 || unread != nil && !apierrors.IsForbidden(unread) {
		return unread
	}
	v.forbidden = s.missingPermissions(ctx, uses)
	if unread != nil && len(v.forbidden) > 0 {
		return Stop(v.forbidden...)
	}
	return unread
}

// missingPermissions has one finding for each role that falls short. A cluster
// that will not say what is allowed gets none: its refusals will speak for it.
func (s *Site) missingPermissions(ctx context.Context, uses cluster.Use) (all []api.Finding) {
	homes := cluster.Homes{Locks: footprint.Namespace, Probe: s.config.Namespace}
	denied, err := s.cluster.Denied(ctx, homes.Permissions(uses))
	if err != nil {
		return nil
	}
	if len(denied) > 0 {
		user := cmp.Or(s.cluster.User(ctx), "the kubeconfig's user")
		for _, role := range grouped(denied, func(p cluster.Permission) string { return p.Namespace }) {
			all = append(all, forbiddenTo(user, role))
		}
	}
	written := []string{homes.Locks}
	if uses&cluster.Probing != 0 && homes.Probe != homes.Locks {
		written = append(written, homes.Probe)
	}
	for _, namespace := range written {
		if s.cluster.CannotMake(ctx, namespace) {
			all = append(all, api.Finding{
				Reason:  api.Forbidden,
				Message: "the namespace " + namespace + " does not exist, and rejoin may not create it",
				Fix:     "kubectl create namespace " + namespace,
			})
		}
	}
	return all
}

// forbiddenTo words the permissions of one namespace, or of the whole cluster.
func forbiddenTo(user string, denied []cluster.Permission) api.Finding {
	where, role := "across the cluster", "a ClusterRole"
	if namespace := denied[0].Namespace; namespace != "" {
		where, role = "in the namespace "+namespace, "a Role in "+namespace
	}
	var rules []string
	for _, rule := range grouped(denied, func(p cluster.Permission) string { return p.Verb }) {
		objects := make([]string, len(rule))
		for i, p := range rule {
			objects[i] = strings.TrimSuffix(p.String()+"/"+p.Name, "/")
		}
		rules = append(rules, rule[0].Verb+" "+strings.Join(objects, ", "))
	}
	return api.Finding{
		Reason:  api.Forbidden,
		Message: fmt.Sprintf("%s, %s may not: %s", where, user, strings.Join(rules, "; ")),
		Fix:     "grant these in " + role + "; the Helm chart's templates/rbac.yaml has every rule",
	}
}

// grouped keeps the order in which the keys first appear.
func grouped(all []cluster.Permission, key func(cluster.Permission) string) (groups [][]cluster.Permission) {
	for _, p := range all {
		if i := slices.IndexFunc(groups, func(g []cluster.Permission) bool { return key(g[0]) == key(p) }); i >= 0 {
			groups[i] = append(groups[i], p)
		} else {
			groups = append(groups, []cluster.Permission{p})
		}
	}
	return groups
}
