package lab

import (
	"encoding/json"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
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

// errOf drops the object that a write returns.
func errOf[T any](_ T, err error) error { return err }
