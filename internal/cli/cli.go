// Package cli is the command line of kubectl headroom. Its subpackages work out the answers and print them.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/client-go/rest"

	"headroom.internal/headroom/internal/base/version"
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
	printErrors(env.ErrOut, err)
	return ExitError
}

// plugin is the state that the commands share.
type plugin struct {
	Environment
	connection *access
	output     format
}

func newRoot(env Environment) *cobra.Command {
	p := &plugin{Environment: env, connection: &access{ConfigFlags: genericclioptions.NewConfigFlags(true)}}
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
	root.AddCommand(p.nodesCommand(), p.quotaCommand(), p.whyCommand(), p.fitCommand(), p.drainCommand(),
		p.auditCommand(), p.cleanCommand(), p.doctorCommand(), p.snapshotCommand(), p.uninstallCommand())

	root.PersistentFlags().VarP(&p.output, "output", "o", "Output format: json, yaml or wide")
	root.PersistentFlags().StringVar(&p.connection.snapshotPath, "snapshot", "", "Answer from this file, saved by the snapshot command, and not from a cluster")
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
