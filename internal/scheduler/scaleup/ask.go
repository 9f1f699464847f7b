package scaleup

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/component-helpers/storage/ephemeral"
	"k8s.io/klog/v2"

	"headroom.internal/headroom/internal/base/names"
	"headroom.internal/headroom/internal/model/admission"
	"headroom.internal/headroom/internal/model/message"
	"headroom.internal/headroom/internal/model/scaleup"
	"headroom.internal/headroom/internal/scheduler/hold"
)

const (
	// cachePatience bounds the wait for the informers to show a write, which someone may have undone since.
	cachePatience = 30 * time.Second
	// retryAfter is how long a placeholder that was refused is not tried again.
	retryAfter = 15 * time.Second
	// mostToldAtOnce keeps a long queue of pods from delaying the next plan.
	mostToldAtOnce = 100
)

// requests is what the leader carries from one plan to the next.
type requests struct {
	history scaleup.History
	// bound are the pods with a claim on zones that have been bound since the last plan.
	bound []*v1.Pod
	// unseen tell whether the informers show the latest writes. A plan made before they do could ask twice.
	unseen    []func() bool
	writtenAt time.Time
	refusals  map[string]refusedWrite
	// told is each pod's story as last written, which the informer may not show yet.
	told map[types.UID]scaleup.Story
}

type refusedWrite struct {
	at  time.Time
	err error
}

// ask makes one plan and carries it out. It returns how long the planning took.
func (a *Asker) ask(ctx context.Context) time.Duration {
	r, now := &a.requests, time.Now()
	r.unseen = slices.DeleteFunc(r.unseen, func(seen func() bool) bool { return seen() || now.Sub(r.writtenAt) > cachePatience })
	if len(r.unseen) > 0 {
		return 0
	}
	world, complete := a.world(now)
	if !complete {
		return 0
	}
	plan := a.settings.Plan(world)
	took := time.Since(now)
	r.history = plan.History
	a.replace(ctx, plan)
	r.writtenAt = time.Now()
	for _, pod := range plan.Protect {
		if err := a.patchStatus(ctx, pod, scaleup.Patch{Annotations: a.settings.Protection(pod)}); err != nil {
			klog.FromContext(ctx).Error(err, "Could not protect a pod from consolidation", "pod", klog.KObj(pod))
		}
	}
	a.tell(ctx, world.Held, plan.Stories)
	publish(r.told, len(world.Placeholders))
	return took
}

