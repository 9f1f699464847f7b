package main

import (
	"context"
	"errors"
	"fmt"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"headroom.internal/headroom/test/cluster"
	"headroom.internal/headroom/test/objects"
)

// mutations has a JSON patch for the new pods with each label.
var mutations = map[string]string{
	sizedLabel: fmt.Sprintf(`JSONPatch{op: "add", path: "/spec/containers/0/resources", value: {"requests": {"cpu": "%dm"}}}`, policyCPU),
	sidecarLabel: fmt.Sprintf(`JSONPatch{op: "add", path: "/spec/containers/-", value: Object.spec.containers{
		name: "sidecar", image: %q, resources: Object.spec.containers.resources{requests: {"cpu": "%dm"}}}}`, objects.Image, sidecarCPU),
}

// installPolicies returns once the API server applies them.
func installPolicies(ctx context.Context, c client.Client) error {
	for label, patch := range mutations {
		policy := &admissionv1.MutatingAdmissionPolicy{ObjectMeta: metav1.ObjectMeta{Name: label}, Spec: admissionv1.MutatingAdmissionPolicySpec{
			ReinvocationPolicy: admissionv1.NeverReinvocationPolicy,
			MatchConstraints: &admissionv1.MatchResources{
				ObjectSelector: &metav1.LabelSelector{MatchLabels: map[string]string{label: "true"}},
				ResourceRules: []admissionv1.NamedRuleWithOperations{{RuleWithOperations: admissionv1.RuleWithOperations{
					Operations: []admissionv1.OperationType{admissionv1.Create},
					Rule:       admissionv1.Rule{APIGroups: []string{""}, APIVersions: []string{"v1"}, Resources: []string{"pods"}},
				}}},
			},
			Mutations: []admissionv1.Mutation{{PatchType: admissionv1.PatchTypeJSONPatch, JSONPatch: &admissionv1.JSONPatch{Expression: "[" + patch + "]"}}},
		}}
		binding := &admissionv1.MutatingAdmissionPolicyBinding{
			ObjectMeta: metav1.ObjectMeta{Name: label}, Spec: admissionv1.MutatingAdmissionPolicyBindingSpec{PolicyName: label},
		}
		if err := errors.Join(c.Create(ctx, policy), c.Create(ctx, binding)); err != nil {
			return err
		}
	}
	return cluster.Poll(ctx, "the mutating policies to apply", func(ctx context.Context) error {
		pod := workload{name: "probe", kind: barePod, sizedByPolicy: true, sidecar: true}.object("none", nil).(*v1.Pod)
		pod.Namespace = metav1.NamespaceDefault
		if err := c.Create(ctx, pod, client.DryRunAll); err != nil {
			return err
		}
		if got := requested(pod); got != policyCPU+sidecarCPU {
			return fmt.Errorf("a pod gets %s CPUs", got)
		}
		return nil
	})
}
