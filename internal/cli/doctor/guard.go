package doctor

import (
	"context"
	"crypto/x509"
	"slices"
	"strings"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	certutil "k8s.io/client-go/util/cert"

	"headroom.internal/headroom/internal/base/names"
	"headroom.internal/headroom/internal/cli/answer"
	"headroom.internal/headroom/internal/cli/installed"
	"headroom.internal/headroom/internal/cli/source"
)

const unjudged = "every request passes unjudged"

func (e *examination) guard(ctx context.Context) answer.Part {
	const part, effect = installed.Guard, "whether the API server calls the guard is unknown"
	p, api := e.programs[part], e.AdmissionregistrationV1()
	e.checkPods(part)
	validating, validatingKnown := source.Get(ctx, e.Cluster, source.Read{Resource: "validatingwebhookconfigurations", Effect: effect}, api.ValidatingWebhookConfigurations().Get, names.Guard)
	mutating, mutatingKnown := source.Get(ctx, e.Cluster, source.Read{Resource: "mutatingwebhookconfigurations", Effect: effect}, api.MutatingWebhookConfigurations().Get, names.Guard)
	switch {
	case p.workload == nil && p.workloadKnown && validating == nil && mutating == nil:
		return e.part(part, answer.NotInstalled, "optional; without it, updates and pinned pods are not checked")
	case !validatingKnown || !mutatingKnown:
		// Only an answer tells something here, since the namespace may be exempt.
		if answers, _ := e.GuardAnswers(ctx, e.Namespace); answers {
			return e.part(part, answer.Healthy, p.readiness()+"answers a dry run")
		}
		return e.part(part, answer.HealthUnknown, p.readiness()+"its webhooks may not be read")
	case p.workload == nil && validating == nil && mutating == nil:
		return e.part(part, answer.NotInstalled, "it has no webhooks")
	case validating == nil || mutating == nil:
		e.fault(part, answer.ProblemObjectMissing, "The mutating or the validating webhook configuration "+names.Guard+" is missing.", reapply)
		return e.part(part, answer.Unhealthy, p.readiness()+"not registered")
	case slices.ContainsFunc(validating.Webhooks, func(hook registrationv1.ValidatingWebhook) bool { return !e.trusted(hook.ClientConfig) }),
		slices.ContainsFunc(mutating.Webhooks, func(hook registrationv1.MutatingWebhook) bool { return !e.trusted(hook.ClientConfig) }):
		e.fault(part, answer.ProblemGuardUnreachable, "A webhook's caBundle is empty or has expired, so "+unjudged+".",
			append(e.logs(p), answer.Step{Text: "Have a GitOps tool ignore the webhooks' caBundle and path, which the guard writes."})...)
		return e.part(part, answer.Unhealthy, p.readiness()+"not trusted by the API server")
	}
	state, summary := e.probeGuard(ctx, validating)
	return e.part(part, state, p.readiness()+summary)
}

func (e *examination) trusted(config registrationv1.WebhookClientConfig) bool {
	authorities, _ := certutil.ParseCertsPEM(config.CABundle) // None if it is empty or damaged.
	// A URL's certificate may come from a public CA.
	return config.URL != nil && len(config.CABundle) == 0 ||
		slices.ContainsFunc(authorities, func(ca *x509.Certificate) bool { return e.Now.Before(ca.NotAfter) })
}

// probeGuard has the API server call the guard, if the user may.
func (e *examination) probeGuard(ctx context.Context, validating *registrationv1.ValidatingWebhookConfiguration) (answer.Health, string) {
	p := e.programs[installed.Guard]
	untried := answer.HealthUnknown
	switch {
	case p.workload != nil && p.wanted == 0:
		e.fault(installed.Guard, answer.ProblemGuardUnreachable, p.workload.String()+" is scaled to zero, so "+unjudged+".", reapply)
		return answer.Unhealthy, "stopped"
	case p.have > 0:
		untried = answer.Healthy
	}
	i := slices.IndexFunc(validating.Webhooks, func(hook registrationv1.ValidatingWebhook) bool { return strings.HasPrefix(hook.Name, "preview.") })
	if i < 0 {
		return untried, "registered, but too old to be tried with a dry run"
	}
	if p.workload != nil {
		e.checkPolicy(ctx, installed.Guard, "the guard may create real pods")
	}
	namespace := e.guardedNamespace(ctx, validating.Webhooks[i].NamespaceSelector)
	if namespace == "" {
		return untried, "registered; to try it, give -n a namespace that it guards"
	}
	switch answers, err := e.GuardAnswers(ctx, namespace); {
	case answers:
		return answer.Healthy, "answers a dry run"
	case err != nil:
		return untried, "registered; not tried, since a dry run of a pod in " + namespace + " is turned down"
	}
	e.fault(installed.Guard, answer.ProblemGuardUnreachable, "The guard did not answer a dry run in "+namespace+", so "+unjudged+".",
		append(e.logs(p), answer.Step{Text: "If it is running and logs no error, let the control plane reach its port: " +
			"open the firewall or the NetworkPolicy, or set the chart's guard.hostNetwork."})...)
	return answer.Unhealthy, "does not answer"
}

// guardedNamespace is the user's own or else default, and empty if neither is known to be guarded.
func (e *examination) guardedNamespace(ctx context.Context, guarded *metav1.LabelSelector) string {
	selector, err := metav1.LabelSelectorAsSelector(guarded)
	for _, name := range []string{e.Namespace, metav1.NamespaceDefault} {
		namespace, _ := source.Get(ctx, e.Cluster, source.Read{Resource: "namespaces", Effect: "the guard is not tried"}, e.CoreV1().Namespaces().Get, name)
		if err == nil && namespace != nil && selector.Matches(labels.Set(namespace.Labels)) {
			return name
		}
	}
	return ""
}
