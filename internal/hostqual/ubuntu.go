package hostqual

var ubuntu = contract{
	profile:        "hillsboro-gb200-ubuntu-gpu-operator-ready",
	profileVersion: "v2026.10.14-1",
	version:        "hillsboro.ubuntu-nvidia-host-capabilities/v1",
	artifact:       "/etc/unbounded/host-capabilities/nvidia-gpu-operator-ubuntu.json",
	resultVersion:  "hillsboro-gb200-ubuntu-acceptance/v1",
	kernel:         "6.14.0-1009-azure-nvidia",
	driver:         "580.178.04",
	osIDs:          []string{"ubuntu"},
	osVersion:      "24.04",
	ownFields:      ubuntuFields,
}

func ubuntuFields(c contract) []field {
	const packaged = "580.178.04-0ubuntu0.24.04.1"
	toolkit := func(name, digest string) field {
		return equal(child("toolkit.packageDigests", name+"_1.19.1-1_arm64.deb"), digest)
	}
	return []field{
		equal("distro.name", "Ubuntu"),
		equal("distro.version", "24.04.4 LTS"),
		equal("distro.kernelHeaders", c.kernel).orNull(),

		equal("driver.installed", true),
		nonBlank("driver.installSource"),
		equal("driver.package", "nvidia-driver-580-server="+packaged),
		equal("driver.packageDigest", "sha256:e0876fd47d551c10e3e9a335f9e22e04bce19a58d801c6daf8a7c85f40f51c85"),
		equal("driver.repository", "http://ports.ubuntu.com/ubuntu-ports"),

		equal("fabricManager.installed", true),
		equal("fabricManager.package", "nvidia-fabricmanager-580"),
		equal("fabricManager.packageDigest", "sha256:74df86e252596e6c0ccfa04b513ba7c38437265d34473091d960f7da3a54cc39"),
		equal("fabricManager.version", packaged),

		equal("nscq.installed", true),
		equal("nscq.package", "libnvidia-nscq-580"),
		equal("nscq.packageDigest", "sha256:650634200fe95c7835dadfff2d578a42e592cbddc42ef5fb3dd2169d5122f00e"),
		equal("nscq.version", packaged),

		equal("imex.installed", true),
		equal("imex.architecture", "arm64"),
		equal("imex.package", "nvidia-imex"),
		equal("imex.packageDigest", "sha256:01d1bef149c56c1dc597b42baf92193241ff1d155f53d59c8d1de8ac968365b6"),
		equal("imex.repository", "https://developer.download.nvidia.com/compute/cuda/repos/ubuntu2404/sbsa/"),
		equal("imex.version", "580.178.04-1ubuntu1"),
		equal("imex.service.present", true),

		equal("toolkit.version", "1.19.1"),
		toolkit("libnvidia-container-tools", "sha256:39d83e766f0945fec049c17cbcf8af15eb95adb680c1a5f009a8b66ba35dd42e"),
		toolkit("libnvidia-container1", "sha256:6fee6070c90b76e83b29d0a9e7e714120e6baaa6b486fbeff856b3bcfbcaf430"),
		toolkit("nvidia-container-toolkit-base", "sha256:87455a740daa41743a3fca96ce89068347bdf020dc6c6377eeec484a8f64579f"),
		toolkit("nvidia-container-toolkit", "sha256:f929f638d1a1b85b976b883564c65d9eb7d62a9f484a4750e586a7f159012497"),

		equal("containerRuntime.version", "2.1.8"),
		equal("containerRuntime.binaryPath", "/usr/local/bin/containerd"),
		equal("containerRuntime.binaryDigest", "sha256:1492b1fa0de5cf6790b2a4a29b1721612deed8a31cb8f7fafeef31ee3fd09f63"),
		anyText("containerRuntime.package").orNull(),
		rule("containerRuntime.cdiSpecDirectories", "at least one directory, none empty", filled),

		equal("authenticity.attestation.statementType", "https://in-toto.io/Statement/v1"),
		equal("authenticity.attestation.predicateType", "https://slsa.dev/provenance/v1"),
		sameAs("authenticity.attestation.subjectDigest", "image.digest").orNull(),
		nonBlank("authenticity.attestation.reference").orNull(),
		nonBlank("authenticity.attestation.verifier").orNull(),
		equal("authenticity.attestation.verified", true),
	}
}
