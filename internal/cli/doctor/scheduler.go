package doctor

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"headroom.internal/headroom/internal/cli/answer"
	"headroom.internal/headroom/internal/cli/installed"
	"headroom.internal/headroom/internal/state/leader"
	configv1 "headroom.internal/headroom/pkg/apis/config/v1"
)

func (e *examination) scheduler(ctx context.Context) answer.Part {
	const part = installed.Scheduler
	p := e.programs[part]
	e.checkPods(part)
	const consequence = "Pods that name it stay Pending, and the guard adopts none."
	switch lease, known := e.SchedulerLease(ctx, "whether the scheduler is at work is unknown"); {
	case !known:
		return e.part(part, answer.HealthUnknown, p.readiness()+"its Lease may not be read")
	case lease != nil && leader.Held(lease, e.Now):
		return e.part(part, answer.Healthy, p.readiness()+"holds the Lease "+lease.Name+e.profiles(ctx))
	case lease == nil && p.workload == nil && len(p.pods) == 0 && p.workloadKnown:
		e.fault(part, answer.ProblemNoLeader, "No scheduler of Headroom's is installed. "+consequence,
			answer.Step{Text: "Install it. A scheduler that runs under a Lease of another name, or none, is not seen here."})
		return answer.Part{Name: string(part), State: answer.NotInstalled}
	case p.workload == nil && len(p.pods) > 0:
		e.fault(part, answer.ProblemNoLeader, "Headroom's static pod is not seen to hold the Lease kube-scheduler. "+consequence,
			answer.Step{Text: "Replace the stock scheduler on every control-plane node, and upgrade a Headroom that does not publish its profiles."})
	default:
		e.fault(part, answer.ProblemNoLeader, "No scheduler of Headroom's holds its Lease. "+consequence, e.logs(p)...)
	}
	return e.part(part, answer.Unhealthy, p.readiness()+"no leader")
}

// profiles names them, and notes those that leave a check out.
func (e *examination) profiles(ctx context.Context) string {
	var served []string
	for _, profile := range e.Profiles(ctx) {
		served = append(served, profile.Name)
		modes := []configv1.Mode{profile.NodeAdmission, profile.RejectionBackoff, profile.QuotaHeadroom}
		if slices.ContainsFunc(modes, func(mode configv1.Mode) bool { return mode != configv1.Enforce }) {
			e.problems = append(e.problems, answer.Problem{
				Cause: answer.ProblemNotEnforcing, Part: string(installed.Scheduler),
				Summary: fmt.Sprintf("Profile %s has NodeAdmission=%s, RejectionBackoff=%s and QuotaHeadroom=%s. Only a plugin that enforces holds a pod.",
					profile.Name, modes[0], modes[1], modes[2]),
				Steps: []answer.Step{{Text: "When you are ready, set the mode to enforce in the scheduler's configuration."}},
			})
		}
	}
	if len(served) == 0 {
		return ""
	}
	return "; serves " + strings.Join(served, ", ")
}
