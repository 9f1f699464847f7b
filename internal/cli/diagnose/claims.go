package diagnose

import (
	"context"
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/component-helpers/storage/ephemeral"
	"k8s.io/component-helpers/storage/volume"
	"k8s.io/dynamic-resource-allocation/resourceclaim"
	stock "k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"

	"headroom.internal/headroom/internal/cli/answer"
	"headroom.internal/headroom/internal/cli/source"
	"headroom.internal/headroom/internal/model/quota"
)

// awaited is a claim that may be what holds a pod.
type awaited struct {
	// sentence names the claim and its state.
	sentence string
	// ref is empty for a claim that does not exist.
	ref answer.Ref
	// settled marks a claim that has its volume or its devices, and so can only tie the pod to some nodes.
	settled bool
	warning string
	// refusal is why a controller could not create a claim that it makes for the pod.
	refusal string
}

// nameClaims adds the claims behind a refusal, of which the stock filters speak only in general.
func (q *inquiry) nameClaims(ctx context.Context, f *answer.Finding, pod *v1.Pod) (sentences []string) {
	var claims []awaited
	if refusedBy(f.Obstacles, stock.VolumeBinding, stock.VolumeZone, stock.VolumeRestrictions) {
		claims = q.volumeClaims(ctx, pod)
	}
	if refusedBy(f.Obstacles, stock.DynamicResources) {
		claims = append(claims, q.deviceClaims(ctx, pod)...)
	}
	if slices.ContainsFunc(claims, func(c awaited) bool { return !c.settled }) {
		claims = slices.DeleteFunc(claims, func(c awaited) bool { return c.settled })
	}
	for _, claim := range claims {
		if sentences = append(sentences, claim.sentence); claim.warning != "" {
			f.Evidence = append(f.Evidence, fmt.Sprintf("The latest warning about %s: %s", claim.ref.Name, claim.warning))
		}
		if denial, denied := quota.DenialIn(claim.refusal); denied {
			f.Cause, f.Evidence = answer.RefusedByQuota, append(f.Evidence, "The controller that makes the claim was last told: "+claim.refusal)
			sentences = append(sentences, "Quota refuses it.")
			f.Quota = shortfalls(q.limitsOf(ctx, pod.Namespace).Quotas, denial, f.Count)
			f.Next = append(f.Next, q.raiseQuota(pod.Namespace, f.Quota, "Free some of the quota, or have it raised. The claim is tried again within 17 minutes.")...)
		}
		if claim.ref.Name != "" {
			f.Next = append(f.Next, answer.Inspect.Advise("See the state of "+claim.ref.Name+".", q.kubectl("describe", claim.ref)))
		}
	}
	return sentences
}

func refusedBy(obstacles *answer.Obstacles, filters ...string) bool {
	return slices.ContainsFunc(obstacles.Groups, func(g answer.NodeGroup) bool { return slices.Contains(filters, g.Filter) })
}

func (q *inquiry) volumeClaims(ctx context.Context, pod *v1.Pod) (claims []awaited) {
	read := source.Read{Resource: "persistentvolumeclaims", Namespace: pod.Namespace, Effect: "their state is unknown"}
	for _, mounted := range pod.Spec.Volumes {
		var name string
		switch {
		case mounted.PersistentVolumeClaim != nil:
			name = mounted.PersistentVolumeClaim.ClaimName
		case mounted.Ephemeral != nil:
			name = ephemeral.VolumeClaimName(pod, &mounted)
		default:
			continue
		}
		claim, known := source.Get(ctx, q.Cluster, read, q.CoreV1().PersistentVolumeClaims(pod.Namespace).Get, name)
		found := awaited{ref: answer.Ref{Kind: "PersistentVolumeClaim", Namespace: pod.Namespace, Name: name}}
		switch {
		case !known:
			continue
		case claim == nil:
			found = awaited{sentence: fmt.Sprintf("Its volume claim %s does not exist.", name)}
			if mounted.Ephemeral != nil {
				found.refusal = q.Warning(ctx, pod, "FailedBinding")
			}
		case claim.DeletionTimestamp != nil:
			found.sentence = fmt.Sprintf("Its volume claim %s is being deleted.", name)
		case claim.Status.Phase == v1.ClaimBound:
			found.sentence, found.settled = fmt.Sprintf("Its volume claim %s is bound to the volume %s.", name, claim.Spec.VolumeName), true
		default:
			class := "no storage class"
			if named := volume.GetPersistentVolumeClaimClass(claim); named != "" {
				class = "the class " + named
			}
			found.sentence, found.warning = fmt.Sprintf("Its volume claim %s, of %s, has no volume.", name, class), q.Warning(ctx, claim, "")
		}
		claims = append(claims, found)
	}
	return claims
}

func (q *inquiry) deviceClaims(ctx context.Context, pod *v1.Pod) (claims []awaited) {
	read := source.Read{Resource: "resourceclaims", Namespace: pod.Namespace, Effect: "their state is unknown"}
	for _, wanted := range pod.Spec.ResourceClaims {
		name, _, err := resourceclaim.Name(pod, &wanted)
		if err != nil && wanted.ResourceClaimTemplateName != nil {
			claims = append(claims, awaited{sentence: fmt.Sprintf("No device claim has been made from its template %s.", *wanted.ResourceClaimTemplateName),
				refusal: q.Warning(ctx, pod, "FailedResourceClaimCreation")})
		}
		if name == nil {
			continue
		}
		claim, known := source.Get(ctx, q.Cluster, read, q.ResourceV1().ResourceClaims(pod.Namespace).Get, *name)
		found := awaited{ref: answer.Ref{Group: "resource.k8s.io", Kind: "ResourceClaim", Namespace: pod.Namespace, Name: *name}}
		switch {
		case !known:
			continue
		case claim == nil:
			found = awaited{sentence: fmt.Sprintf("Its device claim %s does not exist.", *name)}
		case claim.Status.Allocation != nil:
			found.sentence, found.settled = fmt.Sprintf("Its device claim %s is tied to the devices that it has.", *name), true
		default:
			found.sentence = fmt.Sprintf("Its device claim %s has no devices.", *name)
		}
		claims = append(claims, found)
	}
	return claims
}
