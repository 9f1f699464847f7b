package cluster

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"headroom.internal/headroom/test/cluster/programs"
)

// Command prepares programs.Kubectl or programs.Plugin to run as the administrator, at the top of the checkout.
// A --kubeconfig argument makes it another user's.
func (c *Cluster) Command(ctx context.Context, program programs.Program, args ...string) (*exec.Cmd, error) {
	path, err := c.path(program)
	if err != nil {
		return nil, err
	}
	cmd := exec.CommandContext(ctx, path, args...)
	cmd.Dir, cmd.Env = c.Root, append(environment(c.Dir), "KUBECONFIG="+c.Kubeconfig)
	cmd.ExtraFiles = []*os.File{c.janitor.pipe} // it keeps a cache in the cluster's folder
	return cmd, nil
}

// Output is what a command printed. Warnings from the API server are in Stderr.
type Output struct{ Stdout, Stderr string }

// Kubectl runs kubectl as Command prepares it. An exit status but 0 is an error, which quotes Stderr.
func (c *Cluster) Kubectl(ctx context.Context, args ...string) (Output, error) {
	cmd, err := c.Command(ctx, programs.Kubectl, args...)
	if err != nil {
		return Output{}, err
	}
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err = cmd.Run(); err != nil {
		err = fmt.Errorf("kubectl %s: %w: %s", strings.Join(args, " "), err, stderr.String())
	}
	return Output{stdout.String(), stderr.String()}, err
}

// Apply applies a file, a folder or a kustomization on the server side, and waits until any new kinds are served.
// A relative path starts at the top of the checkout.
func (c *Cluster) Apply(ctx context.Context, path string) (Output, error) {
	if !filepath.IsAbs(path) {
		path = filepath.Join(c.Root, path)
	}
	source := "--filename="
	if _, err := os.Stat(filepath.Join(path, "kustomization.yaml")); err == nil {
		source = "--kustomize="
	}
	out, err := c.Kubectl(ctx, "apply", "--server-side", "--force-conflicts", source+path)
	if err == nil && strings.Contains(out.Stdout, "customresourcedefinition") {
		// kubectl gives up at once on a CRD that has no conditions yet, so it is asked again.
		err = Poll(ctx, "the CRDs to be established", func(ctx context.Context) error {
			_, err := c.Kubectl(ctx, "wait", "--for=condition=Established", "--timeout=5s", "crd", "--all")
			return err
		})
	}
	return out, err
}

// ApplyYAML is Apply for documents in memory.
func (c *Cluster) ApplyYAML(ctx context.Context, documents string) (Output, error) {
	path, err := c.WriteFile("manifest.yaml", []byte(documents))
	if err != nil {
		return Output{}, err
	}
	return c.Apply(ctx, path)
}

// InstallTopologyCRD installs NodeResourceTopology, which exporters need.
func (c *Cluster) InstallTopologyCRD(ctx context.Context) error {
	dir, err := programs.ModuleDir("github.com/k8stopologyawareschedwg/noderesourcetopology-api")
	if err != nil {
		return err
	}
	_, err = c.Apply(ctx, filepath.Join(dir, "manifests", "crd.yaml"))
	return err
}
