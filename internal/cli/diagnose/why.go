package diagnose

import (
	"context"
	"fmt"
	"slices"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"

	"headroom.internal/headroom/internal/cli/answer"
	"headroom.internal/headroom/internal/cli/manifest"
	"headroom.internal/headroom/internal/cli/source"
	"headroom.internal/headroom/internal/cli/words"
	"headroom.internal/headroom/internal/model/kinds"
	"headroom.internal/headroom/internal/model/lessons"
)

// inquiry is the work of one "why".
type inquiry struct {
	*source.Cluster
	subject *unstructured.Unstructured
	catalog *kinds.Catalog
	nodes   *source.NodeCache
	// These are read when first needed. The maps are by namespace, since a subject need not have one.
	failures           *source.Failures
	limits             map[string]*source.Limits
	namespaceWorkloads map[string][]*source.Workload
	families           map[string]*source.Family
	leftovers          map[string][]answer.Leftover

	// workloads are the subject's, and family is its pods that have not ended.
	workloads  []*source.Workload
	family     source.Family
	headcounts map[types.UID]headcount
	cronJobs   []*batchv1.CronJob
	// unsettled tells that one of the workloads is not as its spec asks.
	unsettled bool
	// operated are the custom resources that ask for pods: the subject, or else those below it.
	operated []*source.Operated
	groups   []*group
	byKey    map[groupKey]*group
	// searches counts the times that pods to move were sought.
	searches int
	// byOwner finds the workloads that have been read.
	byOwner map[source.Owner]*source.Workload
	// rolled are the workloads whose rollout has been played, which reads the cluster again.
	rolled map[types.UID]bool
	result answer.Why
}

// group is the pods that one finding is about.
type group struct {
	symptom
	count    int
	examples []string
	// unready names the first of them that are not ready.
	unready []string
	// outdated marks pods of an earlier template that their controller will not replace.
	outdated bool
	// pod is the one that is examined: the longest stuck, the last rejected, or else the first.
	pod *v1.Pod
	// rejections is set for rejected pods.
	rejections *answer.Rejection
}

type groupKey struct {
	symptom
	// owner keeps apart the pods whose specs may differ.
	owner    identity
	outdated bool
}

// mostUnready bounds the pods that one command deletes.
const mostUnready = 50

// identity has the namespace because a pod can name the UID of another tenant's object as its owner.
type identity struct {
	namespace string
	uid       types.UID
}

// controllerOf is the pod itself if nothing controls it.
func controllerOf(pod *v1.Pod) identity {
	if owner := metav1.GetControllerOfNoCopy(pod); owner != nil {
		return identity{pod.Namespace, owner.UID}
	}
	return identity{pod.Namespace, pod.UID}
}

func newInquiry(c *source.Cluster, catalog *kinds.Catalog, subject *unstructured.Unstructured) *inquiry {
	return &inquiry{Cluster: c, catalog: catalog, subject: subject, nodes: c.NodeCache(), limits: map[string]*source.Limits{},
		failures: c.Failures(subject.GetNamespace()), namespaceWorkloads: map[string][]*source.Workload{}, families: map[string]*source.Family{},
		leftovers: map[string][]answer.Leftover{}, headcounts: map[types.UID]headcount{}, rolled: map[types.UID]bool{}, byOwner: map[source.Owner]*source.Workload{},
		byKey: map[groupKey]*group{}, result: answer.Why{Subject: manifest.RefOf(subject)}}
}

