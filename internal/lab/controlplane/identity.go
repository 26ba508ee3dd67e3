package controlplane

import (
	"context"
	"fmt"

	"go.etcd.io/etcd/server/v3/etcdserver/api/v3client"
)

// SetClusterUID gives the namespace kube-system that UID. The API has no way
// to, so this writes to etcd, as the restore of a backup would.
func (p *Plane) SetClusterUID(ctx context.Context, uid string) error {
	etcd := v3client.New(p.etcd.Server)
	defer etcd.Close()
	_, err := etcd.Put(ctx, "/registry/namespaces/kube-system", fmt.Sprintf(
		`{"apiVersion":"v1","kind":"Namespace","metadata":{"name":"kube-system","uid":%q},"status":{"phase":"Active"}}`, uid))
	return err
}
