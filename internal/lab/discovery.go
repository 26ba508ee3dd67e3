package lab

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	annotationFeatureLabels = "nfd.node.kubernetes.io/feature-labels"
	labelGPUDriver          = "nvidia.com/cuda.driver-version.full"
)

// GPUDriver is the version that a tray loads unless a [Fault] names another.
const GPUDriver = "580.95.05"

func (h *host) gpuDriver() string { return cmp.Or(h.fault.GPUDriver, GPUDriver) }

// LoadGPUDriver puts the tray on another GPU driver for good, and waits until feature discovery has said so.
func (t *Tray) LoadGPUDriver(ctx context.Context, version string) error {
	t.enqueue(func(h *host) { h.armed.GPUDriver, h.fault.GPUDriver = version, version })
	return until(ctx, "the GPU driver's label", func() bool {
		node := t.Node()
		return node != nil && node.Labels[labelGPUDriver] == version
	})
}

type nodeFeature struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		Labels map[string]string `json:"labels"`
	} `json:"spec"`
}

func (h *host) timestamp() string { return strconv.FormatInt(h.clock().Unix(), 10) }

// stepClock is NTP, at the worst moment.
func (h *host) stepClock() {
	if h.fault.ClockSteps && h.fault.ClockJump != 0 {
		h.truth.record(Fact{Step: ClockStepped, Sent: time.Now(), What: h.fault.ClockJump.String()})
		h.fault.ClockJump = 0
		h.lease.resume(h.skew)
	}
}

// runDiscovery is GPU feature discovery, which stamps its labels once per process.
func (h *host) runDiscovery(ctx context.Context, run *podRun) error {
	if run.program.timestamp == "" {
		h.stepClock()
		run.program.timestamp = h.timestamp()
	}
	features := h.discover(run.program.timestamp)
	if run.program.published && maps.Equal(features, h.features) {
		return nil
	}
	if !h.install.FeatureFile {
		if err := h.writeNodeFeature(ctx, run.pod, features); err != nil {
			return err
		}
	}
	if maps.Equal(features, h.applied) && features[LabelClique] != "" {
		h.truth.note(LabelPublished, time.Now()) // It has published, and nothing shows it.
	}
	run.program.published, h.features = true, features
	return nil
}

func (h *host) discover(timestamp string) map[string]string {
	features := map[string]string{
		"nvidia.com/gpu.product": "NVIDIA-GB200",
		"nvidia.com/gpu.count":   strconv.Itoa(h.gpus()),
		labelGPUDriver:           h.gpuDriver(),
	}
	if !h.install.NoTimestamp {
		features[LabelTimestamp] = timestamp
	}
	if !h.fault.NoCliqueLabel {
		features[LabelClique] = h.clique()
	}
	return features
}

// stopDiscovery deletes the feature file. A NodeFeature stays.
func (h *host) stopDiscovery(ctx context.Context) error {
	if !h.install.FeatureFile {
		return nil
	}
	h.features = nil
	return h.applyFeatures(ctx)
}

func newNodeFeature(name, node string, labels map[string]string) nodeFeature {
	feature := nodeFeature{
		TypeMeta:   metav1.TypeMeta{APIVersion: NodeFeatures.GroupVersion().String(), Kind: "NodeFeature"},
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{"nfd.node.kubernetes.io/node-name": node}},
	}
	feature.Spec.Labels = labels
	return feature
}

func (h *host) writeNodeFeature(ctx context.Context, pod *corev1.Pod, labels map[string]string) error {
	feature := newNodeFeature("nvidia-features-for-"+h.Name, h.Name, labels)
	feature.OwnerReferences = append(slices.Clone(pod.OwnerReferences), metav1.OwnerReference{APIVersion: "v1", Kind: "Pod", Name: pod.Name, UID: pod.UID})
	client := h.lab.As(byGFD).Dynamic.Resource(NodeFeatures).Namespace(pod.Namespace)
	live, err := client.Get(ctx, feature.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return errOf(client.Create(ctx, encode(&feature), metav1.CreateOptions{}))
	}
	if err != nil {
		return err
	}
	feature.ResourceVersion = live.GetResourceVersion()
	return errOf(client.Update(ctx, encode(&feature), metav1.UpdateOptions{}))
}

// applyFeatures is nfd-master. It writes only when the features change or the
// Node is new, and then it may be applying what an earlier boot found.
func (h *host) applyFeatures(ctx context.Context) error {
	if h.fault.NFDStalls || maps.Equal(h.features, h.applied) {
		return nil
	}
	labels := fields{}
	for key := range h.applied {
		labels[key] = nil
	}
	for key, value := range h.features {
		labels[key] = value
	}
	owned := strings.Join(slices.Sorted(maps.Keys(h.features)), ",")
	patch := mustJSON(fields{"metadata": fields{"labels": labels, "annotations": fields{annotationFeatureLabels: owned}}})
	sent := time.Now()
	if err := h.patchNode(ctx, h.lab.As(byNFD), patch); err != nil {
		return err
	}
	h.applied = h.features
	if h.features[LabelClique] != "" && h.programUp(DiscoveryPod) {
		h.truth.note(LabelPublished, sent)
	}
	return nil
}