// Why explains a pod, or the pods and workloads under any other object.
func Why(ctx context.Context, c *source.Cluster, catalog *kinds.Catalog, subject *unstructured.Unstructured) answer.Why {
	q := newInquiry(c, catalog, subject)
	switch subject.GroupVersionKind() {
	case v1.SchemeGroupVersion.WithKind("Pod"):
		pod := &v1.Pod{}
		c.Fail(runtime.DefaultUnstructuredConverter.FromUnstructured(subject.Object, pod))
		q.add(ctx, pod)
	case v1.SchemeGroupVersion.WithKind("Node"):
		c.Fail(fmt.Errorf("a node owns no workload; see what is on it with: %s", c.Kubectl("", "headroom", "nodes", subject.GetName(), "--pods")))
	default:
		if namespace := subject.GetNamespace(); !q.gather(ctx) && namespace != "" {
			c.Fail(fmt.Errorf("you are not allowed to list pods in %s, without which nothing can be said", namespace))
		}
	}

	findings := slices.Concat(q.revisionFindings(ctx), q.pendingFindings(ctx), q.podFindings(ctx))
	findings = append(findings, q.creationFindings(ctx, len(findings) > 0)...)
	slices.SortStableFunc(findings, func(a, b answer.Finding) int { return compareCauses(a.Cause, b.Cause) })
	q.markPast(findings)
	q.result.Findings = findings
	q.result.Healthy = !slices.ContainsFunc(findings, func(f answer.Finding) bool { return !f.Past })
	q.result.Pinning = q.pinning(ctx)
	q.result.Header = c.Header("Why")
	return q.result
}

// gather finds the workloads and pods that descend from the subject, and tells whether the pods could be listed.
func (q *inquiry) gather(ctx context.Context) bool {
	namespace, uid := q.subject.GetNamespace(), q.subject.GetUID()
	q.Remember(q.result.Subject, q.subject)
	workloads := q.workloadsIn(ctx, namespace)
	// Between a workload and its pods there are only workloads. Under a custom resource there may be others like it.
	builtIn := slices.ContainsFunc(workloads, func(w *source.Workload) bool { return w.UID == uid })
	descends := func(object metav1.Object) bool {
		isSubject := func(o source.Owner) bool { return o.UID == uid }
		return slices.ContainsFunc(q.KnownOwners(object), isSubject) || !builtIn && slices.ContainsFunc(q.Owners(ctx, object), isSubject) ||
			slices.ContainsFunc(object.GetOwnerReferences(), func(o metav1.OwnerReference) bool { return o.UID == uid })
	}
	for _, w := range workloads {
		if w.UID == uid || !w.Managed && descends(w.Object) {
			q.workloads = append(q.workloads, w)
		}
	}
	custom := !manifest.BuiltIn(q.result.Subject.Group)
	if custom || q.subject.GetKind() == "ReplicationController" {
		q.EachReplicationController(ctx, namespace, func(w *source.Workload) {
			if w.UID == uid || descends(w.Object) {
				q.Remember(w.Ref(), w.Object)
				q.byOwner[source.Owner{Ref: w.Ref(), UID: w.UID}] = w
				q.workloads = append(q.workloads, w)
			}
		})
	}
	if custom || q.subject.GetKind() == "CronJob" {
		q.EachCronJob(ctx, namespace, func(cron *batchv1.CronJob) {
			if cron.UID == uid || descends(cron) {
				q.cronJobs = append(q.cronJobs, cron)
			}
		})
	}
	q.findOperated(ctx)
	return q.EachPod(ctx, namespace, "", func(pod *v1.Pod) {
		if descends(pod) {
			q.add(ctx, pod)
			q.offerToOperated(ctx, pod)
		}
	})
}

