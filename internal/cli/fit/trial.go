package fit

import (
	"context"
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	quotav1 "k8s.io/apiserver/pkg/quota/v1"

	"headroom.internal/headroom/internal/base/names"
	"headroom.internal/headroom/internal/cli/answer"
	"headroom.internal/headroom/internal/cli/source"
	"headroom.internal/headroom/internal/model/admission"
	"headroom.internal/headroom/internal/model/quota"
	"headroom.internal/headroom/internal/model/rollout"
	"headroom.internal/headroom/internal/model/workload"
	"headroom.internal/headroom/internal/simulate"
	configv1 "headroom.internal/headroom/pkg/apis/config/v1"
)

// trial is the playing of one plan.
type trial struct {
	*plan
	cluster   *source.Cluster
	simulator *source.Simulation
	result    answer.WorkloadFit
	// played is nil where the nodes are not known.
	played *simulate.Run
	// allowed is how many new pods quota lets exist, and placed how many have been given a node, spare ones included.
	allowed, placed int
	// cutShort tells that there were too many replicas to try them all.
	cutShort bool
	pins     pins
}

func (t *trial) run(ctx context.Context, countSpare bool) {
	nodes := t.simulator.Nodes()
	script := t.script(nodes)
	wanted := script.Wanted
	state := t.state(ctx, nodes)
	forecast, allowed, doubt := t.forecast(ctx, state)
	t.result = answer.WorkloadFit{Workload: t.Ref, Change: t.change(), Wanted: wanted, QuotaStops: forecast.Causes(), Notes: t.notes}
	if t.Set != nil {
		t.result.Part = t.Set.Part
	}
	if t.tenant.Known || forecast.Outcome != rollout.Finishes {
		t.result.Quota = new(answer.NewForecast(forecast))
	}
	if doubt != nil {
		t.note("The loss could not be confirmed: %v.", doubt)
	}
	state.NextPod = t.model
	if t.live != nil && t.Set == nil && t.change() == answer.Keep && forecast.Outcome == rollout.Finishes {
		if restart := rollout.Restart(t.Workload.Workload, state); restart.Outcome != rollout.Finishes {
			t.note("Its next update would not survive quota, even if only the image changed: %s.", restart)
		}
	}
	if !t.simulator.NodesKnown {
		t.chargeWhole(state)
	} else if forecast.Outcome == rollout.Finishes && rollout.AddsRevision(t.preview.Before, t.preview.After, state) {
		chargeObject(t.tenant.Quotas, quota.Counted(t.RecordResource()))
	}

	refused := false
	if t.simulator.NodesKnown {
		t.played, t.allowed = t.simulator.Start(script), allowed-countBound(t.current)
		fit := t.placeWanted(ctx)
		refused = t.result.Obstacles != nil
		t.judgeRollout(ctx)
		switch {
		case t.cutShort:
			t.note("At least %d of the %d would run: %s", fit, wanted, tooManyWithAffinity)
		case t.simulator.Complete:
			t.result.Fit = &fit
		default:
			t.result.Nodes = nil
			if refused {
				t.result.Obstacles.Explanation = "" // Its amounts would be wrong.
			}
			t.note("At most %d of the %d would run: part of what decides that could not be read.", fit, wanted)
		}
	}
	switch {
	case refused || forecast.Outcome != rollout.Finishes:
		t.result.Verdict = answer.DoesNotFit
	case t.cutShort || !t.simulator.Complete || !t.known():
		t.result.Verdict = answer.CannotTell
	default:
		t.result.Verdict = answer.Fits
		if countSpare && t.Kind != workload.DaemonSet {
			t.placeSpare(ctx)
		}
	}
	t.noteUnreplaced()
	t.addNotes(ctx, refused)
	t.concludePinning(ctx)
}

// placeWanted places the replicas that quota allows, and returns how many have a node.
func (t *trial) placeWanted(ctx context.Context) (fit int) {
	run := t.played
	t.result.Placed, t.result.Nodes = len(run.Staying), map[string]int{}
	for _, pod := range run.Staying {
		t.result.Nodes[pod.Spec.NodeName]++
	}
	run.Play(ctx, t.limit(), func(ctx context.Context, step simulate.Step) bool {
		node := t.place(ctx, step)
		if node != "" {
			t.result.Nodes[node]++
		}
		return node != ""
	})
	t.cutShort = t.tooMany()
	for _, pod := range run.Removed {
		t.refund(pod)
	}

	var refused []*v1.Pod
	for _, step := range run.Refused {
		refused = append(refused, step.Pod)
	}
	if t.Kind == workload.DaemonSet && run.Wanted == 0 {
		t.note("It matches no node, so none of its pods would run.")
		refused = append(refused, t.model)
	}
	if len(refused) > 0 {
		t.result.Obstacles = answer.NewObstacles(t.simulator.Survey(ctx, refused...))
	}
	return t.result.Placed + run.Placed
}

