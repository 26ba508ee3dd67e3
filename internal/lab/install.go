package lab

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

const pluginContainer = "compute-domains"

var tolerateGPUs = []corev1.Toleration{{Key: string(resourceGPU), Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoSchedule}}

// install is one installation of the driver and of feature discovery, on the nodes labelled for it.
type install struct {
	Driver
	id          string
	provisioned sync.Map    // domain UIDs
	restarted   atomic.Bool // somebody has deleted its controller's pod
}

func (l *Lab) newInstall(driver Driver, rack string, first bool) (*install, error) {
	in := &install{Driver: driver, id: rack}
	in.Generation = cmp.Or(in.Generation, V0_5)
	switch {
	case !slices.Contains(Generations, in.Generation):
		return nil, fmt.Errorf("there is no driver generation %q: choose one of %v", in.Generation, Generations)
	case in.before(V0_5) && (in.Mode != "" || in.Publisher != FeatureDiscovery):
		return nil, fmt.Errorf("driver %s has no IMEX mode and publishes no label: choose %s", in.Generation, V0_5)
	case l.opts.NoCliqueCRD && in.usesCliques():
		return nil, fmt.Errorf("driver %s needs the ComputeDomainClique CRD, which this lab leaves out", in.Generation)
	case l.opts.NoNodeFeatureCRD && !in.FeatureFile && in.Publisher != DriverPlugin:
		return nil, errors.New("this lab leaves out the NodeFeature CRD, so feature discovery must write a file")
	}
	if in.Namespace == "" {
		in.Namespace = in.chart()
		if in.Operator {
			in.Namespace = "gpu-operator"
		}
		if !first {
			in.Namespace += "-" + rack
		}
	}
	return in, nil
}

// installFor returns the install that serves a namespace. An only install serves them all.
func (l *Lab) installFor(namespace string) *install {
	l.mu.Lock()
	defer l.mu.Unlock()
	if in := l.installs[namespace]; in != nil {
		return in
	}
	var only *install
	for _, in := range l.installs {
		if only != nil && only != in {
			return nil
		}
		only = in
	}
	return only
}

func (in *install) before(g Generation) bool {
	return slices.Index(Generations, in.Generation) < slices.Index(Generations, g)
}

func (in *install) usesCliques() bool { return !in.before(V25_12) && !in.NoCliques }
func (in *install) hostManaged() bool { return in.Mode == "hostManaged" }

func (in *install) chart() string {
	if in.before(V0_4) {
		return "nvidia-dra-driver-gpu"
	}
	return "dra-driver-nvidia-gpu"
}

func (in *install) image() string {
	tag := map[Generation]string{V25_3: "25.3.2", V25_8: "25.8.1", V25_12: "25.12.0", V0_4: "0.4.1", V0_5: "0.5.0"}[in.Generation]
	return "registry.example.com/nvidia/" + in.chart() + ":v" + tag
}

// component returns the name and pod labels of "controller" or "kubelet-plugin".
func (in *install) component(part string) (name string, labels map[string]string) {
	if in.Operator {
		name = "nvidia-dra-driver-" + part
		return name, map[string]string{"app": name}
	}
	return in.chart() + "-" + part, map[string]string{in.chart() + "-component": part}
}

func (in *install) manager() string {
	if in.Operator {
		return "gpu-operator"
	}
	return "helm"
}

func (in *install) env() (env []corev1.EnvVar) {
	if !in.before(V0_5) {
		env = append(env, corev1.EnvVar{Name: "IMEX_MODE", Value: cmp.Or(in.Mode, "driverManaged")})
	}
	if in.NoCliques {
		env = append(env, corev1.EnvVar{Name: "FEATURE_GATES", Value: "ComputeDomainCliques=false"})
	}
	return append(env, fromField("NAMESPACE", "metadata.namespace"))
}

func fromField(name, path string) corev1.EnvVar {
	return corev1.EnvVar{Name: name, ValueFrom: &corev1.EnvVarSource{FieldRef: &corev1.ObjectFieldSelector{FieldPath: path}}}
}

