package diagnose

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	"k8s.io/utils/ptr"

	"headroom.internal/headroom/internal/cli/answer"
	"headroom.internal/headroom/internal/cli/source"
	"headroom.internal/headroom/internal/cli/usage"
	"headroom.internal/headroom/internal/cli/words"
	"headroom.internal/headroom/internal/model/admission"
	"headroom.internal/headroom/internal/model/refusal"
	"headroom.internal/headroom/internal/model/resources"
)

const twoCopies = "If the pod is in fact still running, it and its replacement can write to the same data."

func (q *inquiry) stuck(ctx context.Context, g *group) answer.Finding {
	pod := g.pod
	node, nodeKnown := q.nodes.Get(ctx, pod.Spec.NodeName)
	since, _ := q.StuckSince(pod, node)
	f := g.finding("%s should have gone %s ago", pod.Name, words.Span(since.Time, q.Now))
	if pod.DeletionTimestamp == nil || !since.Equal(pod.DeletionTimestamp) {
		f.Summary = fmt.Sprintf("Nothing has been heard of %s for %s", pod.Name, words.Span(since.Time, q.Now))
	}
	f.Stuck = &answer.StuckPod{Since: since, Node: pod.Spec.NodeName, Finalizers: pod.Finalizers, Blocks: q.blockedBy(ctx, pod)}

	var holds []string
	hold := func(kind answer.Hold, text string) {
		f.Stuck.HeldBy, holds = append(f.Stuck.HeldBy, kind), append(holds, text)
	}
	// The kubelet signs a pod off by deleting it again, with no grace period.
	signedOff := pod.DeletionTimestamp != nil && ptr.Deref(pod.DeletionGracePeriodSeconds, 0) == 0
	running := slices.IndexFunc(statuses(pod), func(s v1.ContainerStatus) bool { return s.State.Running != nil })
	switch {
	case signedOff:
	case !nodeKnown:
		hold(answer.HeldByKubelet, "the kubelet of "+pod.Spec.NodeName+" has not confirmed that it stopped")
		f.Next = append(f.Next, answer.AskAboutNode.Advise("Ask someone who may read nodes whether "+pod.Spec.NodeName+" is up.", ""), q.forceStep(pod))
	case node == nil || admission.Lost(node):
		hold(answer.HeldByLostNode, "its node "+pod.Spec.NodeName+" is lost, and only that node's kubelet can confirm that it stopped")
		q.lostNode(&f, pod, node)
	case pod.DeletionTimestamp == nil:
		hold(answer.HeldByKubelet, "the kubelet of "+pod.Spec.NodeName+" cannot tell its state")
		q.kubeletTrouble(ctx, &f, pod, "the container runtime")
	case running >= 0:
		hold(answer.HeldByContainers, "its container "+statuses(pod)[running].Name+" has not stopped")
		q.kubeletTrouble(ctx, &f, pod, "the container runtime")
	case len(claimsOf(pod)) > 0:
		hold(answer.HeldByVolume, "its containers have stopped, so the kubelet is most likely failing to unmount "+words.AFew(claimsOf(pod)))
		q.kubeletTrouble(ctx, &f, pod, "the volume's driver")
	default:
		hold(answer.HeldByKubelet, "the kubelet of "+pod.Spec.NodeName+" has not finished with it")
		q.kubeletTrouble(ctx, &f, pod, "the container runtime")
	}
	if len(pod.Finalizers) > 0 && pod.DeletionTimestamp != nil {
		hold(answer.HeldByFinalizer, fmt.Sprintf("the %s %s must still be removed",
			words.Agree(len(pod.Finalizers), "finalizer", "finalizers"), words.AFew(pod.Finalizers)))
		f.Next = append(f.Next, q.finalizerSteps(pod)...)
	}
	if len(holds) > 0 {
		f.Summary += ": " + strings.Join(holds, "; and ")
	}
	f.Summary += "."
	return f
}

func (q *inquiry) lostNode(f *answer.Finding, pod *v1.Pod, node *v1.Node) {
	if node == nil {
		f.Evidence = append(f.Evidence, "The Node object is gone, so the garbage collector should remove the pod within a minute or so.")
		f.Next = append(f.Next, q.forceStep(pod))
		return
	}
	_, lost := source.State(node)
	f.Evidence = append(f.Evidence, fmt.Sprintf("%s stopped reporting %s ago.", node.Name, words.Span(lost.Time, q.Now)))
	if pod.DeletionTimestamp == nil {
		f.Evidence = append(f.Evidence, "The pod has not been evicted: it still tolerates an unreachable node, for 5 minutes by default.")
	}
	f.Next = append(f.Next,
		answer.BringNodeBack.Advise("Bring "+node.Name+" back if you can. Its kubelet then settles this by itself, with no risk.", ""),
		answer.MarkOutOfService.Advise("Otherwise make sure that the machine is powered off, then mark it out of service. That removes its pods and detaches their volumes.",
			q.Kubectl("", "taint", "node", node.Name, v1.TaintNodeOutOfService+"=nodeshutdown:NoExecute")).
			Risking(twoCopies+" Remove the taint before the node returns."))
}

func (q *inquiry) kubeletTrouble(ctx context.Context, f *answer.Finding, pod *v1.Pod, suspect string) {
	f.Evidence = append(f.Evidence, q.latestWarning(ctx, pod)...)
	f.Next = append(f.Next, answer.MendNode.Advise(fmt.Sprintf("Read the logs of the kubelet and of %s on %s. Once they work again, the pod goes by itself.",
		suspect, pod.Spec.NodeName), ""), q.forceStep(pod))
}

