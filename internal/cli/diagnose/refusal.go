package diagnose

import (
	"context"
	"fmt"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"

	"headroom.internal/headroom/internal/cli/answer"
	"headroom.internal/headroom/internal/model/quota"
	"headroom.internal/headroom/internal/model/workload"
)

// attempt is what a controller tries to create.
type attempt struct {
	// by is the object that lacks it, and owner the one whose spec decides what it is like.
	by, owner answer.Ref
	count     int
	// workload is nil unless the attempt is at pods. The rules are then those of their namespace.
	workload *workload.Workload
	rules    quota.Rules
}

// The marks by which the API server's admission plugins can be told apart.
const (
	byPodSecurity = "violates PodSecurity"
	byDeadWebhook = "failed calling webhook"
)

const unknownRefuser = "the API server"

// refuser names what is behind a refusal.
func refuser(refusal string) (cause answer.Cause, name string) {
	has := func(mark string) bool { return strings.Contains(refusal, mark) }
	switch {
	case has("admission webhook "):
		return answer.NotCreated, "an admission webhook"
	case has("ValidatingAdmissionPolicy "):
		return answer.NotCreated, "an admission policy"
	case tellsOfQuota(refusal):
		return answer.RefusedByQuota, "quota"
	case has(" usage per "), has(" limit to request ratio per "):
		return answer.RefusedByLimitRange, "a LimitRange"
	case has(byPodSecurity):
		return answer.NotCreated, "Pod Security"
	case has(byDeadWebhook):
		return answer.NotCreated, "a webhook that does not answer"
	}
	return answer.NotCreated, unknownRefuser
}

// tellsOfRefusal picks the API server's refusals out of whatever else an operator says.
func tellsOfRefusal(message string) bool {
	_, name := refuser(message)
	return name != unknownRefuser
}

// blameRefusal completes a finding from its controller's word alone, where no forecast bears that out.
func (q *inquiry) blameRefusal(ctx context.Context, f *answer.Finding, tried attempt, refusal string) {
	var name string
	switch f.Cause, name = refuser(refusal); f.Cause {
	case answer.RefusedByQuota:
		denial, _ := quota.DenialIn(refusal)
		q.blameDenial(ctx, f, tried, denial)
		return
	case answer.RefusedByLimitRange:
		f.Next = append(f.Next, q.widenLimitRange(tried.by.Namespace))
	default:
		f.Next = append(f.Next, q.meetRefusal(tried, refusal))
	}
	f.Summary += fmt.Sprintf(": its controller is refused by %s.", name)
}

// meetRefusal is for one that has nothing to do with quotas and LimitRanges.
func (q *inquiry) meetRefusal(tried attempt, refusal string) answer.Advice {
	switch {
	case strings.Contains(refusal, byPodSecurity):
		return q.edit(tried.owner, answer.MeetPodSecurity, "Change what the refusal lists in the pod template, or have the namespace's level of Pod Security lowered.")
	case strings.Contains(refusal, byDeadWebhook):
		return answer.MendWebhook.Advise("Get the webhook that the refusal names running, or remove its configuration if it is gone for good.",
			q.Kubectl("", "get", "mutatingwebhookconfigurations,validatingwebhookconfigurations"))
	}
	return q.edit(tried.owner, answer.MeetRefusal, "Create what the refusal says is missing, or change what it objects to.")
}

// blameLimits completes a finding whose pods the forecast cannot create.
func (q *inquiry) blameLimits(ctx context.Context, f *answer.Finding, tried attempt, forecast answer.Forecast) {
	f.Cause, f.Summary = answer.RefusedByQuota, f.Summary+": "+strings.Join(forecast.Causes, "; ")+"."
	if len(forecast.Forbidden) > 0 {
		pod := tried.rules.Pod(tried.workload.Template)
		if tried.breaksLimitRange(pod) {
			f.Cause, f.Next = answer.RefusedByLimitRange, append(f.Next, q.widenLimitRange(tried.by.Namespace))
		}
		if quotas := (quota.Rules{Quotas: tried.rules.Quotas}); len(quotas.Forbids(pod)) > 0 || f.Cause == answer.RefusedByQuota {
			f.Next = append(f.Next, q.setRequiredResources(tried.owner))
		}
	}
	q.adviseOnShortfalls(ctx, f, tried.by.Namespace, forecast.Shortfalls)
}

func (a attempt) breaksLimitRange(pod *v1.Pod) bool {
	ranges := quota.Rules{LimitRanges: a.rules.LimitRanges}
	return len(ranges.Forbids(pod)) > 0 || slices.ContainsFunc(a.workload.Claims, func(claim v1.PersistentVolumeClaim) bool {
		return len(ranges.ForbidsClaim(claim.Name, &claim)) > 0
	})
}

func (q *inquiry) widenLimitRange(namespace string) answer.Advice {
	return answer.WidenLimitRange.Advise("Widen the LimitRange, or bring the resources within it.", q.Kubectl(namespace, "edit", "limitranges"))
}

func (q *inquiry) setRequiredResources(owner answer.Ref) answer.Advice {
	return q.edit(owner, answer.SetRequiredResources, "Set those values on every container, or give the namespace a LimitRange with defaults for them.")
}
