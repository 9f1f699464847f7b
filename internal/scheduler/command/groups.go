package command

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"
	schedulingv1beta1 "k8s.io/api/scheduling/v1beta1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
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
	served, err := client.ServerResourcesForGroupVersion(schedulingv1beta1.SchemeGroupVersion.String())
	if err != nil {
		if !apierrors.IsNotFound(err) {
			logger.Error(err, "Could not tell whether the API server serves pod groups; going without them")
		}
		return nil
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
