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
	_, err := contractFor(in)
	return err
}

// contract is all that differs between the supported hosts.
type contract struct {
	profile, profileVersion, version, artifact string

	resultVersion  string
	kernel, driver string
	osIDs          []string // ID in os-release
	osVersion      string   // VERSION_ID in os-release
	ownFields      func(contract) []field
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

// contractFor never guesses: the inputs must all be one contract's.
func contractFor(in Inputs) (contract, error) {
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

// identity lists the fields that say which contract a document is of.
func (c contract) identity() []field {
	return []field{
		equal("profile", c.profile),
		equal("profileVersion", c.profileVersion),
		equal("contractVersion", c.version),
		equal("schemaVersion", int64(1)),
	}
}

// fields lists every leaf of the contract's document, in the order in which
// failures are reported: the producer's own verdict comes first.
func (c contract) fields() []field {
	return slices.Concat(c.identity(), []field{
		equal("acceptance.status", "qualified"),
		exactly("acceptance.failClosedReasons"),
		equal("acceptance.contractVersion", c.version),
		equal("acceptance.resultVersion", c.resultVersion),
		nonBlank("acceptance.qualifiedAt").orNull(),
		equal("acceptance.evidence.gpuCount", int64(gpuCount)).orNull(),
		equal("acceptance.evidence.fourGpuDetected", true),
		equal("acceptance.evidence.localNvlink.checked", true),
		equal("acceptance.evidence.localNvlink.healthy", true),
		nonBlank("acceptance.evidence.localNvlink.evidence").orNull(),
		equal("acceptance.evidence.multiNodeNvlinkClaimed", false),

		equal("architecture", "arm64"),
		nonBlank("image.id").orNull(),
		nonBlank("image.version").orNull(),
		rule("image.digest", digestForm, digestPattern.MatchString).orNull(),

		equal("distro.kernel", c.kernel),
		equal("driver.branch", "580"),
		equal("driver.version", c.driver),
		equal("driver.userspaceVersion", c.driver),

		exactly("imex.expectedPaths", imexPath, imexCtl),
		equal("imex.lifecycleOwner", "gpu-operator-dra-driverManaged"),
		equal("imex.service.name", imexUnit),
		equal("imex.service.enabled", false),
		equal("imex.service.masked", true),

		equal("toolkit.minimumVersion", "1.18.0"),
		equal("toolkit.ready", true),
		equal("containerRuntime.name", "containerd"),
		equal("containerRuntime.minimumVersion", "2.0.0"),
		equal("containerRuntime.cdiEnabled", true),

		includes("prerequisites.requiredFiles", smiPath, imexPath, imexCtl),
		includes("prerequisites.requiredServices", "containerd.service", "nvidia-fabricmanager.service", imexUnit),
		includes("prerequisites.requiredDevices", "/dev/nvidia0", "/dev/nvidia1", "/dev/nvidia2", "/dev/nvidia3",
			"/dev/nvidiactl", "/dev/nvidia-uvm", "/dev/nvidia-caps"),
		includes("prerequisites.requiredKernelModules", "nvidia", "nvidia_drm", "nvidia_modeset", "nvidia_uvm",
			"mana", "mana_ib", "gdma"),
	}, c.ownFields(c), []field{
		equal("integrity.artifactPath", c.artifact),
		equal("integrity.canonicalization", "RFC8785-JCS"),
		equal("integrity.encoding", "UTF-8-without-BOM"),
		equal("integrity.trailingNewline", false),
		equal("integrity.digestAlgorithm", "sha256"),
		equal("integrity.digestSidecar", path.Base(c.artifact)+".sha256"),
		equal("authenticity.status", "verified"),
		equal("authenticity.requiredBeforeRelease", true),
	})
}