func (in *install) controller() *appsv1.Deployment {
	name, labels := in.component("controller")
	return newDeployment(name, labels, 1, corev1.PodSpec{
		NodeSelector: map[string]string{labelSystem: "true"},
		Containers:   []corev1.Container{{Name: "compute-domain", Image: in.image(), Command: []string{byController, "-v", "4"}, Env: in.env()}},
	})
}

func (in *install) plugin() *appsv1.DaemonSet {
	env := append(in.env(), fromField("NODE_NAME", "spec.nodeName"))
	if !in.before(V0_5) {
		env = append(env, corev1.EnvVar{Name: "GPU_CLIQUE_LABEL_ENABLED", Value: fmt.Sprint(in.Publisher != FeatureDiscovery)})
	}
	name, labels := in.component("kubelet-plugin")
	return newDaemonSet(name, labels, in.onTrays(corev1.Container{
		Name: pluginContainer, Image: in.image(), Env: env,
		Command: []string{"bash", "-c"}, Args: []string{byPlugin + " -v 4"},
	}))
}

func (in *install) discovery() *appsv1.DaemonSet {
	env := []corev1.EnvVar{{Name: "USE_NODE_FEATURE_API", Value: fmt.Sprint(!in.FeatureFile)}, fromField("NODE_NAME", "spec.nodeName")}
	if in.NoTimestamp {
		env = append(env, corev1.EnvVar{Name: "GFD_NO_TIMESTAMP", Value: "true"})
	}
	return newDaemonSet(byGFD, map[string]string{"app": byGFD}, in.onTrays(corev1.Container{
		Name: byGFD, Image: "registry.example.com/nvidia/k8s-device-plugin:v0.19.0", Command: []string{byGFD}, Env: env,
	}))
}

func (in *install) daemonSets() []*appsv1.DaemonSet {
	if in.Publisher == DriverPlugin {
		return []*appsv1.DaemonSet{in.plugin()}
	}
	return []*appsv1.DaemonSet{in.plugin(), in.discovery()}
}

func (in *install) onTrays(c corev1.Container) corev1.PodSpec {
	return corev1.PodSpec{NodeSelector: map[string]string{LabelDriver: in.id}, Tolerations: tolerateGPUs, Containers: []corev1.Container{c}}
}

func (l *Lab) deploy(ctx context.Context, in *install) error {
	if err := l.createNamespace(ctx, in.Namespace); err != nil {
		return err
	}
	apps := l.As(in.manager()).AppsV1()
	if _, err := apps.Deployments(in.Namespace).Create(ctx, in.controller(), metav1.CreateOptions{}); err != nil {
		return err
	}
	for _, set := range in.daemonSets() {
		if _, err := apps.DaemonSets(in.Namespace).Create(ctx, set, metav1.CreateOptions{}); err != nil {
			return err
		}
	}
	if in.Toolkit {
		return l.deployToolkit(ctx, in)
	}
	return nil
}

func podTemplate(labels map[string]string, spec corev1.PodSpec) corev1.PodTemplateSpec {
	return corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: labels}, Spec: spec}
}

func newDaemonSet(name string, labels map[string]string, spec corev1.PodSpec) *appsv1.DaemonSet {
	return &appsv1.DaemonSet{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels},
		Spec: appsv1.DaemonSetSpec{
			Selector: &metav1.LabelSelector{MatchLabels: labels}, Template: podTemplate(labels, spec),
			UpdateStrategy: appsv1.DaemonSetUpdateStrategy{RollingUpdate: &appsv1.RollingUpdateDaemonSet{MaxUnavailable: new(intstr.FromString("100%"))}},
		},
	}
}

func newDeployment(name string, labels map[string]string, replicas int32, spec corev1.PodSpec) *appsv1.Deployment {
	return &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels},
		Spec:       appsv1.DeploymentSpec{Replicas: &replicas, Selector: &metav1.LabelSelector{MatchLabels: labels}, Template: podTemplate(labels, spec)},
	}
}
