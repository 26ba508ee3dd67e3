package controlplane

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"os"
	"time"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/keyutil"
)

// credentials are made afresh for each control plane. The one key serves TLS
// and signs ServiceAccount tokens.
type credentials struct {
	cert, key []byte
	token     string
}

func newCredentials() (credentials, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return credentials{}, err
	}
	template := &x509.Certificate{
		Subject:               pkix.Name{CommonName: "rejoin-lab"},
		NotBefore:             time.Now().Add(-time.Hour),
		NotAfter:              time.Now().AddDate(1, 0, 0),
		IPAddresses:           []net.IP{net.IPv4(127, 0, 0, 1)},
		KeyUsage:              x509.KeyUsageDigitalSignature | x509.KeyUsageCertSign,
		IsCA:                  true,
		BasicConstraintsValid: true,
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return credentials{}, err
	}
	keyPEM, err := keyutil.MarshalPrivateKeyToPEM(key)
	return credentials{
		cert:  pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}),
		key:   keyPEM,
		token: rand.Text(),
	}, err
}

func (p *Plane) writeCredentials() error {
	return errors.Join(
		os.WriteFile(p.path("tls.crt"), p.credentials.cert, 0o600),
		os.WriteFile(p.path("tls.key"), p.credentials.key, 0o600),
		os.WriteFile(p.path("tokens.csv"), fmt.Appendf(nil, "%s,admin,admin,system:masters\n", p.credentials.token), 0o600),
	)
}

// Access is a way into the cluster: an address and an identity.
type Access struct {
	Server string
	CA     []byte
	Token  string
}

// WriteKubeconfig writes a kubeconfig whose only context is "rejoin-lab".
func (a Access) WriteKubeconfig(path string) error {
	const name = "rejoin-lab"
	return clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{name: {Server: a.Server, CertificateAuthorityData: a.CA}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{name: {Token: a.Token}},
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: name}},
		CurrentContext: name,
	}, path)
}
