package simulate

import (
	"cmp"
	"fmt"
	"slices"
	"sort"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	daemonutil "k8s.io/kubernetes/pkg/controller/daemon/util"

	"headroom.internal/headroom/internal/model/rollout"
	"headroom.internal/headroom/internal/model/workload"
)

// Rollout is a workload on its way from the pods that it has to those that it wants.
type Rollout struct {
	// Workload is as it is to be. If its strategy is Never, all of Old go before the first new pod comes.
	Workload *workload.Workload
	// Model is a new pod as the API server would store it.
	Model *v1.Pod
	// Current are the pods that have the template already, and Old those that are to be replaced.
	Current, Old []*v1.Pod
	// Stem starts the names of the new pods, and so of their claims. The default is the workload's name.
	Stem string
}

// RolloutOf is the rollout that a Deployment, StatefulSet or DaemonSet is in the middle of, given one of its newest pods.
func RolloutOf(w *workload.Workload, newest *v1.Pod, pods []*v1.Pod) Rollout {
	r := Rollout{Workload: w, Model: &v1.Pod{Spec: newest.Spec, ObjectMeta: metav1.ObjectMeta{
		Namespace: newest.Namespace, Labels: newest.Labels, Annotations: newest.Annotations, OwnerReferences: newest.OwnerReferences,
	}}}
	if newest.Spec.NodeName != "" {
		r.Model.Spec.NodeName = w.Template.Spec.NodeName
	}
	revision := appsv1.ControllerRevisionHashLabelKey
	if w.Kind == workload.Deployment {
		revision = appsv1.DefaultDeploymentUniqueLabelKey
	}
	for _, pod := range pods {
		switch {
		case pod.DeletionTimestamp != nil || podutil.IsPodTerminal(pod):
		case pod.Labels[revision] == newest.Labels[revision]:
			r.Current = append(r.Current, pod)
		default:
			r.Old = append(r.Old, pod)
		}
	}
	return r
}

// Script is the order in which a controller deletes pods and creates them, if each new one comes to run.
type Script struct {
	Rollout
	// Wanted is how many pods the workload asks for.
	Wanted int
	// Staying are those of them that have a node already. Below a StatefulSet's partition they may be old ones.
	Staying []*v1.Pod
	// Leaving are all the workload's other pods. Those that no step names go at the end.
	Leaving []*v1.Pod
	// Steps is how many pods are created.
	Steps int
	// Step makes the nth of them, counting from zero. Except for a DaemonSet, it goes on past Steps as a scale-up would.
	Step func(n int) Step

	// replaced are the pods whose ordinals or volumes the last steps take over, in order.
	replaced []*v1.Pod
}

// Step is the coming of one new pod.
type Step struct {
	// Leaving are the pods that are deleted before it needs a node, beyond those of earlier steps.
	Leaving []*v1.Pod
	Pod     *v1.Pod
	// Claims are those that its controller makes for it, unless they exist.
	Claims []*v1.PersistentVolumeClaim
	// Replaces is the old pod whose ordinal, node or volumes it takes over, or nil.
	Replaces *v1.Pod
	// Node is set for a DaemonSet.
	Node string
}

// Script follows the controllers of Kubernetes v1.37. Only a DaemonSet needs the nodes. Its work grows with the pods
// and nodes that exist, never with spec.replicas.
func (r Rollout) Script(nodes []*v1.Node) *Script {
	s := &Script{Rollout: r, Wanted: max(0, int(r.Workload.Replicas))}
	switch r.Workload.Kind {
	case workload.StatefulSet:
		s.followStatefulSet()
	case workload.DaemonSet:
		s.followDaemonSet(nodes)
	case workload.Operated:
		s.followOperator()
	case workload.Deployment, workload.ReplicaSet, workload.Job:
		s.followDeployment()
	}
	return s
}

func (s *Script) maxUnavailable() int { return int(s.Workload.MaxUnavailable(int64(s.Wanted))) }

// inOrderOfDeletion puts first the pods that have no node, then those that are down, and then the youngest.
func inOrderOfDeletion(pods []*v1.Pod) []*v1.Pod {
	var unbound, down, running []*v1.Pod
	youngestFirst := func(a, b *v1.Pod) int { return b.CreationTimestamp.Compare(a.CreationTimestamp.Time) }
	for _, pod := range slices.SortedStableFunc(slices.Values(pods), youngestFirst) {
		switch {
		case pod.Spec.NodeName == "":
			unbound = append(unbound, pod)
		case !rollout.IsRunning(pod):
			down = append(down, pod)
		default:
			running = append(running, pod)
		}
	}
	return slices.Concat(unbound, down, running)
}

