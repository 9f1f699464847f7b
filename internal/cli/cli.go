// Package cli is the command line of kubectl headroom. Its subpackages work out the answers and print them.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	utilerrors "k8s.io/apimachinery/pkg/util/errors"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/client-go/rest"

	"headroom.internal/headroom/internal/cli/answer"
	"headroom.internal/headroom/internal/cli/render"
	"headroom.internal/headroom/internal/cli/source"
	"headroom.internal/headroom/internal/version"
)

// The exit codes.
const (
	ExitYes   = 0
	ExitNo    = 1
	ExitError = 2
)

// errNo ends a command whose answer, already printed, is "not healthy" or "does not fit".
var errNo = errors.New("the answer is no")

// Environment is what a run takes from its process.
type Environment struct {
	Out, ErrOut io.Writer
	Now         func() time.Time
}

// Run runs one command and returns its exit code.
func Run(ctx context.Context, args []string, env Environment) int {
	root := newRoot(env)
	root.SetArgs(append([]string{}, args...)) // Given nil, cobra reads os.Args.
	err := root.ExecuteContext(ctx)
	switch {
	case err == nil:
		return ExitYes
	case errors.Is(err, errNo):
		return ExitNo
	}
	errs := []error{err}
	if several, ok := err.(utilerrors.Aggregate); ok { //nolint:errorlint // A wrapped one would lose its prefix.
		errs = utilerrors.Flatten(several).Errors()
	}
	for _, err := range errs {
		fmt.Fprintln(env.ErrOut, "error:", render.Safe(strings.Join(strings.Fields(err.Error()), " ")))
	}
	return ExitError
}

// plugin is the state that the commands share.
type plugin struct {
	Environment
	connection *genericclioptions.ConfigFlags
	output     format
}

func newRoot(env Environment) *cobra.Command {
	p := &plugin{Environment: env, connection: genericclioptions.NewConfigFlags(true)}
	p.connection.WrapConfigFn = func(config *rest.Config) *rest.Config {
		config.QPS, config.Burst = 100, 300
		config.UserAgent = "kubectl-headroom/" + version.Headroom
		return config
	}

	root := p.overviewCommand()
	root.Annotations = map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl headroom"}
	root.Version = version.String("kubectl-headroom")
	root.SetVersionTemplate("{{.Version}}\n")
	root.Flags().Bool("version", false, "Print the version")
	root.SilenceErrors, root.SilenceUsage = true, true
	root.SetOut(env.Out)
	root.SetErr(env.ErrOut)
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see '%s --help'", err, cmd.CommandPath())
	})
	root.AddCommand(p.nodesCommand(), p.quotaCommand(), p.whyCommand(), p.fitCommand(), p.cleanCommand())

	root.PersistentFlags().VarP(&p.output, "output", "o", "Output format: json, yaml or wide")
	connection := pflag.NewFlagSet("connection", pflag.ContinueOnError)
	p.connection.AddFlags(connection)
	// Like kubectl, keep the twenty connection flags out of every help.
	connection.VisitAll(func(flag *pflag.Flag) { flag.Hidden = true })
	for name, usage := range map[string]string{
		"namespace":  "Namespace, if not that of the current context",
		"context":    "Context of the kubeconfig to use",
		"kubeconfig": "Path of the kubeconfig to use",
	} {
		connection.Lookup(name).Hidden, connection.Lookup(name).Usage = false, usage
	}
	root.PersistentFlags().AddFlagSet(connection)
	root.SetUsageTemplate(root.UsageTemplate() + "\nEvery connection flag of kubectl works too: see \"kubectl options\".\n")
	p.completeFlags(root)
	return root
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

// format is the value of --output.
type format string

const (
	formatJSON format = "json"
	formatYAML format = "yaml"
	formatWide format = "wide"
)

func (f *format) String() string { return string(*f) }
func (f *format) Type() string   { return "string" }

func (f *format) Set(value string) error {
	switch *f = format(value); *f {
	case "", formatJSON, formatYAML, formatWide:
		return nil
	}
	return errors.New("use json, yaml or wide")
}

// show prints an answer, unless a read failed on the way to it.
func show[A interface{ Gaps() []answer.Gap }](p *plugin, c *source.Cluster, a A, text func(*render.Page, A)) error {
	switch {
	case c.Err() != nil:
		return c.Err()
	case p.output == formatJSON:
		return render.JSON(p.Out, a)
	case p.output == formatYAML:
		return render.YAML(p.Out, a)
	}
	page := render.NewPage(p.Out, p.output == formatWide)
	text(page, a)
	return page.Flush(a.Gaps())
}
