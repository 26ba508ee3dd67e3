//go:build !slim

package embedded

import (
	"net"

	"go.opentelemetry.io/otel/sdk/resource"
	"go.temporal.io/server/common"
	"go.temporal.io/server/common/primitives"
	"go.temporal.io/server/service/frontend"
	"go.temporal.io/server/service/history"
	"go.temporal.io/server/service/history/replication"
	"go.temporal.io/server/service/matching"
	"go.temporal.io/server/temporal"
	"go.uber.org/fx"
	"google.golang.org/grpc"
)

// newServer assembles the services from their modules. The stock ones open
// ports of their own, and those of history and matching have no guard.
func newServer(p ports, intercept grpc.UnaryServerInterceptor, options ...temporal.ServerOption) (temporal.Server, error) {
	modules := fx.Options(
		temporal.TopLevelModule,
		service(primitives.FrontendService, p.frontend, frontend.Module, fx.Supply([]grpc.UnaryServerInterceptor{intercept})),
		service(primitives.HistoryService, p.history, history.QueueModule, history.Module, replication.Module),
		service(primitives.MatchingService, p.matching, matching.Module),
	)
	server, err := temporal.NewServerFx(modules, append(options, temporal.ForServices(nil))...)
	if err != nil {
		return nil, err
	}
	return server, nil
}

func service(name primitives.ServiceName, l net.Listener, modules ...fx.Option) fx.Option {
	return fx.Provide(func(params temporal.ServiceProviderParamsCommon) (temporal.ServicesGroupOut, error) {
		app := fx.New(
			params.GetCommonServiceOptions(name),
			fx.Options(modules...),
			fx.Decorate(func(stock common.RPCFactory) common.RPCFactory { return listening{stock, l} }),
			// The stock description for traces fails for a user who is not in /etc/passwd.
			fx.Replace(resource.Empty()),
		)
		return temporal.NewService(app, name, params.Logger), app.Err()
	})
}

// listening gives a service its listener.
type listening struct {
	common.RPCFactory
	listener net.Listener
}

func (l listening) GetGRPCListener() net.Listener { return l.listener }
