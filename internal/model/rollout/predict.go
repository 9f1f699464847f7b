// Package rollout works out what quota will make of a workload or of a change to it: whether its pods all get
// replaced, how many running ones are lost if not, and the least quota that would do.
//
// It follows the controllers of Kubernetes v1.37, and assumes that new pods become ready and that nothing else
// takes or frees quota meanwhile. Its work grows with the pods that exist, never with spec.replicas.
package rollout

import (
	"cmp"
	"iter"
	"unique"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"headroom.internal/headroom/internal/model/quota"
	"headroom.internal/headroom/internal/model/workload"
)

// Change forecasts the update from before to after, or the creation of after if before is nil.
// It reports only what the change brings about: one that asks for no pod Finishes, even if the workload is stuck.
func Change(before, after *workload.Workload, state State) Forecast {
	if before == nil {
		return courseOf(nil, after, state).forecast()
	}
	if !Matters(before, after) {
		return finishes(after)
	}
	c := newCourse(before, after, state, false)
	f := c.forecast()
	rolls := StartsRollout(before, after) && (c.edited || c.outdated)
	if f.Outcome == Stalls && !rolls && after.Replicas <= before.Replicas {
		return finishes(after)
	}
	f.Avoidable = f.Outcome == Loses && rolls && !c.rollback && !c.undercredited
	return f
}

// StartsRollout tells whether the update may have pods replaced.
func StartsRollout(before, after *workload.Workload) bool {
	return after.Plan.Strategy != workload.Never && (before.Plan != after.Plan || !equality.Semantic.DeepEqual(before.Template, after.Template))
}

// Matters tells whether the update changes the scale or may start a rollout. If not, Change needs no State.
func Matters(before, after *workload.Workload) bool {
	return after.Replicas != before.Replicas || StartsRollout(before, after)
}

// AddsRevision tells whether the change makes an object of after's RecordResource, in a namespace that has limits.
func AddsRevision(before, after *workload.Workload, state State) bool {
	return !state.Unlimited() && newCourse(cmp.Or(before, after), after, state, false).record != nil
}

// Restart forecasts replacing every pod with one just like it, as a new image or `kubectl rollout restart` would.
func Restart(w *workload.Workload, state State) Forecast {
	return newCourse(w, w, state, true).forecast()
}

// Ahead forecasts what the workload still has to do as it stands: pods that are missing, and a rollout under way.
func Ahead(w *workload.Workload, state State) Forecast {
	return newCourse(w, w, state, false).forecast()
}

func finishes(w *workload.Workload) Forecast {
	return Forecast{Kind: w.ShownKind(), Name: w.Name, Outcome: Finishes}
}

// cohort is the pods that share a template and a cost.
type cohort struct {
	cost     cost
	sample   *Pod
	revision *workload.Revision // Nil if they belong to another workload.
	updated  bool
}

// member is a run of the workload's pods. A StatefulSet's have consecutive ordinals.
type member struct {
	run
	pods []*Pod
}

func (m member) ordinal() int64 { return m.pods[0].ordinal }

// course is everything that is known before the controller takes its first step.
type course struct {
	*workload.Workload
	state   State
	tariff  *tariff
	members []member
	leaving []run
	// fresh is the cost of a pod of the new template.
	fresh cost
	// record is the cost of the new template's ReplicaSet or ControllerRevision or of a CronJob's next Job, or nil if none has to be created.
	record *cost
	// newest is the cohort of the youngest pod, or nil.
	newest *cohort

	// had is how many pods the workload wanted before.
	had int64

	edited   bool // The template changes.
	outdated bool // Some pod has another template.
	rollback bool // The template changes to one that is running.
	// undercredited is set if an old pod frees more than is known.
	undercredited bool
}

// courseOf takes a nil before for a new workload.
func courseOf(before, after *workload.Workload, state State) *course {
	c := newCourse(cmp.Or(before, after), after, state, false)
	if before == nil {
		c.had = 0
	}
	return c
}

