package cli

import (
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"headroom.internal/headroom/internal/cli/source"
)

// connected makes a command's RunE out of a function that needs the cluster.
func (p *plugin) connected(run func(*cobra.Command, *source.Cluster, []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		if err := p.checkSnapshotFlag(cmd); err != nil {
			return err
		}
		c, err := p.connect()
		if err != nil {
			return err
		}
		if c.Saved != nil {
			fmt.Fprintf(p.ErrOut, "As of %s, when the snapshot was taken.\n", c.Now.UTC().Format(time.RFC3339))
		}
		return run(cmd, c, args)
	}
}

// checkSnapshotFlag keeps a snapshot from the commands that need the cluster itself.
func (p *plugin) checkSnapshotFlag(cmd *cobra.Command) error {
	writes, _ := cmd.Flags().GetBool("yes") // A command that lacks the flag never writes.
	switch {
	case !cmd.Flags().Changed("snapshot"):
		return nil
	case p.connection.snapshotPath == "":
		// An unset variable in a script must not send the command to a live cluster.
		return errors.New("--snapshot needs the name of a file")
	case writes || cmd.Name() == "uninstall":
		return fmt.Errorf("%s changes a cluster, so it cannot run from a snapshot", cmd.Name())
	case cmd.Name() == "snapshot":
		return errors.New("a snapshot is taken from a cluster, and not from another snapshot")
	}
	return nil
}

// connect opens the cluster or the snapshot that the flags name.
func (p *plugin) connect() (*source.Cluster, error) {
	if p.connection.snapshotPath != "" {
		if err := p.connection.openSnapshot(); err != nil {
			return nil, err
		}
	}
	config, err := p.connection.ToRESTConfig()
	if err != nil {
		return nil, err
	}
	options := source.Options{Now: p.Now()}
	if options.Namespace, _, err = p.connection.ToRawKubeConfigLoader().Namespace(); err != nil {
		return nil, err
	}
	if options.Mapper, err = p.connection.ToRESTMapper(); err != nil {
		return nil, err
	}
	if file := p.connection.snapshot; file != nil {
		options.Now, options.Saved = file.TakenAt, &source.Saved{Path: p.connection.snapshotPath, Salt: file.Salt, GuardAnswers: file.GuardAnswers}
		if file.Context != "" {
			options.Flags = []string{"--context=" + file.Context}
		}
		return source.New(config, options)
	}
	for _, flag := range []struct{ name, value string }{
		{"--kubeconfig", *p.connection.KubeConfig},
		{"--context", *p.connection.Context},
		{"--cluster", *p.connection.ClusterName},
		{"--server", *p.connection.APIServer},
	} {
		if flag.value != "" {
			options.Flags = append(options.Flags, flag.name+"="+flag.value)
		}
	}
	return source.New(config, options)
}

// namespaceScope adds -A to a command, and returns the function that gives the namespace to read.
func namespaceScope(cmd *cobra.Command) func(*source.Cluster) string {
	all := cmd.Flags().BoolP("all-namespaces", "A", false, "Look in every namespace")
	return func(c *source.Cluster) string {
		if *all {
			return ""
		}
		return c.Namespace
	}
}