// keepCurrent is for a workload whose pods are interchangeable. Current pods that have no node are tried anew, and
// those that a scale-down leaves over go. It returns how many pods those are, which start Leaving.
func (s *Script) keepCurrent() (surplus int) {
	current := inOrderOfDeletion(s.Current)
	for surplus < len(current) && (current[surplus].Spec.NodeName == "" || len(current)-surplus > s.Wanted) {
		surplus++
	}
	s.Staying, s.Leaving = current[surplus:], slices.Concat(current[:surplus], inOrderOfDeletion(s.Old))
	s.Steps = s.Wanted - len(s.Staying)
	return surplus
}

// newPod is a shallow copy of the model.
func (s *Script) newPod(number int) *v1.Pod {
	pod := *s.Model
	pod.Name, pod.UID = fmt.Sprint(cmp.Or(s.Stem, s.Workload.Name), "-", number), ""
	return &pod
}

// giveClaims gives a new pod a claim from each of the workload's templates.
func (s *Script) giveClaims(step *Step) {
	pod := step.Pod
	pod.Spec.Volumes = s.Workload.Volumes(pod.Spec.Volumes, pod.Name)
	for _, template := range s.Workload.Claims {
		meta := metav1.ObjectMeta{Namespace: pod.Namespace, Name: workload.ClaimName(&template, pod.Name), Annotations: template.Annotations}
		step.Claims = append(step.Claims, &v1.PersistentVolumeClaim{ObjectMeta: meta, Spec: template.Spec})
	}
}

// leaveInOrder is the Leaving of the nth step, given how many of the script's Leaving have gone by each step.
func (s *Script) leaveInOrder(n int, goneBy func(n int) int) []*v1.Pod {
	from := 0
	if n > 0 {
		from = goneBy(n - 1)
	}
	return s.Leaving[min(from, len(s.Leaving)):min(goneBy(n), len(s.Leaving))]
}

// followDeployment cuts the old pods to replicas - maxUnavailable - k once k new ones run.
func (s *Script) followDeployment() {
	surplus := s.keepCurrent()
	needed := s.Steps - s.maxUnavailable()
	goneBy := func(n int) int { return surplus + max(0, len(s.Old)-max(0, needed-n)) }
	s.Step = func(n int) Step { return Step{Leaving: s.leaveInOrder(n, goneBy), Pod: s.newPod(len(s.Staying) + n)} }
}

// followOperator first brings the number of pods right, and then replaces the old ones a batch at a time.
func (s *Script) followOperator() {
	surplus := s.keepCurrent() + max(0, len(s.Old)-s.Steps)
	old := s.Leaving[surplus:]
	missing := s.Steps - len(old)
	s.replaced = old
	// An operator that deletes first is one batch ahead of one that creates first.
	batch, ahead := s.maxUnavailable(), 1
	if batch == 0 {
		batch, ahead = max(1, int(s.Workload.MaxSurge(int64(s.Wanted)))), 0
	}
	goneBy := func(n int) int {
		if n < missing {
			return surplus
		}
		return surplus + ((n-missing)/batch+ahead)*batch
	}
	s.Step = func(n int) Step {
		step := Step{Leaving: s.leaveInOrder(n, goneBy), Pod: s.newPod(len(s.Staying) + n)}
		if n < missing || n >= s.Steps {
			s.giveClaims(&step)
		} else if step.Replaces = old[n-missing]; len(s.Workload.Claims) > 0 {
			step.Pod.Spec.Volumes = step.Replaces.Spec.Volumes
		}
		return step
	}
}

func ordinalOf(pod *v1.Pod) int {
	_, n, _ := workload.Ordinal(pod.Name) // The controller adopts no pod without one.
	return int(n)
}

// heldBackModel is what a StatefulSet creates below its partition: a pod of the revision that it had before the update.
// The lowest ordinal is the last to be updated, so it shows that revision. The model is nil if no old pod is left.
func (s *Script) heldBackModel() *v1.Pod {
	if len(s.Old) == 0 {
		return nil
	}
	model := *slices.MinFunc(s.Old, func(a, b *v1.Pod) int { return cmp.Compare(ordinalOf(a), ordinalOf(b)) })
	if model.Spec.NodeName != s.Model.Spec.NodeName {
		model.Spec.NodeName = ""
	}
	// The guard's cache drops a pod's tolerations.
	if model.Spec.Tolerations == nil {
		model.Spec.Tolerations = s.Model.Spec.Tolerations
	}
	return &model
}

