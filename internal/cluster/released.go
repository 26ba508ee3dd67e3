package cluster

import (
	"github.com/rejoin/rejoin/internal/kube"
)

// Scope is [kube.Scope] under the name that a released field has.
//
// Deprecated: use [kube.Scope].
type Scope kube.Scope
