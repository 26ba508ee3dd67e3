//go:build !slim

package backend

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/operatorservice/v1"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/temporal"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/rejoin/rejoin/internal/embedded"
)

func standAlone(t *testing.T) string {
	t.Helper()
	s, err := embedded.Start(t.Context(), embedded.Options{Database: filepath.Join(t.TempDir(), "temporal.db")})
	require.NoError(t, err)
	t.Cleanup(s.Stop)
	return s.Address()
}

func TestExternalServer(t *testing.T) {
	address := standAlone(t)
	_, err := Connect(t.Context(), Options{Address: address, Namespace: "absent"})
	require.ErrorAs(t, err, new(*ConfigError))
	assert.ErrorContains(t, err, `has no namespace "absent"`)

	b := connect(t, Options{Address: address, UIURL: "https://ui.example/"})
	assert.False(t, b.Embedded() || b.Hosting())
	assert.Equal(t, "https://ui.example/namespaces/default/workflows/a%2Fb%20c", b.Link("a/b c"))
	assert.Empty(t, connect(t, Options{Address: address}).Link("w"))

	require.True(t, b.EnsureSearchAttributes(t.Context()))
	_, err = b.Client.ExecuteWorkflow(t.Context(), client.StartWorkflowOptions{
		TaskQueue:             "q",
		TypedSearchAttributes: temporal.NewSearchAttributes(temporal.NewSearchAttributeKeyKeyword("RejoinRack").ValueSet("r1")),
	}, "Example")
	assert.NoError(t, err)
}

func TestASearchAttributeOfAnotherType(t *testing.T) {
	b := connect(t, Options{Address: standAlone(t)})
	_, err := b.Client.OperatorService().AddSearchAttributes(t.Context(), &operatorservice.AddSearchAttributesRequest{
		Namespace:        b.Namespace(),
		SearchAttributes: map[string]enums.IndexedValueType{"RejoinRack": enums.INDEXED_VALUE_TYPE_INT},
	})
	require.NoError(t, err)
	assert.ErrorContains(t, b.ensureKeywords(t.Context()), "RejoinRack is of type Int")
	assert.False(t, b.EnsureSearchAttributes(t.Context()))
}

func TestAnUnreachableServer(t *testing.T) {
	l, err := net.Listen("tcp", anyPort)
	require.NoError(t, err)
	defer l.Close() // it accepts, and says nothing
	_, err = Connect(t.Context(), Options{Address: l.Addr().String()})
	assert.ErrorContains(t, err, "cannot reach the Temporal server at "+l.Addr().String())
	assert.False(t, errors.As(err, new(*ConfigError)))
}

// cloud is a hosted Temporal: it wants an API key, and has no operator service.
type cloud struct {
	workflowservice.UnimplementedWorkflowServiceServer
}

func (cloud) DescribeNamespace(ctx context.Context, _ *workflowservice.DescribeNamespaceRequest) (*workflowservice.DescribeNamespaceResponse, error) {
	if key := metadata.ValueFromIncomingContext(ctx, "authorization"); len(key) != 1 || key[0] != "Bearer right-key" {
		return nil, status.Error(codes.Unauthenticated, "bad key")
	}
	return &workflowservice.DescribeNamespaceResponse{}, nil
}

func (cloud) CountWorkflowExecutions(_ context.Context, r *workflowservice.CountWorkflowExecutionsRequest) (*workflowservice.CountWorkflowExecutionsResponse, error) {
	if r.GetNamespace() != "prepared" {
		return nil, status.Error(codes.InvalidArgument, "unknown search attribute")
	}
	return &workflowservice.CountWorkflowExecutionsResponse{}, nil
}

// serveCloud demands mutual TLS. One self-signed certificate serves both ends.
func serveCloud(t *testing.T) (address, certFile, keyFile string) {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(t, err)
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}
	certDER, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	require.NoError(t, err)
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	require.NoError(t, err)
	certFile, keyFile = filepath.Join(t.TempDir(), "cert"), filepath.Join(t.TempDir(), "key")
	require.NoError(t, os.WriteFile(certFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certDER}), 0o600))
	require.NoError(t, os.WriteFile(keyFile, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER}), 0o600))
	pair, err := tls.LoadX509KeyPair(certFile, keyFile)
	require.NoError(t, err)
	trusted := x509.NewCertPool()
	trusted.AddCert(pair.Leaf)

	server := grpc.NewServer(grpc.Creds(credentials.NewTLS(&tls.Config{
		Certificates: []tls.Certificate{pair}, ClientCAs: trusted, ClientAuth: tls.RequireAndVerifyClientCert,
	})))
	workflowservice.RegisterWorkflowServiceServer(server, cloud{})
	l, err := net.Listen("tcp", anyPort)
	require.NoError(t, err)
	go func() { _ = server.Serve(l) }()
	t.Cleanup(server.Stop)
	return l.Addr().String(), certFile, keyFile
}

func TestMutualTLSAndAPIKey(t *testing.T) {
	address, certFile, keyFile := serveCloud(t)
	o := Options{Address: address, Namespace: "default"}
	refusal := func() error {
		_, err := Connect(t.Context(), o)
		require.Error(t, err)
		assert.NotContains(t, err.Error(), "wrong-key")
		return err
	}
	assert.ErrorContains(t, refusal(), "set TEMPORAL_TLS=true")

	t.Setenv("TEMPORAL_API_KEY", "wrong-key")
	assert.ErrorContains(t, refusal(), "unknown authority")

	t.Setenv("TEMPORAL_TLS_SERVER_CA_CERT_PATH", certFile+".absent")
	assert.ErrorAs(t, refusal(), new(*ConfigError))

	t.Setenv("TEMPORAL_TLS_SERVER_CA_CERT_PATH", certFile)
	t.Setenv("TEMPORAL_TLS_CLIENT_CERT_PATH", certFile)
	t.Setenv("TEMPORAL_TLS_CLIENT_KEY_PATH", keyFile)
	assert.ErrorContains(t, refusal(), "denies access")

	t.Setenv("TEMPORAL_API_KEY", "right-key")
	assert.False(t, connect(t, o).EnsureSearchAttributes(t.Context()))
	t.Setenv("TEMPORAL_NAMESPACE", "prepared")
	assert.True(t, connect(t, o).EnsureSearchAttributes(t.Context()))
}

func TestAProfileIsReadOnlyOnRequest(t *testing.T) {
	t.Setenv("HOME", t.TempDir())
	t.Setenv("XDG_CONFIG_HOME", "")
	home, err := os.UserConfigDir()
	require.NoError(t, err)
	require.NoError(t, os.MkdirAll(filepath.Join(home, "temporalio"), 0o700))
	require.NoError(t, os.WriteFile(filepath.Join(home, "temporalio", "temporal.toml"), []byte("[profile.default]\napi_key = \"k\"\n"), 0o600))
	o := Options{Address: "127.0.0.1:7233", Log: zap.NewNop()}

	options, err := externalOptions(o)
	require.NoError(t, err)
	assert.Nil(t, options.Credentials)

	t.Setenv("TEMPORAL_PROFILE", "default")
	options, err = externalOptions(o)
	require.NoError(t, err)
	assert.NotNil(t, options.Credentials)
}
