package rollout

import (
	"cmp"
	"iter"
	"slices"
	"unique"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Change forecasts the update from before to after, or the creation of after if before is nil.
// It reports only what the change brings about: one that asks for no pod Finishes, even if the workload is stuck.
func Change(before, after *Workload, state State) Forecast {
	if before == nil {
		return newCourse(after, after, state, false).forecast()
	}
	if !Matters(before, after) {
		return after.finishes()
	}
	c := newCourse(before, after, state, false)
	f := c.forecast()
	rolls := startsRollout(before, after) && (c.edited || c.outdated)
	if f.Outcome == Stalls && !rolls && after.Replicas <= before.Replicas {
		return after.finishes()
	}
	f.Avoidable = f.Outcome == Loses && rolls && !c.rollback
	return f
}

// Matters tells whether the update changes the scale or may start a rollout. If not, Change needs no State.
func Matters(before, after *Workload) bool {
	return after.Replicas != before.Replicas || startsRollout(before, after)
}

func startsRollout(before, after *Workload) bool {
	return after.plan.strategy != never && (before.plan != after.plan || !equality.Semantic.DeepEqual(before.Template, after.Template))
}

// Restart forecasts replacing every pod with one just like it, as a new image or `kubectl rollout restart` would.
func Restart(w *Workload, state State) Forecast { return newCourse(w, w, state, true).forecast() }

// Ahead forecasts what the workload still has to do as it stands: pods that are missing, and a rollout under way.
func Ahead(w *Workload, state State) Forecast { return newCourse(w, w, state, false).forecast() }

func (w *Workload) finishes() Forecast {
	return Forecast{Kind: w.Kind, Name: w.Name, Outcome: Finishes}
}

// cohort is the pods that share a template and a cost.
type cohort struct {
	cost     cost
	sample   *Pod
	revision *Revision // Nil if they belong to another workload.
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
	*Workload
	state   State
	tariff  *tariff
	members []member
	leaving []run
	// fresh is the cost of a pod of the new template.
	fresh cost

	edited   bool // The template changes.
	outdated bool // Some pod has another template.
	rollback bool // The template changes to one that is running.
}

func newCourse(before, after *Workload, state State, restart bool) *course {
	c := &course{Workload: after, state: state, tariff: newTariff(state.Rules)}
	if state.Unlimited() {
		return c
	}
	c.edited = !equality.Semantic.DeepEqual(before.Template, after.Template)
	current := &Revision{digest: digestOf(after.Template)}
	// A pod whose revision is not known is taken to be of the workload's latest.
	latest := newRevision(before.UID, "", metav1.NewTime(state.Now), before.Template)
	if !c.edited {
		current = latest
	}
	revisions := map[string]*Revision{}
	for _, r := range state.Revisions {
		if r.Owner == before.UID {
			revisions[r.key] = r
		}
	}

	cohorts := map[unique.Handle[string]]*cohort{}
	var newest *cohort
	for pods := range c.runs() {
		pod := pods[0]
		group := cohorts[pod.cohort]
		if group == nil {
			group = &cohort{sample: pod}
			cohorts[pod.cohort] = group
			switch {
			case after.Kind == Deployment:
				group.revision = revisions[pod.revision]
			case pod.Owner == before.UID && pod.Owner != "":
				group.revision = cmp.Or(revisions[pod.revision], latest)
			}
			if group.revision != nil {
				group.updated = after.Kind == ReplicaSet || after.Kind == Job || !restart && group.revision.digest == current.digest
			}
			if group.revision != nil || pod.DeletionTimestamp != nil {
				group.cost = c.tariff.pod(pod.Pod, state.Now)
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
			if newest == nil || group != newest && sample.CreationTimestamp.After(newest.sample.CreationTimestamp.Time) {
				newest = group
			}
		}
	}
	c.fresh = c.tariff.creatable(c.tariff.Pod(withInjected(after.Template, newest)), state.Now)
	return c
}

// runs cuts the state's pods into stretches that the controller treats alike. All later work is for each stretch.
func (c *course) runs() iter.Seq[[]*Pod] {
	first, partition, end := c.ordinals()
	continues := func(last, next *Pod) bool {
		follows := next.ordinal == last.ordinal+1 && next.ordinal != first && next.ordinal != partition && next.ordinal != end
		return last.cohort == next.cohort && last.running == next.running && (c.Kind != StatefulSet || follows || next.leaving())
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

// withInjected adds the containers that a live pod has beyond its own template, since a webhook will add them again.
func withInjected(template *v1.PodTemplateSpec, live *cohort) *v1.PodTemplateSpec {
	if live == nil {
		return template
	}
	own := slices.Concat(template.Spec.InitContainers, template.Spec.Containers)
	declared := func(c v1.Container) bool { return slices.Contains(live.revision.containers, c.Name) }
	injected := func(containers []v1.Container) []v1.Container {
		return slices.DeleteFunc(slices.Clone(containers), func(c v1.Container) bool {
			return declared(c) || slices.ContainsFunc(own, func(o v1.Container) bool { return o.Name == c.Name })
		})
	}
	// A sidecar costs more when it starts ahead of the template's init containers, so it keeps its place.
	inits := live.sample.Spec.InitContainers
	ahead := slices.IndexFunc(inits, declared)
	if ahead < 0 {
		ahead = len(inits)
	}
	result := *template
	result.Spec.InitContainers = slices.Concat(injected(inits[:ahead]), template.Spec.InitContainers, injected(inits[ahead:]))
	result.Spec.Containers = slices.Concat(template.Spec.Containers, injected(live.sample.Spec.Containers))
	return &result
}

func (c *course) forecast() Forecast {
	if c.state.Unlimited() {
		return c.finishes()
	}
	var script func(*play) bool
	switch c.Kind {
	case StatefulSet:
		script = c.statefulSet()
	case DaemonSet:
		script = c.daemonSet()
	case Deployment, ReplicaSet, Job:
		script = c.deployment()
	}
	p := c.newPlay(false)
	running := p.running
	if script(p) {
		return c.finishes()
	}
	unbounded := c.newPlay(true)
	script(unbounded)
	f := Forecast{
		Kind: c.Kind, Name: c.Name, Outcome: Stalls, Wanted: p.wanted, Running: running, Pods: p.pods, Updated: p.updated,
		Obstacles: unbounded.obstacles, Shortages: unbounded.shortages(),
	}
	if lost := min(running, p.wanted) - p.running; lost > 0 {
		f.Outcome, f.Lost, f.AtMost, f.OnDelete = Loses, lost, p.racy && lost > 1, c.plan.strategy == onDelete
	}
	return f
}
