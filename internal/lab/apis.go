package lab

import (
	"context"
	_ "embed"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/yaml"
)

// The custom resources that the lab serves.
var (
	Domains      = schema.GroupVersionResource{Group: "resource.nvidia.com", Version: "v1beta1", Resource: "computedomains"}
	Cliques      = Domains.GroupVersion().WithResource("computedomaincliques")
	NodeFeatures = schema.GroupVersionResource{Group: "nfd.k8s-sigs.io", Version: "v1alpha1", Resource: "nodefeatures"}
	TrainingJobs = schema.GroupVersionResource{Group: "lab.example.com", Version: "v1", Resource: "trainingjobs"}

	crds = schema.GroupVersionResource{Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions"}
)

const (
	domainDriver = "compute-domain.nvidia.com"
	gpuDriver    = "gpu.nvidia.com"
	channelClass = "compute-domain-default-channel.nvidia.com"
	daemonClass  = "compute-domain-daemon.nvidia.com"

	channelConfig = "ComputeDomainChannelConfig"
	daemonConfig  = "ComputeDomainDaemonConfig"
)

//go:embed apis.yaml
var crdManifests string

func (l *Lab) installAPIs(ctx context.Context) error {
	omitted := map[string]bool{
		Cliques.GroupResource().String():      l.opts.NoCliqueCRD,
		NodeFeatures.GroupResource().String(): l.opts.NoNodeFeatureCRD,
	}
	for manifest := range strings.SplitSeq(crdManifests, "\n---\n") {
		var crd unstructured.Unstructured
		if err := yaml.Unmarshal([]byte(manifest), &crd); err != nil {
			return err
		}
		if omitted[crd.GetName()] {
			continue
		}
		if err := l.installCRD(ctx, &crd); err != nil {
			return fmt.Errorf("install %s: %w", crd.GetName(), err)
		}
	}
	ofType := func(kind string) string {
		return fmt.Sprintf("device.driver == %[1]q && device.attributes[%[1]q].type == %[2]q", domainDriver, kind)
	}
	for name, selector := range map[string]string{
		channelClass: ofType("channel"),
		daemonClass:  ofType("daemon"),
		gpuDriver:    fmt.Sprintf("device.driver == %q", gpuDriver),
	} {
		class := &resourcev1.DeviceClass{
			ObjectMeta: metav1.ObjectMeta{Name: name},
			Spec:       resourcev1.DeviceClassSpec{Selectors: []resourcev1.DeviceSelector{{CEL: &resourcev1.CELDeviceSelector{Expression: selector}}}},
		}
		if err := created(l.As(byLab).ResourceV1().DeviceClasses().Create(ctx, class, metav1.CreateOptions{})); err != nil {
			return fmt.Errorf("install the device class %s (the lab needs Kubernetes 1.34 or later): %w", name, err)
		}
	}
	return nil
}

func (l *Lab) installCRD(ctx context.Context, crd *unstructured.Unstructured) error {
	client := l.As(byLab).Dynamic.Resource(crds)
	if _, err := client.Create(ctx, crd, metav1.CreateOptions{}); err != nil {
		return err
	}
	return until(ctx, "it to be served", func() bool {
		live, err := client.Get(ctx, crd.GetName(), metav1.GetOptions{})
		if err != nil {
			return false
		}
		var status struct {
			Status struct {
				Conditions []metav1.Condition `json:"conditions"`
			} `json:"status"`
		}
		decode(live, &status)
		return meta.IsStatusConditionTrue(status.Status.Conditions, "Established")
	})
}

func (l *Lab) createNamespace(ctx context.Context, name string) error {
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{
		Name: name, Labels: map[string]string{resourcev1.DRAAdminNamespaceLabelKey: "true"},
	}}
	core := l.As(byLab).CoreV1()
	if err := created(core.Namespaces().Create(ctx, namespace, metav1.CreateOptions{})); err != nil {
		return err
	}
	// No pod is admitted without this, and the controller that adds it may lag.
	account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Name: "default"}}
	return created(core.ServiceAccounts(name).Create(ctx, account, metav1.CreateOptions{}))
}
