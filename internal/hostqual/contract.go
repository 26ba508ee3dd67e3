package hostqual

import (
	"path"
	"regexp"
	"slices"
)

// Inputs name one contract and pin its document. All five are required, and
// are compared byte for byte.
type Inputs struct {
	Profile         string
	ProfileVersion  string
	ContractVersion string
	// Artifact is the document's path on the host, wherever that is mounted.
	Artifact string
	// Digest is the only trust anchor. It must come from the operator, never
	// from the host.
	Digest string
}

// CheckInputs reports whether the inputs name a known contract and a
// well-formed digest. It reads no file.
func CheckInputs(in Inputs) error {
	_, err := dispatch(in)
	return err
}

// contract is all that differs between the supported hosts.
type contract struct {
	profile, profileVersion, version, artifact string

	resultVersion  string
	kernel, driver string
	osIDs          []string // ID in os-release
	osVersion      string   // VERSION_ID in os-release
	own            func(contract) []field
}

const (
	gpuCount   = 4
	imexUnit   = "nvidia-imex.service"
	smiPath    = "/usr/bin/nvidia-smi"
	imexPath   = "/usr/bin/nvidia-imex"
	imexCtl    = "/usr/bin/nvidia-imex-ctl"
	digestForm = `"sha256:" and 64 lower-case hex digits`
)

var digestPattern = regexp.MustCompile(`^sha256:[0-9a-f]{64}$`)

func dispatch(in Inputs) (contract, error) {
	var c contract
	switch in.Profile {
	case azureLinux.profile:
		c = azureLinux
	case ubuntu.profile:
		c = ubuntu
	default:
		return contract{}, failure("profile", "is %s, want %q or %q", quote(in.Profile), azureLinux.profile, ubuntu.profile)
	}
	for _, input := range []struct{ name, got, want string }{
		{"profile version", in.ProfileVersion, c.profileVersion},
		{"contract version", in.ContractVersion, c.version},
		{"artifact", in.Artifact, c.artifact},
	} {
		if input.got != input.want {
			return contract{}, failure(input.name, "is %s, want %q for this profile", quote(input.got), input.want)
		}
	}
	if !digestPattern.MatchString(in.Digest) {
		return contract{}, failure("digest", "is %s, want %s", quote(in.Digest), digestForm)
	}
	return c, nil
}

// fields lists every leaf of the contract's document, in the order in which
// failures are reported: the producer's own verdict comes first.
func (c contract) fields() []field {
	return slices.Concat(c.identity(), c.acceptance(), c.platform(), c.own(c), c.integrity())
}

func (c contract) identity() []field {
	return []field{
		text("profile", c.profile),
		text("profileVersion", c.profileVersion),
		text("contractVersion", c.version),
		number("schemaVersion", 1),
	}
}

func (c contract) acceptance() []field {
	return []field{
		text("acceptance.status", "qualified"),
		exactly("acceptance.failClosedReasons"),
		text("acceptance.contractVersion", c.version),
		text("acceptance.resultVersion", c.resultVersion),
		nonBlank("acceptance.qualifiedAt").orNull(),
		number("acceptance.evidence.gpuCount", gpuCount).orNull(),
		flag("acceptance.evidence.fourGpuDetected", true),
		flag("acceptance.evidence.localNvlink.checked", true),
		flag("acceptance.evidence.localNvlink.healthy", true),
		nonBlank("acceptance.evidence.localNvlink.evidence").orNull(),
		flag("acceptance.evidence.multiNodeNvlinkClaimed", false),
	}
}

func (c contract) platform() []field {
	return []field{
		text("architecture", "arm64"),
		nonBlank("image.id").orNull(),
		nonBlank("image.version").orNull(),
		anyDigest("image.digest").orNull(),

		text("distro.kernel", c.kernel),
		text("driver.branch", "580"),
		text("driver.version", c.driver),
		text("driver.userspaceVersion", c.driver),

		exactly("imex.expectedPaths", imexPath, imexCtl),
		text("imex.lifecycleOwner", "gpu-operator-dra-driverManaged"),
		text("imex.service.name", imexUnit),
		flag("imex.service.enabled", false),
		flag("imex.service.masked", true),

		text("toolkit.minimumVersion", "1.18.0"),
		flag("toolkit.ready", true),
		text("containerRuntime.name", "containerd"),
		text("containerRuntime.minimumVersion", "2.0.0"),
		flag("containerRuntime.cdiEnabled", true),

		includes("prerequisites.requiredFiles", smiPath, imexPath, imexCtl),
		includes("prerequisites.requiredServices", "containerd.service", "nvidia-fabricmanager.service", imexUnit),
		includes("prerequisites.requiredDevices", "/dev/nvidia0", "/dev/nvidia1", "/dev/nvidia2", "/dev/nvidia3",
			"/dev/nvidiactl", "/dev/nvidia-uvm", "/dev/nvidia-caps"),
		includes("prerequisites.requiredKernelModules", "nvidia", "nvidia_drm", "nvidia_modeset", "nvidia_uvm",
			"mana", "mana_ib", "gdma"),
	}
}

func (c contract) integrity() []field {
	return []field{
		text("integrity.artifactPath", c.artifact),
		text("integrity.canonicalization", "RFC8785-JCS"),
		text("integrity.encoding", "UTF-8-without-BOM"),
		flag("integrity.trailingNewline", false),
		text("integrity.digestAlgorithm", "sha256"),
		text("integrity.digestSidecar", path.Base(c.artifact)+".sha256"),
		text("authenticity.status", "verified"),
		flag("authenticity.requiredBeforeRelease", true),
	}
}
