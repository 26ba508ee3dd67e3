package lab

import (
	"encoding/json"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
)

// The field managers of the simulated components.
const (
	byKubelet    = "kubelet"
	byController = "compute-domain-controller"
	byPlugin     = "compute-domain-kubelet-plugin"
	byDaemon     = "compute-domain-daemon"
	byGFD        = "gpu-feature-discovery"
	byNFD        = "nfd-master"
	byLab        = "rejoin-lab"
)

// Labels that the real components write.
const (
	LabelClique    = "nvidia.com/gpu.clique"
	LabelTimestamp = "nvidia.com/gfd.timestamp"
	LabelDomain    = "resource.nvidia.com/computeDomain"

	labelPodClique    = LabelDomain + ".cliqueID"
	labelControlPlane = "node-role.kubernetes.io/control-plane"
)

// Labels that keep side-by-side racks apart.
const (
	// LabelRack is on every node of a rack, with the rack's name.
	LabelRack = "lab.example.com/rack"

	labelInstall = "lab.example.com/driver"
	labelSystem  = "lab.example.com/system"
)

// Client acts on the cluster under one field manager.
type Client struct {
	kubernetes.Interface
	Dynamic dynamic.Interface
}

// As returns an administrator's client whose writes are recorded under manager.
func (l *Lab) As(manager string) Client {
	l.mu.Lock()
	defer l.mu.Unlock()
	if client, ok := l.clients[manager]; ok {
		return client
	}
	config := rest.CopyConfig(l.plane.RESTConfig())
	config.UserAgent = manager + "/v0.0.0 (linux/arm64)" // The API server takes the manager from here.
	client := Client{kubernetes.NewForConfigOrDie(config), dynamic.NewForConfigOrDie(config)}
	l.clients[manager] = client
	return client
}

// fields is a JSON object: a patch, or a custom resource.
type fields = map[string]any

func mustJSON(v any) []byte {
	data, err := json.Marshal(v)
	if err != nil {
		panic(err) // Only the lab's own literals come here.
	}
	return data
}

// labelPatch sets a label, or with a nil value removes it.
func labelPatch(key string, value *string) []byte {
	return mustJSON(fields{"metadata": fields{"labels": fields{key: value}}})
}

func unlessGone(err error) error {
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

// created is the outcome of a Create for which an existing object is as good.
func created[T any](_ T, err error) error {
	if apierrors.IsAlreadyExists(err) {
		return nil
	}
	return err
}

// failure drops the object that a write returns.
func failure[T any](_ T, err error) error { return err }
