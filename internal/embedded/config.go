//go:build !slim

package embedded

import (
	"crypto/rand"
	"net"
	"net/netip"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/server/common/cluster"
	"go.temporal.io/server/common/config"
	"go.temporal.io/server/common/dynamicconfig"
	"go.temporal.io/server/common/membership/static"
	"go.temporal.io/server/common/metrics"
	"go.temporal.io/server/common/persistence/sql/sqlplugin/sqlite"
	"go.temporal.io/server/common/primitives"
	sqliteschema "go.temporal.io/server/schema/sqlite"
	"go.temporal.io/server/temporal"
	"google.golang.org/protobuf/types/known/durationpb"
)

// Both names are stored in the database, and must never change.
const (
	clusterName = "active"
	storeName   = "sqlite"
)

// settings are where this server departs from Temporal's defaults.
var settings = dynamicconfig.StaticClient{
	dynamicconfig.EnableServerVersionCheck.Key(): false,

	// Temporal's own worker service is not run. Retention does not need it.
	// What does is either done in line or refused, so that nothing hangs.
	dynamicconfig.EnableParentClosePolicyWorker.Key(): false,
	dynamicconfig.FrontendEnableBatcher.Key():         false,
	dynamicconfig.FrontendEnableSchedules.Key():       false,
	dynamicconfig.EnableDeploymentVersions.Key():      false,

	// One process and one SQLite connection gain nothing from spreading load.
	dynamicconfig.MatchingNumTaskqueueReadPartitions.Key():                  1,
	dynamicconfig.MatchingNumTaskqueueWritePartitions.Key():                 1,
	dynamicconfig.TransferProcessorSchedulerWorkerCount.Key():               32,
	dynamicconfig.TimerProcessorSchedulerWorkerCount.Key():                  16,
	dynamicconfig.VisibilityProcessorSchedulerWorkerCount.Key():             4,
	dynamicconfig.MemoryTimerProcessorSchedulerWorkerCount.Key():            4,
	dynamicconfig.ArchivalProcessorSchedulerWorkerCount.Key():               1,
	dynamicconfig.ReplicationProcessorSchedulerWorkerCount.Key():            1,
	dynamicconfig.ReplicationLowPriorityProcessorSchedulerWorkerCount.Key(): 1,
	dynamicconfig.RetentionTimerJitterDuration.Key():                        time.Second,

	// The UI lists and counts faster than the default allows.
	dynamicconfig.FrontendMaxNamespaceVisibilityRPSPerInstance.Key(): 100,
}

func storeConfig(database string) *config.SQL {
	return &config.SQL{
		PluginName:   sqlite.PluginName,
		DatabaseName: uriPath(database),
		ConnectAttributes: map[string]string{
			"mode":         "rw",
			"journal_mode": "wal",
			"synchronous":  "full",
			"busy_timeout": "10000",
			// The plugin keeps a connection for ever under its attributes. This
			// pragma, which SQLite ignores, gets each start a fresh one.
			"rejoin_start": "x" + rand.Text(),
		},
	}
}

// createNamespace does nothing if the namespace exists.
func createNamespace(store *config.SQL, keywords []string, retention time.Duration) error {
	attributes := make(map[string]enums.IndexedValueType, len(keywords))
	for _, name := range keywords {
		attributes[name] = enums.INDEXED_VALUE_TYPE_KEYWORD
	}
	ns, err := sqliteschema.NewNamespaceConfig(clusterName, Namespace, false, attributes)
	if err != nil {
		return err
	}
	ns.Detail.Config.Retention = durationpb.New(retention)
	return sqliteschema.CreateNamespaces(store, ns)
}

func serverOptions(store *config.SQL, p ports) []temporal.ServerOption {
	cfg := serverConfig(store, endpoint(p.frontend.Addr()))
	// The server wants an address for the worker service too, and never dials it.
	hosts := map[primitives.ServiceName]static.Hosts{primitives.WorkerService: static.SingleLocalHost("127.0.0.1:0")}
	for name, l := range map[primitives.ServiceName]net.Listener{
		primitives.FrontendService: p.frontend,
		primitives.HistoryService:  p.history,
		primitives.MatchingService: p.matching,
	} {
		addr := endpoint(l.Addr())
		hosts[name] = static.SingleLocalHost(addr.String())
		cfg.Services[string(name)] = config.Service{RPC: config.RPC{BindOnIP: addr.Addr().String(), GRPCPort: int(addr.Port())}}
	}
	return []temporal.ServerOption{
		temporal.WithConfig(cfg),
		temporal.WithStaticHosts(hosts),
		temporal.WithDynamicConfigClient(settings),
		temporal.WithCustomMetricsHandler(metrics.NoopMetricsHandler),
	}
}

func serverConfig(store *config.SQL, frontend netip.AddrPort) *config.Config {
	return &config.Config{
		Global: config.Global{Membership: config.Membership{BroadcastAddress: "127.0.0.1"}},
		Persistence: config.Persistence{
			DefaultStore:     storeName,
			VisibilityStore:  storeName,
			NumHistoryShards: 1,
			DataStores:       map[string]config.DataStore{storeName: {SQL: store}},
		},
		ClusterMetadata: &cluster.Config{
			CurrentClusterName:       clusterName,
			MasterClusterName:        clusterName,
			FailoverVersionIncrement: 10,
			ClusterInformation: map[string]cluster.ClusterInformation{
				clusterName: {Enabled: true, InitialFailoverVersion: 1, RPCAddress: frontend.String()},
			},
		},
		Services:            map[string]config.Service{},
		PublicClient:        config.PublicClient{HostPort: frontend.String()},
		DCRedirectionPolicy: config.DCRedirectionPolicy{Policy: "noop"},
		Archival: config.Archival{
			History:    config.HistoryArchival{State: config.ArchivalDisabled},
			Visibility: config.VisibilityArchival{State: config.ArchivalDisabled},
		},
		NamespaceDefaults: config.NamespaceDefaults{Archival: config.ArchivalNamespaceDefaults{
			History:    config.HistoryArchivalNamespaceDefaults{State: config.ArchivalDisabled},
			Visibility: config.VisibilityArchivalNamespaceDefaults{State: config.ArchivalDisabled},
		}},
	}
}