func newCourse(before, after *workload.Workload, state State, restart bool) *course {
	c := &course{Workload: after, state: state, tariff: newTariff(state.Rules), had: int64(before.Replicas)}
	c.edited = !equality.Semantic.DeepEqual(before.Template, after.Template)
	current := &workload.Revision{Digest: workload.DigestOf(after.Template)}
	// A pod whose revision is not known is taken to be of the workload's latest.
	latest := workload.NewRevision(before.UID, "", metav1.NewTime(state.Now), before.Template)
	if !c.edited {
		current = latest
	}
	revisions := map[string]*workload.Revision{}
	recorded := false
	for _, r := range state.Revisions {
		if r.Owner == before.UID {
			revisions[r.Key] = r
			recorded = recorded || r.Digest == current.Digest
		}
	}

	cohorts := map[unique.Handle[string]]*cohort{}
	for pods := range c.runs() {
		pod := pods[0]
		group := cohorts[pod.cohort]
		if group == nil {
			group = &cohort{sample: pod}
			cohorts[pod.cohort] = group
			switch {
			case after.Kind == workload.Operated:
				group.revision = operatedRevision(before, latest, pod)
			case after.Kind == workload.Deployment:
				group.revision = revisions[pod.revision]
			case pod.Owner == before.UID && pod.Owner != "":
				group.revision = cmp.Or(revisions[pod.revision], latest)
			}
			if after.Kind == workload.Operated {
				group.updated = !restart && !workload.Outdated(before, after, pod.Pod)
			} else if group.revision != nil {
				group.updated = after.Kind == workload.ReplicaSet || after.Kind == workload.Job || !restart && group.revision.Digest == current.Digest
			}
			if group.revision != nil || pod.DeletionTimestamp != nil {
				group.cost = c.tariff.pod(pod.Pod, state.Now)
				_, whole := c.tariff.DeviceClaims(pod.Pod)
				c.undercredited = c.undercredited || !whole
			}
		}
		r := run{group, pod.running, int64(len(pods))}
		switch sample := group.sample; {
		case sample.DeletionTimestamp != nil:
			c.leaving = append(c.leaving, r)
		case group.revision != nil && !sample.leaving():
			c.members = append(c.members, member{r, pods})
			c.outdated = c.outdated || !group.updated
			c.rollback = c.rollback || c.edited && group.updated && pod.running
			if c.newest == nil || group != c.newest && sample.CreationTimestamp.After(c.newest.sample.CreationTimestamp.Time) {
				c.newest = group
			}
		}
	}
	next := state.NextPod
	if next == nil {
		next = c.estimate()
	}
	c.fresh = c.tariff.creatable(next, state.Now)

	// Pods with no revision in sight mean that the revisions could not be read, not that there are none.
	recorded = !restart && (recorded || !c.edited && len(revisions) == 0 && len(c.members) > 0)
	if resource := after.RecordResource(); after.Scheduled || !recorded && !resource.Empty() && after.Plan.Strategy != workload.Never {
		c.record = new(c.tariff.object(quota.Counted(resource)))
	}
	return c
}

// runs cuts the state's pods into stretches that the controller treats alike. All later work is for each stretch.
func (c *course) runs() iter.Seq[[]*Pod] {
	first, partition, end := c.Ordinals()
	continues := func(last, next *Pod) bool {
		follows := next.ordinal == last.ordinal+1 && next.ordinal != first && next.ordinal != partition && next.ordinal != end
		return last.cohort == next.cohort && last.running == next.running && (c.Kind != workload.StatefulSet || follows || next.leaving())
	}
	return func(yield func([]*Pod) bool) {
		for pods := c.state.Pods; len(pods) > 0; {
			n := 1
			for n < len(pods) && continues(pods[n-1], pods[n]) {
				n++
			}
			if !yield(pods[:n]) {
				return
			}
			pods = pods[n:]
		}
	}
}

// script is what the workload's controller does. It tells whether it got to the end.
func (c *course) script() func(*play) bool {
	switch c.Kind {
	case workload.StatefulSet:
		return c.statefulSet()
	case workload.DaemonSet:
		return c.daemonSet()
	case workload.Operated:
		return c.operated()
	case workload.Deployment, workload.ReplicaSet, workload.Job:
	}
	return c.deployment()
}

func (c *course) forecast() Forecast {
	if c.state.Unlimited() {
		return finishes(c.Workload)
	}
	script, p := c.script(), c.newPlay(false)
	running := p.running
	if script(p) {
		return finishes(c.Workload)
	}
	unbounded := c.newPlay(true)
	script(unbounded)
	f := Forecast{
		Kind: c.ShownKind(), Name: c.Name, Outcome: Stalls, Wanted: p.wanted, Running: running, Pods: p.pods, Updated: p.updated,
		Obstacles: unbounded.obstacles, Shortages: unbounded.shortages(c.record),
	}
	for i := range f.Shortages {
		if s := &f.Shortages[i]; c.Scheduled && s.ForRevision {
			s.ForRevision, s.ForJob = false, true
		}
	}
	if lost := min(running, p.wanted) - p.running; lost > 0 {
		f.Outcome, f.Lost, f.AtMost, f.OnDelete = Loses, lost, p.racy && lost > 1, c.Plan.Strategy == workload.OnDelete
	}
	return f
}
