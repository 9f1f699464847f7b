package guard

import (
	"fmt"
	"slices"
	"strings"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"headroom.internal/headroom/internal/base/names"
	"headroom.internal/headroom/internal/guard/server"
	"headroom.internal/headroom/internal/model/kinds"
	"headroom.internal/headroom/internal/state/preview"
)

// Endpoint is where the API server finds the guard.
type Endpoint struct {
	// Namespace is the guard's own. Nothing in it, or in kube-system, is sent to the guard.
	Namespace string
	// URL, if set, replaces port 443 of the Service names.Guard in Namespace.
	URL string
	// Kinds are the custom resources that it judges.
	Kinds *kinds.Catalog
}

// Configurations returns the guard's two webhook configurations, with no caBundle and no paths: the guard fills those in.
func (e Endpoint) Configurations() (*registrationv1.MutatingWebhookConfiguration, *registrationv1.ValidatingWebhookConfiguration) {
	create, update := registrationv1.Create, registrationv1.Update
	pinned := registrationv1.MatchCondition{Name: "pinned", Expression: "has(object.spec.nodeName) && object.spec.nodeName != ''"}
	notMirror := registrationv1.MatchCondition{
		Name:       "not-a-mirror",
		Expression: fmt.Sprintf("!has(object.metadata.annotations) || !('%s' in object.metadata.annotations)", v1.MirrorPodAnnotationKey),
	}
	isPreview := fmt.Sprintf("request.?dryRun.orValue(false) && request.?options.?fieldManager.orValue('') == '%s'", preview.FieldManager)
	notPreview := registrationv1.MatchCondition{Name: "not-a-preview", Expression: "!(" + isPreview + ")"}
	specChanges := registrationv1.MatchCondition{Name: "spec-changes", Expression: "request.operation == 'CREATE' || object.spec != oldObject.spec"}
	const controlled = "has(object.metadata.ownerReferences) && object.metadata.ownerReferences.exists(o, has(o.controller) && o.controller)"

	workloads := e.webhook(server.WorkloadsHook,
		rule("apps", []string{
			"deployments", "deployments/scale", "statefulsets", "statefulsets/scale", "daemonsets", "replicasets", "replicasets/scale",
		}, create, update),
		rule("batch", []string{"jobs"}, create, update))
	workloads.MatchConditions = []registrationv1.MatchCondition{
		specChanges,
		{Name: "not-a-deployments-replicaset", Expression: "request.resource.resource != 'replicasets' || !(" + controlled + ")"},
	}
	operators := e.webhook(server.OperatorsHook)
	for _, d := range e.Kinds.Descriptions() {
		described := rule(d.Group, []string{d.Resource}, create, update)
		described.APIVersions = d.Versions
		operators.Rules = append(operators.Rules, described)
	}
	// Converting from another version can fail, and would then fail the request whatever the failure policy.
	operators.MatchPolicy, operators.MatchConditions = new(registrationv1.Exact), []registrationv1.MatchCondition{specChanges}
	pods := e.webhook(server.PodsHook, rule("", []string{"pods"}, create))
	pods.MatchConditions = []registrationv1.MatchCondition{pinned, notMirror, notPreview}
	previews := e.webhook(server.PreviewHook, rule("", []string{"pods"}, create))
	previews.MatchConditions = []registrationv1.MatchCondition{{Name: "preview", Expression: isPreview}}

	handOver := e.mutatingWebhook(server.HandOverHook, pinned, notMirror, notPreview,
		registrationv1.MatchCondition{Name: "controlled", Expression: controlled})
	// A later webhook may inject a sidecar with which the pod no longer fits.
	handOver.ReinvocationPolicy = new(registrationv1.IfNeededReinvocationPolicy)

	adopt := e.mutatingWebhook(server.AdoptHook,
		registrationv1.MatchCondition{Name: "default-scheduler", Expression: fmt.Sprintf("object.spec.schedulerName == '%s'", v1.DefaultSchedulerName)},
		registrationv1.MatchCondition{Name: "not-pinned", Expression: "!has(object.spec.nodeName) || object.spec.nodeName == ''"})
	adopt.NamespaceSelector.MatchLabels = map[string]string{names.AdoptLabel: "true"}

	version, meta := registrationv1.SchemeGroupVersion.String(), metav1.ObjectMeta{Name: names.Guard}
	mutating := &registrationv1.MutatingWebhookConfiguration{
		TypeMeta:   metav1.TypeMeta{APIVersion: version, Kind: "MutatingWebhookConfiguration"},
		ObjectMeta: meta, Webhooks: []registrationv1.MutatingWebhook{handOver, adopt},
	}
	validating := &registrationv1.ValidatingWebhookConfiguration{
		TypeMeta:   metav1.TypeMeta{APIVersion: version, Kind: "ValidatingWebhookConfiguration"},
		ObjectMeta: meta, Webhooks: []registrationv1.ValidatingWebhook{workloads, pods, previews, operators},
	}
	return mutating, validating
}

func (e Endpoint) webhook(hook string, rules ...registrationv1.RuleWithOperations) registrationv1.ValidatingWebhook {
	var client registrationv1.WebhookClientConfig
	if e.URL != "" {
		client.URL = new(strings.TrimSuffix(e.URL, "/"))
	} else {
		client.Service = &registrationv1.ServiceReference{Namespace: e.Namespace, Name: names.Guard}
	}
	return registrationv1.ValidatingWebhook{
		Name:         hook + ".guard." + names.Group,
		ClientConfig: client,
		Rules:        rules,
		NamespaceSelector: &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{
			{Key: v1.LabelMetadataName, Operator: metav1.LabelSelectorOpNotIn, Values: slices.Compact([]string{metav1.NamespaceSystem, e.Namespace})},
			{Key: names.GuardLabel, Operator: metav1.LabelSelectorOpNotIn, Values: []string{"off"}},
		}},
		FailurePolicy:           new(registrationv1.Ignore),
		TimeoutSeconds:          new(int32(server.TimeoutSeconds)),
		SideEffects:             new(registrationv1.SideEffectClassNoneOnDryRun),
		AdmissionReviewVersions: []string{"v1"},
	}
}

// mutatingWebhook sees the new pods that meet the conditions.
func (e Endpoint) mutatingWebhook(hook string, conditions ...registrationv1.MatchCondition) registrationv1.MutatingWebhook {
	h := e.webhook(hook, rule("", []string{"pods"}, registrationv1.Create))
	return registrationv1.MutatingWebhook{
		Name: h.Name, ClientConfig: h.ClientConfig, Rules: h.Rules, NamespaceSelector: h.NamespaceSelector,
		FailurePolicy: h.FailurePolicy, TimeoutSeconds: h.TimeoutSeconds, AdmissionReviewVersions: h.AdmissionReviewVersions,
		MatchConditions: conditions, SideEffects: new(registrationv1.SideEffectClassNone),
	}
}

func rule(group string, resources []string, operations ...registrationv1.OperationType) registrationv1.RuleWithOperations {
	return registrationv1.RuleWithOperations{
		Operations: operations,
		Rule:       registrationv1.Rule{APIGroups: []string{group}, APIVersions: []string{"v1"}, Resources: resources},
	}
}
