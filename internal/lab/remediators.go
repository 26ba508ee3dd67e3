package lab

import (
	"context"
	"errors"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// standIn is the Deployment of a remediator, as its chart labels it.
func standIn(name string, c corev1.Container) *appsv1.Deployment {
	c.Name, c.Image = name, "registry.example.com/"+name+":v1"
	labels := map[string]string{"app.kubernetes.io/name": name}
	return newDeployment(name, labels, 1, corev1.PodSpec{NodeSelector: map[string]string{labelSystem: "true"}, Containers: []corev1.Container{c}})
}

// InstallRemediators installs stand-ins for Medik8s, cluster-autoscaler,
// Karpenter and kured. They can be found, and act on nothing.
func (l *Lab) InstallRemediators(ctx context.Context) (uninstall func(context.Context) error, err error) {
	const namespace = "remediators"
	err = l.createNamespace(ctx, namespace)
	apps := l.As("helm").AppsV1()
	for _, name := range []string{"node-healthcheck-operator", "cluster-autoscaler", "karpenter"} {
		err = errors.Join(err, errOf(apps.Deployments(namespace).Create(ctx, standIn(name, corev1.Container{}), metav1.CreateOptions{})))
	}
	kured := standIn("kured", corev1.Container{})
	err = errors.Join(err, errOf(apps.DaemonSets(namespace).Create(ctx, newDaemonSet(kured.Name, kured.Labels, kured.Spec.Template.Spec), metav1.CreateOptions{})))
	return func(ctx context.Context) error {
		return errors.Join(
			apps.Deployments(namespace).DeleteCollection(ctx, metav1.DeleteOptions{}, metav1.ListOptions{}),
			apps.DaemonSets(namespace).DeleteCollection(ctx, metav1.DeleteOptions{}, metav1.ListOptions{}))
	}, err
}