func (q *inquiry) forceStep(pod *v1.Pod) answer.Advice {
	return answer.ForceDelete.Advise("As a last resort, once you know that it has stopped, remove the pod from the API.", q.kubectl("delete", answer.PodRef(pod), "--force", "--grace-period=0")).
		Risking("This stops and unmounts nothing. " + twoCopies)
}

func (q *inquiry) finalizerSteps(pod *v1.Pod) []answer.Advice {
	first := pod.Finalizers[0]
	// The test keeps the patch from removing another finalizer that has moved up.
	patch := fmt.Sprintf(`[{"op":"test","path":"/metadata/finalizers/0","value":%q},{"op":"remove","path":"/metadata/finalizers/0"}]`, first)
	return []answer.Advice{
		answer.RunFinalizer.Advise("Find the controller that added "+first+" and get it running. It removes the finalizer when its work is done.", ""),
		answer.RemoveFinalizer.Advise("If that controller is gone for good, remove the finalizer yourself.",
			q.kubectl("patch", answer.PodRef(pod), "--type=json", "-p", patch)).
			Risking("Whatever it was to clean up stays behind."),
	}
}

func claimsOf(pod *v1.Pod) (claims []string) {
	for _, volume := range pod.Spec.Volumes {
		switch {
		case volume.PersistentVolumeClaim != nil:
			claims = append(claims, "the volume claim "+volume.PersistentVolumeClaim.ClaimName)
		case volume.Ephemeral != nil, volume.CSI != nil, volume.NFS != nil, volume.ISCSI != nil, volume.FC != nil:
			claims = append(claims, "the volume "+volume.Name)
		}
	}
	return claims
}

// blockedBy lists what waits for the pod to go.
func (q *inquiry) blockedBy(ctx context.Context, pod *v1.Pod) (blocked []string) {
	if replacement := q.blockedReplacement(ctx, pod); replacement != "" {
		blocked = append(blocked, replacement)
	}
	if podutil.IsPodTerminal(pod) || pod.Spec.NodeName == "" {
		return blocked
	}
	for _, volume := range pod.Spec.Volumes {
		if claim := volume.PersistentVolumeClaim; claim != nil && q.exclusive(ctx, pod.Namespace, claim.ClaimName) {
			blocked = append(blocked, fmt.Sprintf("The volume claim %s, which no other node can mount meanwhile.", claim.ClaimName))
		}
	}
	if held := usage.Holds(q.limitsOf(ctx, pod.Namespace).Quotas, pod, time.Time{}); len(held) > 0 {
		var amounts []string
		for _, name := range slices.Sorted(maps.Keys(held)) {
			amounts = append(amounts, fmt.Sprint(new(held[name]), " ", name))
		}
		_, release := usage.Release(pod, q.Now)
		blocked = append(blocked, fmt.Sprintf("Quota: %s. %s", strings.Join(amounts, ", "), release))
	}
	var room []string
	requests := resources.Of(pod)
	for _, name := range requests.Names() {
		if name != v1.ResourcePods && requests[name] > 0 {
			room = append(room, refusal.Need(name, requests[name]))
		}
	}
	if len(room) > 0 {
		blocked = append(blocked, fmt.Sprintf("Room on %s: %s.", pod.Spec.NodeName, strings.Join(room, ", ")))
	}
	return blocked
}

func (q *inquiry) exclusive(ctx context.Context, namespace, name string) bool {
	read := source.Read{Resource: "persistentvolumeclaims", Namespace: namespace, Effect: "which volumes are blocked is unknown"}
	claim, _ := source.Get(ctx, q.Cluster, read, q.CoreV1().PersistentVolumeClaims(namespace).Get, name)
	return claim != nil && !slices.Contains(claim.Spec.AccessModes, v1.ReadWriteMany) && !slices.Contains(claim.Spec.AccessModes, v1.ReadOnlyMany)
}

func (q *inquiry) blockedReplacement(ctx context.Context, pod *v1.Pod) string {
	for _, owner := range q.Owners(ctx, pod) {
		read := source.Read{Resource: strings.ToLower(owner.Kind) + "s", Namespace: pod.Namespace, Effect: "whether a replacement is blocked is unknown"}
		switch owner.Group + "/" + owner.Kind {
		case "apps/StatefulSet":
			return fmt.Sprintf("Its replacement: %s cannot create another %s while this one exists.", owner.Ref, pod.Name)
		case "apps/Deployment":
			d, _ := source.Get(ctx, q.Cluster, read, q.AppsV1().Deployments(pod.Namespace).Get, owner.Name)
			if d != nil && d.Spec.Strategy.Type == appsv1.RecreateDeploymentStrategyType && !podutil.IsPodTerminal(pod) {
				return fmt.Sprintf("Any update of %s: the strategy Recreate waits for every old pod to go.", owner.Ref)
			}
		case "batch/Job":
			job, _ := source.Get(ctx, q.Cluster, read, q.BatchV1().Jobs(pod.Namespace).Get, owner.Name)
			if job != nil && ptr.Deref(job.Spec.PodReplacementPolicy, "") == batchv1.Failed && !podutil.IsPodTerminal(pod) {
				return fmt.Sprintf("Its replacement: %s replaces a pod only once it has failed.", owner.Ref)
			}
		}
	}
	return ""
}
