package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/rejoin/rejoin/internal/config"
	"github.com/rejoin/rejoin/internal/hostqual"
)

// verifyHost holds the flags of the verify-host command.
type verifyHost struct {
	inputs  hostqual.Inputs
	options hostqual.Options

	documentOnly bool
	file         string

	publish                 bool
	node                    string
	nodeTimeout             time.Duration
	kubeconfig, kubeContext string
}

// hostReport is what verify-host prints.
type hostReport struct {
	hostqual.Result
	PublishError string `json:"publish_error,omitempty"`
}

func newVerifyHostCommand() *cobra.Command {
	var v verifyHost
	cmd := &cobra.Command{
		Use:   "verify-host",
		Short: "Check this host against its image's host contract",
		Long: `Check this host against one exact host contract: the document that its image
producer wrote, pinned by your digest, and the live facts that go with it.
It only reads the host, and a fact that it cannot read is a failure.

The five inputs come from flags, else from host_contract in the configuration.
Exits 0 if the host qualifies, and 1 if it does not or --publish fails.`,
		Example: `  rejoin verify-host --config /etc/rejoin/rejoin.yaml --kubernetes-version v1.34.2
  rejoin verify-host --publish --node gb200-r1-01 --kubeconfig /etc/kubernetes/kubelet.conf
  rejoin verify-host --document-only --file nvidia-gpu-operator.json`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return v.run(cmd) },
	}
	f := cmd.Flags()
	f.StringVar(&v.inputs.Profile, "profile", "", "name of the host profile")
	f.StringVar(&v.inputs.ProfileVersion, "profile-version", "", "version of the host profile")
	f.StringVar(&v.inputs.ContractVersion, "contract-version", "", "version of the contract")
	f.StringVar(&v.inputs.Artifact, "artifact", "", "path of the document, as the host sees it")
	f.StringVar(&v.inputs.Digest, "digest", "", "digest of the document (sha256:...), from its producer")
	f.StringVar(&v.options.Root, "root", "/", "directory where the host's root is mounted")
	f.StringVar(&v.options.KubernetesVersion, "kubernetes-version", "", "version of the cluster (default: the API server's with --publish, else not checked)")
	f.DurationVar(&v.options.RetryFor, "retry-for", 0, "how long the live facts of a booting host may take to become right")
	f.BoolVar(&v.documentOnly, "document-only", false, "check the document and no live fact; the best status is Unknown")
	f.StringVar(&v.file, "file", "", "with --document-only, a copy of the document, with its sidecar beside it")
	f.BoolVar(&v.publish, "publish", false, "set the condition "+hostqual.Condition+" on the Node")
	f.StringVar(&v.node, "node", "", "with --publish, the name of this host's Node")
	f.DurationVar(&v.nodeTimeout, "node-timeout", 5*time.Minute, "with --publish, how long to wait for the Node to exist")
	return cmd
}

func (v *verifyHost) run(cmd *cobra.Command) error {
	format, _ := cmd.Flags().GetString("output")
	if err := v.checkFlags(cmd, format); err != nil {
		return err
	}
	if err := v.configure(cmd); err != nil {
		return err
	}
	var report hostReport
	switch {
	case v.documentOnly:
		report.Result = hostqual.VerifyDocument(v.inputs, v.options, v.file)
	case v.publish:
		node, err := v.connect()
		if err != nil {
			return err
		}
		if report.Result, err = v.verifyAndPublish(cmd.Context(), node); err != nil {
			report.PublishError = err.Error()
			fmt.Fprintf(cmd.ErrOrStderr(), "rejoin: %s was not published: %v\n", hostqual.Condition, err)
		}
	default:
		report.Result = hostqual.Verify(cmd.Context(), v.inputs, v.options)
	}
	if err := report.print(cmd.OutOrStdout(), format); err != nil {
		return err
	}
	if report.Status == hostqual.StatusFalse || report.PublishError != "" {
		return exitCode(1)
	}
	return nil
}

