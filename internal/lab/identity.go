package lab

import "context"

// SetClusterUID lets this lab stand for the one in which a run began.
func (l *Lab) SetClusterUID(ctx context.Context, uid string) error {
	return l.plane.SetClusterUID(ctx, uid)
}

// AddNeighbourOnFabric is [Rack.AddNeighbour] with a chosen cluster UUID in the
// clique label, so that another lab can have the same clique.
func (r *Rack) AddNeighbourOnFabric(ctx context.Context, spec RackSpec, fabric string) (*Rack, error) {
	n := r.lab.newRack(r.ctx, spec)
	n.install, n.Namespace, n.guest = r.install, r.Namespace, true
	n.fabric, n.Clique = fabric, fabric+".1"
	r.mu.Lock()
	r.neighbours = append(r.neighbours, n)
	r.mu.Unlock()
	return n, n.build(ctx)
}
