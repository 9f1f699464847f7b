package cli

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/resource"

	"headroom.internal/headroom/internal/cli/answer"
	"headroom.internal/headroom/internal/cli/fit"
	"headroom.internal/headroom/internal/cli/manifest"
	"headroom.internal/headroom/internal/cli/render"
	"headroom.internal/headroom/internal/cli/source"
	"headroom.internal/headroom/internal/cli/words"
	"headroom.internal/headroom/internal/model/kinds"
)

func (p *plugin) fitCommand() *cobra.Command {
	var files resource.FilenameOptions
	var replicas int32
	var like string
	var judgePinning func(*answer.Fit)
	var readKinds func() (*kinds.Catalog, error)
	cmd := &cobra.Command{
		Use:   "fit (-f FILE | TYPE/NAME)",
		Short: "Tell how many replicas would fit, where, and whether the update survives quota",
		Long: `Tell, before applying, how many replicas fit, where, what stops the next one, and whether
the update survives quota. It runs the scheduler's own filters and writes nothing.

Workloads, operators' custom resources among them, are placed in the order given, each beside
those before it. Quotas, LimitRanges, autoscalers, volumes, claims and classes in the files
are taken as applied. If you may not list nodes, it asks the guard for a yes or no.

Every object, and a pod of every workload, is put to the API server as a dry run, and objects
are added up under quota. Where there can be no dry run it says so, and checks Pod Security
and the common immutable fields itself. Helm's tests are skipped, and each hook is tried alone.

A Node in the files is a node added, with its DaemonSets' pods and any NodeFacts given. A pod's
Multus networks bring the devices that their NetworkAttachmentDefinitions name.

Exits 0 if everything fits, 1 if not, and 2 on an error or if some of it could not be judged.`,
		Example: `  # Before applying a file, a folder or a chart
  kubectl headroom fit -f web.yaml
  kubectl headroom fit -R -f manifests/
  helm template shop ./chart | kubectl headroom fit -f -

  # With no access to the cluster, and a node that is on order
  kubectl headroom fit --snapshot prod.json -f web.yaml -f new-node.yaml

  # Before scaling
  kubectl headroom fit deployment/web --replicas 40

  # How many more nodes like gpu-1 would that take?
  kubectl headroom fit deployment/web --replicas 40 --like gpu-1`,
		Args: func(_ *cobra.Command, args []string) error {
			if hasFiles := files.RequireFilenameOrKustomize() == nil; hasFiles == (len(args) > 0) {
				return errors.New("give either -f FILE or one TYPE/NAME, such as deployment/web")
			}
			if replicas < 0 {
				return errors.New("--replicas cannot be negative")
			}
			return nil
		},
		ValidArgsFunction: p.completeObject(false),
		RunE: p.connected(func(cmd *cobra.Command, c *source.Cluster, args []string) error {
			catalog, err := readKinds()
			if err != nil {
				return err
			}
			bundle, readErr := manifest.Read(p.connection, catalog, files, args)
			if readErr != nil && !errors.Is(readErr, manifest.ErrNoWorkload) {
				return readErr
			}
			if cmd.Flags().Changed("replicas") {
				if err := bundle.Scale(replicas); err != nil {
					return err
				}
			}
			result := fit.Fit(cmd.Context(), c, bundle, strings.TrimPrefix(like, "node/"))
			// Files with no workload may still be refused. Otherwise they are likely the wrong files.
			if readErr != nil && len(result.Refused) == 0 {
				return readErr
			}
			judgePinning(&result)
			if err := show(p, c, result, (*render.Page).Fit); err != nil {
				return err
			}
			switch result.Verdict {
			case answer.DoesNotFit:
				return errNo
			case answer.CannotTell:
				if len(result.Unexamined) > 0 {
					return fmt.Errorf("%s could not be judged; --kinds describes a kind, or lists it as podless", words.Count(len(result.Unexamined), "object"))
				}
				if len(result.Missing) == 0 {
					return errors.New("not all of this could be judged")
				}
				return errors.New("you may not read enough of the cluster to tell whether this fits")
			}
			return nil
		}),
	}
	cmd.Flags().StringSliceVarP(&files.Filenames, "filename", "f", nil, "File, folder or URL to read, or - for standard input")
	cmd.Flags().BoolVarP(&files.Recursive, "recursive", "R", false, "Read the folders given with -f recursively")
	cmd.Flags().StringVarP(&files.Kustomize, "kustomize", "k", "", "Kustomization folder to read")
	cmd.Flags().Int32Var(&replicas, "replicas", 0, "Try this many replicas of the one workload given")
	readKinds = kindsFlag(cmd)
	judgePinning = pinningFlag(cmd)
	cmd.Flags().StringVar(&like, "like", "", "Count how many nodes like this one would have to be added")
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("like", func(cmd *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
		return p.completeNode(cmd, nil, typed)
	}))
	cobra.CheckErr(cmd.MarkFlagFilename("filename", "yaml", "yml", "json"))
	cobra.CheckErr(cmd.MarkFlagDirname("kustomize"))
	return cmd
}