func (v *verifyHost) checkFlags(cmd *cobra.Command, format string) error {
	dryRun, _ := cmd.Flags().GetBool("dry-run")
	switch {
	case v.publish && dryRun:
		return errors.New("--publish writes to the Node, so it has no dry run; without it verify-host changes nothing")
	case format != "" && format != "text" && format != "json":
		return fmt.Errorf("verify-host prints text or json, not %q", format)
	case v.options.Root == "":
		return errors.New("--root is empty; leave it out to check this machine")
	case v.publish && v.documentOnly:
		return errors.New("--document-only says nothing of a host, so it cannot --publish")
	case v.publish != (v.node != ""):
		return errors.New("--publish and --node NAME go together")
	case v.file != "" && !v.documentOnly:
		return errors.New("--file needs --document-only; a host's own document is always at --artifact")
	case v.file != "" && cmd.Flags().Changed("root"):
		return errors.New("--file and --root both say where the document is; give one")
	}
	return nil
}

// configure fills in from the configuration what no flag gave. With five
// inputs in flags and nothing to publish, it reads no file.
func (v *verifyHost) configure(cmd *cobra.Command) error {
	flags := cmd.Flags()
	cfg := &config.Config{}
	in := &v.inputs
	if v.publish || in.Profile == "" || in.ProfileVersion == "" || in.ContractVersion == "" || in.Artifact == "" || in.Digest == "" {
		file, _ := flags.GetString("config")
		var err error
		if cfg, err = config.Load(file, flags); err != nil {
			return err
		}
	}
	v.kubeconfig, v.kubeContext = cfg.Kubeconfig, cfg.Context

	var absent []string
	for _, input := range []struct {
		flag       string
		value      *string
		configured string
	}{
		{"profile", &in.Profile, cfg.HostContract.Profile},
		{"profile-version", &in.ProfileVersion, cfg.HostContract.ProfileVersion},
		{"contract-version", &in.ContractVersion, cfg.HostContract.ContractVersion},
		{"artifact", &in.Artifact, cfg.HostContract.Artifact},
		{"digest", &in.Digest, cfg.HostContract.Digest},
	} {
		if !flags.Changed(input.flag) {
			*input.value = input.configured
		}
		if *input.value == "" {
			absent = append(absent, "--"+input.flag)
		}
	}
	if len(absent) > 0 {
		return fmt.Errorf("verify-host needs %s; give all five inputs, as flags or under host_contract in the configuration",
			strings.Join(absent, ", "))
	}
	return nil
}

func (v *verifyHost) connect() (*hostqual.Node, error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = v.kubeconfig
	rules.MigrationRules = nil // they would write on the host
	overrides := &clientcmd.ConfigOverrides{CurrentContext: v.kubeContext}
	restConfig, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, overrides).ClientConfig()
	if err != nil {
		return nil, fmt.Errorf("--publish needs a kubeconfig, such as the kubelet's: %w", err)
	}
	return hostqual.NewNode(restConfig, v.node)
}

// verifyAndPublish waits for the Node first, so that what it publishes is
// fresh. It returns the host's verdict even if that could not be published.
func (v *verifyHost) verifyAndPublish(ctx context.Context, node *hostqual.Node) (hostqual.Result, error) {
	options := v.options
	err := node.Await(ctx, v.nodeTimeout)
	if err == nil && options.KubernetesVersion == "" {
		options.KubernetesVersion, err = node.ClusterVersion(ctx)
	}
	result := hostqual.Verify(ctx, v.inputs, options)
	if err == nil {
		err = node.Publish(ctx, result)
	}
	return result, err
}

func (r hostReport) print(w io.Writer, format string) error {
	if format == "json" {
		encoder := json.NewEncoder(w)
		encoder.SetIndent("", "  ")
		encoder.SetEscapeHTML(false)
		return encoder.Encode(r)
	}
	lines := []string{fmt.Sprintf("%s=%s (%s)", r.Condition, r.Status, r.Reason)}
	for _, f := range r.Failures {
		lines = append(lines, f.Error())
	}
	if len(r.Failures) == 0 {
		lines = append(lines, strings.Split(r.Message, "; ")...)
	}
	_, err := fmt.Fprintln(w, strings.Join(lines, "\n  "))
	return err
}