// followStatefulSet creates the missing ordinals, deletes those out of range, and only then replaces pods, from the
// highest ordinal down to the partition.
func (s *Script) followStatefulSet() {
	plan := s.Workload.Plan
	first := int(plan.FirstOrdinal)
	partition, end := first+int(plan.Partition), first+s.Wanted
	// taken are the ordinals that are not missing. Pods without a node that need no update are tried anew.
	var taken []int
	var retried, condemned, old []*v1.Pod
	for i, pod := range slices.Concat(s.Current, s.Old) {
		switch ordinal := ordinalOf(pod); {
		case ordinal < first || ordinal >= end:
			condemned = append(condemned, pod)
		case i >= len(s.Current) && ordinal >= partition:
			old, taken = append(old, pod), append(taken, ordinal)
		case pod.Spec.NodeName == "":
			retried = append(retried, pod)
		default:
			s.Staying, taken = append(s.Staying, pod), append(taken, ordinal)
		}
	}
	slices.Sort(taken)
	slices.SortFunc(old, func(a, b *v1.Pod) int { return cmp.Compare(ordinalOf(b), ordinalOf(a)) })
	if plan.Parallel {
		isDown := func(pod *v1.Pod) bool { return !rollout.IsRunning(pod) }
		old = slices.Concat(slices.DeleteFunc(slices.Clone(old), rollout.IsRunning), slices.DeleteFunc(old, isDown))
	}
	s.Leaving, s.Steps = slices.Concat(retried, condemned, old), s.Wanted-len(s.Staying)
	missing, batch := s.Steps-len(old), max(1, s.maxUnavailable())
	if !plan.Parallel {
		// A batch is deleted at once, and comes back from its lowest ordinal.
		for pods := range slices.Chunk(old, batch) {
			slices.Reverse(pods)
		}
	}
	s.replaced = old
	heldBack := s.heldBackModel()
	goneBy := func(n int) int {
		switch n -= missing; {
		case plan.Strategy == workload.Recreate:
			return len(s.Leaving)
		case n < 0 && !plan.Parallel:
			return len(retried)
		case n < 0:
			return len(retried) + len(condemned)
		case !plan.Parallel:
			n -= n % batch
		}
		return len(retried) + len(condemned) + n + batch
	}
	s.Step = func(n int) Step {
		step, ordinal := Step{Leaving: s.leaveInOrder(n, goneBy)}, end+n-s.Steps
		if n < missing {
			ordinal = first + n + sort.Search(len(taken), func(i int) bool { return taken[i]-first-i > n })
		} else if n < s.Steps {
			step.Replaces = old[n-missing]
			ordinal = ordinalOf(step.Replaces)
		}
		step.Pod = s.newPod(ordinal)
		if ordinal < partition && heldBack != nil {
			step.Pod.Labels, step.Pod.Annotations, step.Pod.Spec = heldBack.Labels, heldBack.Annotations, heldBack.Spec
		}
		step.Pod.Labels = labels.Merge(step.Pod.Labels, labels.Set{appsv1.StatefulSetPodNameLabel: step.Pod.Name, appsv1.PodIndexLabel: strconv.Itoa(ordinal)})
		s.giveClaims(&step)
		return step
	}
}

// followDaemonSet has a step for each node that lacks a pod of the template. With a surge, a running old pod stays.
func (s *Script) followDaemonSet(nodes []*v1.Node) {
	current, old := map[string]*v1.Pod{}, map[string][]*v1.Pod{}
	for _, pod := range s.Current {
		current[pod.Spec.NodeName] = pod
	}
	for _, pod := range inOrderOfDeletion(s.Old) {
		node, _ := daemonutil.GetTargetNodeName(pod) // A pod that names no node goes at the end.
		old[node] = append(old[node], pod)
	}
	var lacking []string
	suits, stays := s.Workload.DaemonNodes(), map[*v1.Pod]bool{}
	for _, node := range nodes {
		if starts, keeps := suits(node); keeps && current[node.Name] != nil {
			s.Staying, stays[current[node.Name]] = append(s.Staying, current[node.Name]), true
		} else if starts {
			lacking = append(lacking, node.Name)
		}
	}
	s.Leaving = slices.DeleteFunc(slices.Concat(s.Current, s.Old), func(pod *v1.Pod) bool { return stays[pod] })
	s.Wanted, s.Steps = len(s.Staying)+len(lacking), len(lacking)

	model := *s.Model
	model.Spec.Tolerations = slices.Clone(model.Spec.Tolerations)
	daemonutil.AddOrUpdateDaemonPodTolerations(&model.Spec)
	s.Model = &model
	surges := s.maxUnavailable() == 0
	s.Step = func(n int) Step {
		step := Step{Node: lacking[n], Leaving: old[lacking[n]], Pod: s.newPod(n)}
		if last := len(step.Leaving) - 1; last >= 0 {
			if step.Replaces = step.Leaving[last]; surges && rollout.IsRunning(step.Replaces) {
				step.Leaving = step.Leaving[:last]
			}
		}
		step.Pod.Spec.Affinity = daemonutil.ReplaceDaemonSetPodNodeNameNodeAffinity(model.Spec.Affinity.DeepCopy(), step.Node)
		return step
	}
}
