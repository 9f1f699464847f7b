package uninstall

import (
	"context"
	"slices"
	"strings"

	coordinationv1 "k8s.io/api/coordination/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/metadata"

	"headroom.internal/headroom/internal/base/names"
	"headroom.internal/headroom/internal/cli/answer"
	"headroom.internal/headroom/internal/cli/installed"
	"headroom.internal/headroom/internal/cli/source"
)

// A stage of the removal ends before the next begins.
type stage int

const (
	stageWebhooks stage = iota
	stagePrograms
	stageRest
)

// partKind is a kind of object that an install can have.
type partKind struct {
	stage                 stage
	group, kind, resource string
}

func (k partKind) client(c *source.Cluster, namespace string) metadata.ResourceInterface {
	return c.Metadata().Resource(schema.GroupVersionResource{Group: k.group, Version: "v1", Resource: k.resource}).Namespace(namespace)
}

const (
	admissionGroup  = "admissionregistration.k8s.io"
	rbacGroup       = "rbac.authorization.k8s.io"
	monitoringGroup = "monitoring.coreos.com"
)

var (
	deployments = partKind{stagePrograms, "apps", "Deployment", "deployments"}
	daemonSets  = partKind{stagePrograms, "apps", "DaemonSet", "daemonsets"}
	secrets     = partKind{stageRest, "", "Secret", "secrets"}
	crds        = partKind{stageRest, "apiextensions.k8s.io", "CustomResourceDefinition", "customresourcedefinitions"}
	namespaces  = partKind{stageRest, "", "Namespace", "namespaces"}
	leases      = partKind{stageRest, coordinationv1.GroupName, "Lease", "leases"}
)

// labelledKinds are in the order of their removal.
var labelledKinds = []partKind{
	// Alone, the validating webhook would deny the pods that the mutating one hands over.
	{stageWebhooks, admissionGroup, "ValidatingWebhookConfiguration", "validatingwebhookconfigurations"},
	{stageWebhooks, admissionGroup, "MutatingWebhookConfiguration", "mutatingwebhookconfigurations"},
	// The alerts go before the programs whose absence would set them off.
	{stagePrograms, monitoringGroup, "PrometheusRule", "prometheusrules"},
	{stagePrograms, monitoringGroup, "ServiceMonitor", "servicemonitors"},
	{stagePrograms, monitoringGroup, "PodMonitor", "podmonitors"},
	deployments,
	daemonSets,
	{stagePrograms, "batch", "Job", "jobs"},
	// The rights go before the admission policies that limit them, and before the objects that they could bring back.
	{stageRest, rbacGroup, "ClusterRoleBinding", "clusterrolebindings"},
	{stageRest, rbacGroup, "RoleBinding", "rolebindings"},
	{stageRest, rbacGroup, "ClusterRole", "clusterroles"},
	{stageRest, rbacGroup, "Role", "roles"},
	{stageRest, "", "ServiceAccount", "serviceaccounts"},
	{stageRest, admissionGroup, "ValidatingAdmissionPolicyBinding", "validatingadmissionpolicybindings"},
	{stageRest, admissionGroup, "ValidatingAdmissionPolicy", "validatingadmissionpolicies"},
	{stageRest, "policy", "PodDisruptionBudget", "poddisruptionbudgets"},
	{stageRest, "networking.k8s.io", "NetworkPolicy", "networkpolicies"},
	{stageRest, "scheduling.k8s.io", "PriorityClass", "priorityclasses"},
	{stageRest, "", "ResourceQuota", "resourcequotas"},
	{stageRest, "", "Service", "services"},
	{stageRest, "", "ConfigMap", "configmaps"},
	secrets,
}

// part is one object of the install.
type part struct {
	partKind
	*metav1.PartialObjectMetadata
}

func (p part) ref() answer.Ref {
	return answer.Ref{Group: p.group, Kind: p.kind, Namespace: p.Namespace, Name: p.Name}
}

func refs(parts []part) (refs []answer.Ref) {
	for _, p := range parts {
		refs = append(refs, p.ref())
	}
	return refs
}

// findParts returns them in the order of their removal.
func findParts(ctx context.Context, c *source.Cluster) (parts []part) {
	for _, k := range labelledKinds {
		parts = append(parts, k.labelled(ctx, c)...)
	}
	parts = append(parts, agentNamespaces(ctx, c)...)
	parts = append(parts, placeholderNamespace(ctx, c)...)
	parts = append(parts, crds.named(ctx, c, "", installed.FactsCRD)...)
	return append(parts, leases.named(ctx, c, metav1.NamespaceSystem, names.SchedulerLease)...)
}

func (k partKind) labelled(ctx context.Context, c *source.Cluster) (parts []part) {
	all := installed.Select(installed.Scheduler, installed.Agent, installed.Guard, installed.Monitoring, installed.ScaleUp, installed.Hooks)
	source.Each(ctx, c, source.Read{Resource: k.resource}, k.client(c, metav1.NamespaceAll).List, all, func(object *metav1.PartialObjectMetadata) {
		// A certificate of the user's own may have been given the guard's labels.
		if installed.ComponentOf(object) != "" && (k != secrets || object.Name == names.Guard) {
			parts = append(parts, part{k, object})
		}
	})
	return parts
}

// agentNamespaces finds the one that the chart makes for the agent, unless someone else has pods or volumes there.
func agentNamespaces(ctx context.Context, c *source.Cluster) (parts []part) {
	source.Each(ctx, c, source.Read{Resource: namespaces.resource}, namespaces.client(c, "").List, installed.Select(installed.Agent),
		func(namespace *metav1.PartialObjectMetadata) {
			if strings.HasSuffix(namespace.Name, "-agent") {
				parts = append(parts, part{namespaces, namespace})
			}
		})
	return slices.DeleteFunc(parts, func(namespace part) (shared bool) {
		for _, resource := range []string{"pods", "persistentvolumeclaims"} {
			source.Each(ctx, c, source.Read{Resource: resource}, partKind{resource: resource}.client(c, namespace.Name).List, metav1.ListOptions{},
				func(object *metav1.PartialObjectMetadata) { shared = shared || installed.ComponentOf(object) == "" })
		}
		return shared
	})
}

// named returns one part or none.
func (k partKind) named(ctx context.Context, c *source.Cluster, namespace, name string) []part {
	object, err := k.client(c, namespace).Get(ctx, name, metav1.GetOptions{})
	if c.Done(source.Read{Resource: k.resource}, err); err != nil {
		return nil
	}
	return []part{{k, object}}
}

var agentLeases = metav1.ListOptions{LabelSelector: names.AgentLeaseLabel + "=true"}

func countAgentLeases(ctx context.Context, c *source.Cluster) (count int) {
	source.Each(ctx, c, source.Read{Resource: leases.resource}, leases.client(c, v1.NamespaceNodeLease).List, agentLeases,
		func(*metav1.PartialObjectMetadata) { count++ })
	return count
}
