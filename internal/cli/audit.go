package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"headroom.internal/headroom/internal/cli/answer"
	"headroom.internal/headroom/internal/cli/audit"
	"headroom.internal/headroom/internal/cli/render"
	"headroom.internal/headroom/internal/cli/source"
)

func (p *plugin) auditCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "audit",
		Short: "Show what kubelets rejected, what warn mode let through, and what is at risk",
		Long: `By namespace and workload, show the pods that kubelets rejected and the loops, what Headroom
would have held or denied and whether that really failed, the rollouts that quota would
strand, and the running pods that a kubelet's restart would fail. It changes nothing, and
works before Headroom is installed.

Exits 0 if it finds nothing, 1 if it finds something, and 2 on an error, or if it finds
nothing but may not read everything.`,
		Example: `  # The whole cluster, before installing anything
  kubectl headroom audit -A

  # One namespace during its trial, for a script
  kubectl headroom audit -n training -o json`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	namespace := namespaceScope(cmd)
	cmd.RunE = p.connected(func(cmd *cobra.Command, c *source.Cluster, _ []string) error {
		a := audit.Audit(cmd.Context(), c, namespace(c))
		// Lists in a misspelt namespace are empty, which must not pass for a clean result.
		if a.Namespace != "" && len(a.Namespaces) == 0 {
			if _, err := c.CoreV1().Namespaces().Get(cmd.Context(), a.Namespace, metav1.GetOptions{}); apierrors.IsNotFound(err) {
				return fmt.Errorf("there is no namespace %q", a.Namespace)
			}
		}
		switch err := show(p, c, a, func(page *render.Page, a answer.Audit) { page.Audit(a, c.Now) }); {
		case err != nil:
			return err
		case len(a.Namespaces) > 0:
			return errNo
		case len(a.Missing) > 0:
			return errors.New("you may not read enough of the cluster to tell that there is nothing to find")
		}
		return nil
	})
	return cmd
}
