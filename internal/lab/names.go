package lab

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
	labelGPUs         = "nvidia.com/gpu.present"
	labelControlPlane = "node-role.kubernetes.io/control-plane"
)

// Labels that keep side-by-side racks apart.
const (
	// LabelRack is on every node of a rack, with the rack's name.
	LabelRack = "lab.example.com/rack"
	// LabelDriver is what the DaemonSets of a driver installation select.
	LabelDriver = "lab.example.com/driver"

	labelSystem = "lab.example.com/system"
)