// placeSpare goes on past the replicas wanted, to find what would stop the next one.
func (t *trial) placeSpare(ctx context.Context) {
	one := *t.Workload.Workload
	one.UID, one.Replicas, one.Scheduled = "", 1, false
	// One more replica needs no new revision.
	revision := workload.NewRevision(one.UID, "", metav1.Time{}, one.Template)
	state := rollout.State{Rules: t.rules, Revisions: []*workload.Revision{revision}, NextPod: t.model, Now: t.cluster.Now}
	spare := 0
	for ; spare < answer.SpareLimit; spare++ {
		if forecast := rollout.Change(nil, &one, state); forecast.Outcome != rollout.Finishes {
			t.result.QuotaStops = forecast.Causes()
			break
		}
		if step := t.played.Step(t.played.Steps + spare); t.place(ctx, step) == "" {
			t.result.Obstacles = answer.NewObstacles(t.simulator.Survey(ctx, step.Pod))
			break
		}
	}
	t.result.Spare = &spare
}

const (
	// mostScored is how many replicas go where the scheduler's scores would put them. Scoring is most of the work,
	// and the count of alike pods does not depend on it.
	mostScored = 1000
	// mostWithAffinity bounds the replicas with pod affinity or spread, for each of which every other pod is looked at.
	mostWithAffinity    = 5000
	tooManyWithAffinity = "no more than 5000 new replicas with pod affinity or topology spread are tried."
)

// limit is how many new pods are tried.
func (t *trial) limit() int {
	if simulate.NeedsOf([]*v1.Pod{t.model}).Affinity {
		return min(t.allowed, mostWithAffinity)
	}
	return t.allowed
}

// tooMany tells whether the run has stopped at mostWithAffinity.
func (t *trial) tooMany() bool {
	return !t.played.Done() && t.played.Placed == t.limit() && t.limit() < t.allowed
}

func (t *trial) create(step simulate.Step) {
	for _, claim := range t.simulator.Prepare(step) {
		chargeClaim(t.tenant.Quotas, t.rules.Claim(&claim.Spec))
	}
}

func (t *trial) place(ctx context.Context, step simulate.Step) (node string) {
	place := t.simulator.Place
	if t.placed >= min(mostScored, t.result.Wanted) {
		place = t.simulator.PlaceAnywhere
	}
	t.create(step)
	t.surveyPinning(ctx, step.Pod)
	if node = place(ctx, step.Pod); node != "" {
		t.placed++
		t.notePinning(step.Pod, node)
	}
	if node != "" && len(t.tenant.Quotas) > 0 {
		chargePod(t.tenant.Quotas, step.Pod, quota.Charge(step.Pod, t.cluster.Now))
		t.chargeDevices(step.Pod, false)
	}
	return node
}

// refund takes a pod that has gone off the quotas.
func (t *trial) refund(pod *v1.Pod) {
	chargePod(t.tenant.Quotas, pod, quotav1.Subtract(nil, quota.Charge(pod, t.cluster.Now)))
	t.chargeDevices(pod, true)
}

// chargeDevices adds the pod's ResourceClaims to the quotas, or takes them off.
func (t *trial) chargeDevices(pod *v1.Pod, refund bool) {
	claims, _ := t.rules.DeviceClaims(pod)
	for _, claim := range claims {
		if refund {
			claim.Charge = quotav1.Subtract(nil, claim.Charge)
		}
		chargeObject(t.tenant.Quotas, claim)
	}
}

func (t *trial) note(format string, args ...any) {
	t.result.Notes = append(t.result.Notes, fmt.Sprintf(format, args...))
}

func (t *trial) addNotes(ctx context.Context, refused bool) {
	spec := &t.model.Spec
	if len(spec.SchedulingGates) > 0 {
		t.note("Its pods have scheduling gates, and wait until those are removed.")
	}
	if t.simulator.UsesDRA(t.model) {
		t.note("A kubelet does not align DRA devices with CPUs or memory, so its pods may get them in different NUMA zones.")
	}
	if !refused {
		return
	}
	if group := admission.GroupOf(t.model); group != "" {
		t.note("Its pods belong to the pod group %s. If that is a gang, none of them runs until its minCount fit.", group)
	}
	if simulate.MayPreempt(t.model) {
		t.note("Its priority may let more run by preempting other pods, which is not counted.")
	}
	byKubelet := func(g answer.NodeGroup) bool { return g.Filter == simulate.KubeletFilter }
	if !slices.ContainsFunc(t.result.Obstacles.Groups, byKubelet) {
		return
	}
	if spec.NodeName != "" {
		t.note("It sets nodeName, so the replicas that do not fit are rejected by the kubelet and do not wait.")
		return
	}
	switch profile, served := t.cluster.ProfileFor(ctx, t.model); {
	case !served:
		t.note("%s does not know the kubelet's rules, so it would send pods where they are rejected. With schedulerName: %s they wait instead.",
			spec.SchedulerName, names.Scheduler)
	case profile.NodeAdmission != configv1.Enforce:
		t.note("The profile %s does not enforce NodeAdmission in %s, so it would send pods where they are rejected.", profile.Name, t.model.Namespace)
	case t.result.Obstacles.Tied: // No new node would take these pods.
	case t.result.Obstacles.UnseenByAutoscaler && profile.Autoscaler != "":
		t.note("Headroom asks the autoscaler for nodes for the rest, if a new one would take them.")
	case t.result.Obstacles.UnseenByAutoscaler:
		t.note("A cluster autoscaler will not add a node for the next replica, which fits by the stock filters. It goes by totals alone, so it may add too few or none.")
	}
}
