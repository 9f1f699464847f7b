package room

import (
	"context"
	"errors"
	"slices"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/util/workqueue"

	"headroom.internal/headroom/internal/simulate"
)

// ofReplicas plays the rollout on a copy of the workload's own nodes and of enough others that have room. The rollout
// frees nothing on a full node that runs none of its pods, so only a few of those are copied, to say what is short.
func (f *forecast) ofReplicas(ctx context.Context) (simulate.Course, error) {
	needed := 1
	if f.Grows {
		needed = min(mostSteps, int(f.Workload.Replicas))
	}
	hasClaims := len(f.Workload.Claims)+len(claimsOf(f.Model)) > 0
	open, full, more := f.otherNodes(ctx, needed+spareNodes)
	if ctx.Err() != nil || more && !hasClaims {
		return finishes, ctx.Err()
	}
	script := f.Script(nil)
	limit := min(script.Steps, mostSteps)

	whole := !more
	for _, pod := range inTurn(script, limit) {
		if node := f.State.Node(pod.Spec.NodeName); node != nil && !f.copied[node.Name] && !f.copy(f.view(node)) {
			whole = false
			break
		}
	}
	var tight sets.Set[string]
	if hasClaims {
		tight = f.tightNodes()
	}
	confined, err := f.readVolumes(ctx, f.claimsToRead(script, limit, tight))
	if err != nil || !whole && !confined {
		return finishes, err
	}
	for _, view := range open {
		whole = f.copy(view) && whole
	}
	for _, view := range full {
		f.copy(view)
	}
	course, err := f.play(ctx, script, limit, func(simulator *simulate.Simulator) simulate.Placer { return simulator.PlaceStep })
	if !whole && !course.Tied {
		// One of the nodes that were left out may take the pod.
		return finishes, err
	}
	return course, err
}

// otherNodes looks among the nodes that the pod may use and the workload is not on, until enough have room for it.
// More tells that it stopped before it had seen them all.
func (f *forecast) otherNodes(ctx context.Context, enough int) (open, full []simulate.Node, more bool) {
	own := sets.New[string]()
	for _, pod := range slices.Concat(f.Current, f.Old) {
		own.Insert(pod.Spec.NodeName)
	}
	isOpen := openTo(f.Model)
	for _, node := range f.allNodes() {
		if own.Has(node.Name) || !isOpen(node) {
			continue
		}
		if len(open) == enough || !f.mayAsk() || ctx.Err() != nil {
			return open, full, true
		}
		if view := f.view(node); !f.plainlyFull(view, nil) && f.ask(view, nil) == takes {
			open = append(open, view)
		} else if len(full) < spareNodes {
			full = append(full, view)
		}
	}
	return open, full, false
}

// inTurn lists the workload's pods, first those that the steps which are played take away.
func inTurn(script *simulate.Script, limit int) (pods []*v1.Pod) {
	for n := range limit {
		if old := script.Step(n).Replaces; old != nil {
			pods = append(pods, old)
		}
	}
	return slices.Concat(pods, script.Leaving, script.Staying)
}

func claimsOf(pod *v1.Pod) (claims []string) {
	for _, volume := range pod.Spec.Volumes {
		if source := volume.PersistentVolumeClaim; source != nil {
			claims = append(claims, source.ClaimName)
		}
	}
	return claims
}

// tightNodes are the copied nodes that may not take back all the pods that are replaced on them. Room for one more pod
// proves that a node does, unless several grow there.
func (f *forecast) tightNodes() sets.Set[string] {
	replaced := map[string]int{}
	for _, pod := range f.Old {
		replaced[pod.Spec.NodeName]++
	}
	tight, isOpen := sets.New[string](), openTo(f.Model)
	for _, own := range f.cluster.Nodes {
		if name := own.Object.Name; f.Grows && replaced[name] > 1 || !isOpen(own.Object) || f.plainlyFull(own, nil) || f.ask(own, nil) != takes {
			tight.Insert(name)
		}
	}
	return tight
}

// claimsToRead lists the bound claims of the new pods, first those of the pods that may lack room. If any may, the
// other claims matter too: a pod whose volume is unread could be played onto a node that it cannot use.
func (f *forecast) claimsToRead(script *simulate.Script, limit int, tight sets.Set[string]) (claims []string) {
	var pressing, others []string
	for n := 0; n < limit && len(tight) > 0; n++ {
		if step := script.Step(n); step.Replaces == nil || step.Replaces.Spec.NodeName == "" || tight.Has(step.Replaces.Spec.NodeName) {
			pressing = append(pressing, claimsOf(step.Pod)...)
		} else {
			others = append(others, claimsOf(step.Pod)...)
		}
	}
	for _, claim := range slices.Concat(pressing, others) {
		if len(claims) < mostVolumes && f.VolumeOf(claim) != "" && !slices.Contains(claims, claim) {
			claims = append(claims, claim)
		}
	}
	return claims
}

// readVolumes gives the copy the volumes of some claims, and tells whether any is within reach of only some nodes.
func (f *forecast) readVolumes(ctx context.Context, claims []string) (confined bool, err error) {
	volumes, errs := make([]*v1.PersistentVolume, len(claims)), make([]error, len(claims))
	workqueue.ParallelizeUntil(ctx, 8, len(claims), func(i int) {
		volume, err := f.Client.CoreV1().PersistentVolumes().Get(ctx, f.VolumeOf(claims[i]), metav1.GetOptions{ResourceVersion: "0"})
		if err == nil {
			volumes[i] = volume
		} else if !apierrors.IsNotFound(err) {
			errs[i] = err
		}
	})
	for i, volume := range volumes {
		if volume != nil && volume.Spec.NodeAffinity != nil {
			confined, f.cluster.Objects = true, append(f.cluster.Objects, volume, &v1.PersistentVolumeClaim{
				ObjectMeta: metav1.ObjectMeta{Namespace: f.Model.Namespace, Name: claims[i]}, Spec: v1.PersistentVolumeClaimSpec{VolumeName: volume.Name},
			})
		}
	}
	return confined, errors.Join(append(errs, ctx.Err())...)
}
