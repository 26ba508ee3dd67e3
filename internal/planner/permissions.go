package planner

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/cluster"
	"github.com/rejoin/rejoin/internal/footprint"
	"github.com/rejoin/rejoin/internal/seq"
	"github.com/rejoin/rejoin/internal/site"
	"github.com/rejoin/rejoin/internal/step"
)

// usesOf is all that a run will do in the cluster. A tray's rack has asked for it.
func usesOf(i step.Intent) cluster.Use {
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

// missingRights has one finding for each role that falls short. A cluster
// that will not say what is allowed gets none: its refusals will speak for it.
func missingRights(ctx context.Context, s *site.Site, uses cluster.Use) (all []api.Finding) {
	homes := cluster.Homes{Locks: footprint.Namespace, Probe: s.Config.Namespace}
	denied, err := s.Cluster.Denied(ctx, homes.Permissions(uses))
	if err != nil {
		return nil
	}
	if len(denied) > 0 {
		user := userOf(ctx, s)
		for _, role := range seq.Group(denied, func(p cluster.Permission) string { return p.Namespace }) {
			all = append(all, forbiddenTo(user, role))
		}
	}
	written := []string{homes.Locks}
	if uses&cluster.Probing != 0 && homes.Probe != homes.Locks {
		written = append(written, homes.Probe)
	}
	for _, namespace := range written {
		if s.Cluster.CannotMake(ctx, namespace) {
			all = append(all, api.Finding{
				Reason:  api.Forbidden,
				Message: "the namespace " + namespace + " does not exist, and rejoin may not create it",
				Fix:     "kubectl create namespace " + namespace,
			})
		}
	}
	return all
}

func mayNotMark(ctx context.Context, s *site.Site) []api.Finding {
	denied, _ := s.Cluster.Denied(ctx, cluster.Homes{}.Permissions(cluster.Marking)) // if the cluster will not say, its refusal will
	if len(denied) == 0 {
		return nil
	}
	return []api.Finding{forbiddenTo(userOf(ctx, s), denied)}
}

func userOf(ctx context.Context, s *site.Site) string {
	return cmp.Or(s.Cluster.User(ctx), "the kubeconfig's user")
}

// forbiddenTo words the permissions of one namespace, or of the whole cluster.
func forbiddenTo(user string, denied []cluster.Permission) api.Finding {
	where, role := "across the cluster", "a ClusterRole"
	if namespace := denied[0].Namespace; namespace != "" {
		where, role = "in the namespace "+namespace, "a Role in "+namespace
	}
	var rules []string
	for _, rule := range seq.Group(denied, func(p cluster.Permission) string { return p.Verb }) {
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
