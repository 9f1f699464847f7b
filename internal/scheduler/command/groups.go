package command

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	schedulingv1beta1 "k8s.io/api/scheduling/v1beta1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/discovery"
	"k8s.io/component-base/compatibility"
	"k8s.io/klog/v2"
	"k8s.io/kubernetes/pkg/features"
)

const gatesFlag = "feature-gates"

// followPodGroups turns upstream's gate on if the API server serves pod groups and the user has not set it.
// With the gate off, a scheduler binds a gang's members one by one and says nothing.
func followPodGroups(command *cobra.Command, client discovery.ServerResourcesInterface) error {
	gate, logger := string(features.GenericWorkload), klog.FromContext(command.Context())
	given := ""
	if command.Flags().Changed(gatesFlag) {
		given = command.Flags().Lookup(gatesFlag).Value.String()
	}
	if strings.Contains(given, gate+"=") {
		return nil
	}
	served := &metav1.APIResourceList{}
	if err := wait.PollUntilContextCancel(command.Context(), time.Second, true, func(context.Context) (bool, error) {
		switch list, err := client.ServerResourcesForGroupVersion(schedulingv1beta1.SchemeGroupVersion.String()); {
		case err == nil:
			served = list
		case apierrors.IsForbidden(err):
			logger.Error(err, "May not ask whether the API server serves pod groups; going without them")
		case !apierrors.IsNotFound(err):
			logger.Error(err, "Waiting for the API server to say whether it serves pod groups")
			return false, nil
		}
		return true, nil
	}); err != nil {
		return err
	}
	if !slices.ContainsFunc(served.APIResources, func(r metav1.APIResource) bool { return r.Name == "podgroups" }) {
		return nil
	}
	logger.Info("The API server serves pod groups, so their feature gate is turned on", "gate", gate)
	// Upstream refuses a list in which only some gates name their component.
	if component := compatibility.DefaultKubeComponent + ":"; strings.Contains(given, component) {
		gate = component + gate
	}
	return command.Flags().Set(gatesFlag, gate+"=true")
}