// world is not complete while a new leader has yet to try a pod that has a placeholder.
func (a *Asker) world(now time.Time) (w scaleup.World, complete bool) {
	w = scaleup.World{Now: now, History: a.requests.history, Placeholders: marked[*v1.Pod](a.pods, placeholders)}
	hidden := func(held scaleup.Held) bool { return len(held.HiddenOn) > 0 }
	if w.Held = a.held(); slices.ContainsFunc(w.Held, hidden) || len(w.Placeholders)+len(a.requests.bound) > 0 {
		for _, name := range a.nodes.ListKeys() {
			if view := a.cluster.View(name); view != nil {
				w.Nodes = append(w.Nodes, view)
			}
		}
		// Read again, or a pod that was placed meanwhile would fill its node and still seem to need one.
		w.Held = a.held()
	}
	for _, placeholder := range w.Placeholders {
		owner := a.waitingOwner(placeholder)
		isOwner := func(held scaleup.Held) bool { return held.Pod.UID == owner.UID }
		if owner != nil && a.profiles[owner.Spec.SchedulerName].On() && !slices.ContainsFunc(w.Held, isOwner) {
			return w, false
		}
	}
	for _, pod := range a.requests.bound {
		w.Bound = append(w.Bound, scaleup.Held{Pod: pod, Policy: a.policyOf(pod)})
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	w.Rejected, a.rejected, a.requests.bound = a.rejected, nil, nil
	return w, true
}

// held also forgets the pods that no longer wait.
func (a *Asker) held() (all []scaleup.Held) {
	a.mu.Lock()
	maps.DeleteFunc(a.attempts, func(_ types.UID, latest attempt) bool {
		pod := a.cluster.Current(latest.pod)
		if r := &a.requests; pod != nil && pod.Spec.NodeName != "" && len(r.bound) < mostBetweenPlans && scaleup.WaitsForFacts(admission.NewPod(pod)) {
			r.bound = append(r.bound, pod)
		}
		return pod == nil || !waits(pod)
	})
	attempts := slices.Collect(maps.Values(a.attempts))
	a.mu.Unlock()
	for _, latest := range attempts {
		held := scaleup.Held{Pod: cmp.Or(a.cluster.Current(latest.pod), latest.pod), PlacedOn: latest.placedOn}
		// A pod that is nominated is having room made for it.
		if held.Pod.Status.NominatedNodeName == "" && len(latest.hiddenOn) > 0 {
			held.HiddenOn, held.Volumes = latest.hiddenOn, a.volumesOf(held.Pod)
			held.Policy = a.policyOf(held.Pod)
		}
		all = append(all, held)
	}
	return all
}

func (a *Asker) policyOf(pod *v1.Pod) admission.Policy {
	profile, _ := a.cluster.AdmissionOf(pod.Spec.SchedulerName)
	return profile.Policy
}

func (a *Asker) volumesOf(pod *v1.Pod) (volumes []*v1.PersistentVolume) {
	core := a.handle.SharedInformerFactory().Core().V1()
	for _, source := range pod.Spec.Volumes {
		var name string
		switch {
		case source.PersistentVolumeClaim != nil:
			name = source.PersistentVolumeClaim.ClaimName
		case source.Ephemeral != nil:
			name = ephemeral.VolumeClaimName(pod, &source)
		default:
			continue
		}
		if claim, err := core.PersistentVolumeClaims().Lister().PersistentVolumeClaims(pod.Namespace).Get(name); err == nil {
			if volume, err := core.PersistentVolumes().Lister().Get(claim.Spec.VolumeName); err == nil {
				volumes = append(volumes, volume)
			}
		}
	}
	return volumes
}

// replace deletes and creates placeholders. It changes the stories of the pods for which that fails.
func (a *Asker) replace(ctx context.Context, plan scaleup.Plan) {
	r := &a.requests
	var undeleted error
	for _, old := range plan.Delete {
		if err := a.delete(ctx, old); err != nil {
			klog.FromContext(ctx).Error(err, "Could not delete a placeholder", "pod", klog.KObj(old))
			undeleted = err
			continue
		}
		r.unseen = append(r.unseen, func() bool {
			now := cached[*v1.Pod](a.pods, old.Namespace, old.Name)
			return now == nil || now.UID != old.UID || now.DeletionTimestamp != nil
		})
	}
	refusals, done := map[string]refusedWrite{}, map[*v1.Node]bool{}
	for _, creation := range plan.Create {
		name := creation.Placeholder.Name
		last := r.refusals[name]
		if time.Since(last.at) >= retryAfter {
			if last = (refusedWrite{time.Now(), undeleted}); undeleted == nil {
				last.err = a.place(ctx, creation, done)
			}
			if last.err == nil {
				continue
			}
			klog.FromContext(ctx).Error(last.err, "Could not ask for a node", "pod", creation.Placeholder.Annotations[names.PlaceholderPodAnnotation])
		}
		refusals[name] = last
		for _, pod := range creation.For {
			// The error's own text could name another tenant's pod.
			plan.Stories[pod] = scaleup.Story{Stage: scaleup.Failed, Text: "Headroom could not ask for a node (" +
				cmp.Or(string(apierrors.ReasonForError(last.err)), "no answer from the API server") + "), and keeps trying. The scheduler's log has the cause."}
		}
	}
	r.refusals = refusals
}

// place creates a placeholder once the nodes that it rules out have their labels. It notes those in done.
func (a *Asker) place(ctx context.Context, creation scaleup.Creation, done map[*v1.Node]bool) error {
	r := &a.requests
	for _, node := range creation.Label {
		if done[node] {
			continue
		}
		if err := a.label(ctx, node, new(scaleup.NodeID(node))); err != nil {
			return err
		}
		done[node], r.unseen = true, append(r.unseen, func() bool {
			now := cached[*v1.Node](a.nodes, "", node.Name)
			return now == nil || now.Labels[names.NodeIDLabel] != ""
		})
	}
	made, err := a.create(ctx, creation.Placeholder)
	if err == nil {
		r.unseen = append(r.unseen, func() bool {
			now := cached[*v1.Pod](a.pods, made.Namespace, made.Name)
			// It is also gone by now if its pod has stopped waiting.
			return now != nil && now.UID == made.UID || a.waitingOwner(made) == nil
		})
	}
	return err
}

// tell writes the stories that have changed.
func (a *Asker) tell(ctx context.Context, all []scaleup.Held, stories map[types.UID]scaleup.Story) {
	told, writes := map[types.UID]scaleup.Story{}, 0
	for _, held := range all {
		pod := held.Pod
		last, known := a.requests.told[pod.UID]
		if !known {
			last = scaleup.StoryOf(pod)
		}
		told[pod.UID] = last
		story, planned := stories[pod.UID]
		if story.Text = (message.Sentences{story.Text}).Within(hold.EventLimit); !planned || story.Equal(last) || writes == mostToldAtOnce {
			continue
		}
		writes++
		if err := a.patchStatus(ctx, pod, scaleup.Patch{Condition: new(story.Condition(time.Now())), EndStory: story.Stage == ""}); err != nil {
			klog.FromContext(ctx).Error(err, "Could not note a request for a node on its pod", "pod", klog.KObj(pod))
			continue
		}
		if told[pod.UID] = story; story.Stage != "" {
			a.announce(ctx, pod, story)
		}
	}
	a.requests.told = told
}
