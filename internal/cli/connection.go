package cli

import (
	"github.com/spf13/cobra"

	"headroom.internal/headroom/internal/cli/source"
)

// connected makes a command's RunE out of a function that needs the cluster.
func (p *plugin) connected(run func(*cobra.Command, *source.Cluster, []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		c, err := p.connect()
		if err != nil {
			return err
		}
		return run(cmd, c, args)
	}
}

// connect opens the cluster that the flags name.
func (p *plugin) connect() (*source.Cluster, error) {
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