func (q *inquiry) add(ctx context.Context, pod *v1.Pod) {
	node := q.nodes.Of(ctx, pod)
	if node == nil && asksForDevices(pod) && !podutil.IsPodTerminal(pod) {
		node, _ = q.nodes.Get(ctx, pod.Spec.NodeName) // Here it is a gap if the node cannot be read.
	}
	key := groupKey{symptom: classify(ctx, q.Cluster, pod, node)}
	q.result.Pods++
	if !podutil.IsPodTerminal(pod) {
		q.family.Add(q.Cluster, source.Trim(pod))
	}
	for _, owner := range q.KnownOwners(pod) {
		q.headcounts[owner.UID] = q.headcounts[owner.UID].with(pod)
	}
	if key.outdated = q.outdated(ctx, pod, key.cause); key.outdated {
		key.owner = controllerOf(pod)
	}
	switch key.cause {
	case "":
		q.result.HealthyPods++
		return
	case answer.Unschedulable, answer.OOMKilled, answer.NoScheduler:
		key.owner = controllerOf(pod)
	}

	g := q.byKey[key]
	if g == nil {
		g = &group{symptom: key.symptom, pod: pod, outdated: key.outdated}
		q.byKey[key], q.groups = g, append(q.groups, g)
	}
	if g.count++; g.count <= words.Few {
		g.examples = append(g.examples, pod.Name)
	}
	if len(g.unready) < mostUnready && !podutil.IsPodReady(pod) {
		g.unready = append(g.unready, pod.Name)
	}
	if g.cause == answer.Stuck && pod.DeletionTimestamp != nil && (g.pod.DeletionTimestamp == nil || pod.DeletionTimestamp.Before(g.pod.DeletionTimestamp)) {
		g.pod = pod
	}
	if r, rejected := lessons.RejectionOf(pod); rejected && g.cause != answer.Stuck {
		g.addRejection(pod, r)
	}
}

func (g *group) finding(format string, args ...any) answer.Finding {
	return answer.Finding{Cause: g.cause, Summary: fmt.Sprintf(format, args...), Count: g.count, Examples: g.examples}
}

func (q *inquiry) podFindings(ctx context.Context) (findings []answer.Finding) {
	for _, g := range q.groups {
		if g.outdated {
			continue
		}
		switch g.cause {
		case answer.Rejected, answer.RejectedAfterRestart:
			findings = append(findings, q.rejected(ctx, g))
		case answer.Stuck:
			findings = append(findings, q.stuck(ctx, g))
		case answer.OOMKilled:
			findings = append(findings, q.oomKilled(ctx, g))
		case answer.ResourceNotListed:
			findings = append(findings, q.notListed(g))
		case answer.RuntimeUnsupported:
			findings = append(findings, q.runtimeUnsupported(ctx, g))
		case answer.DevicesNotPrepared:
			findings = append(findings, q.devicesNotPrepared(ctx, g))
		case answer.ResizeStuck:
			findings = append(findings, q.resizeStuck(g))
		case answer.Gated:
			findings = append(findings, q.gated(g))
		case answer.Failed:
			findings = append(findings, q.failed(g))
		case answer.NotReady:
			findings = append(findings, q.notReady(ctx, g))
		}
	}
	return findings
}

// markPast marks the findings about ended or terminating pods as past, if the subject has all the ready pods that it wants.
func (q *inquiry) markPast(findings []answer.Finding) {
	if q.subject.GetKind() == "Pod" || q.result.HealthyPods == 0 && len(q.workloads) == 0 {
		return
	}
	if q.unsettled || q.operatedLackPods() {
		return
	}
	for _, w := range q.workloads {
		ready := countReady(q.family.ByOwner[w.UID])
		if ready < w.Wanted() {
			return
		}
	}
	for i := range findings {
		g := slices.IndexFunc(q.groups, func(g *group) bool {
			return g.cause == findings[i].Cause && slices.Equal(g.examples, findings[i].Examples)
		})
		findings[i].Past = g >= 0 && q.groups[g].cause != answer.Stuck &&
			(podutil.IsPodTerminal(q.groups[g].pod) || q.groups[g].detail == terminating)
	}
}

func (q *inquiry) limitsOf(ctx context.Context, namespace string) *source.Limits {
	if q.limits[namespace] == nil {
		q.limits[namespace] = q.Limits(ctx, namespace)
	}
	return q.limits[namespace]
}

// kubectl suggests a command about one object.
func (q *inquiry) kubectl(verb string, object answer.Ref, flags ...string) string {
	return q.Kubectl(object.Namespace, slices.Concat(strings.Fields(verb), []string{object.String()}, flags)...)
}
