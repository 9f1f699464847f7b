package integration

import (
	"fmt"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"headroom.internal/headroom/internal/base/names"
	"headroom.internal/headroom/internal/cli/answer"
	"headroom.internal/headroom/test/cluster"
	"headroom.internal/headroom/test/objects"
)

// rolloutCases are about advice that has to get past a controller's way of replacing pods.
func rolloutCases() []remedyCase {
	return []remedyCase{
		following("a storm ends by adoption", stormEndsByAdoption, answer.AdoptNamespace, answer.CleanRejected),
		following("a storm ends by a new schedulerName", stormEndsByTemplate, answer.UseHeadroom, answer.ShrinkOldReplicaSet),
		following("a storm ends without nodeName", stormEndsUnpinned, answer.DropNodeName, answer.ShrinkOldReplicaSet),
		following("a storm ends in enforce mode", stormEndsEnforced, answer.Enforce),
		following("a StatefulSet is rolled back", statefulSetIsRolledBack, answer.ReplacePod),
		following("an update that lost a pod is undone", lostPodIsBroughtBack, answer.UndoUpdate),
		following("a DaemonSet keeps a pod until it is deleted", daemonSetKeepsItsPod, answer.ReplacePod),
		following("a surge has no room", surgeHasNoRoom, answer.AllowUnavailable),
		following("a surge has no host port", surgeHasNoPort, answer.AllowUnavailable),
		following("a surge has no quota", surgeHasNoQuota, answer.AllowUnavailable),
		following("a default memory limit is too low", defaultLimitIsLow, answer.RaiseMemoryLimit),
		following("a higher memory limit needs more quota", higherLimitNeedsQuota, answer.RaiseMemoryLimit, answer.RaiseQuota),
		following("a higher memory limit leaves no room to surge", higherLimitNeedsRoom, answer.RaiseMemoryLimit, answer.AllowUnavailable),
		following("a StatefulSet is OOM-killed", statefulSetIsOOMKilled, answer.RaiseMemoryLimit, answer.ReplacePod),
		following("a container has no memory limit", memoryIsNotRequested, answer.RequestMemory),
		following("the scheduler is misspelt", schedulerIsMisspelt, answer.NameScheduler, answer.ReplacePod),
	}
}

// storm has the kubelet reject the pods of a Deployment, on a node that seems to have room.
func (f *follower) storm(edit func(spec *v1.PodSpec, node string)) {
	f.T.Helper()
	node := f.Node(hiding())
	f.Agent(node, cluster.AgentOptions{})
	spec := f.Spec(objects.Burstable("cpu=6"))
	edit(&spec, node.Name)
	// Rejected pods count, so this pauses the storm while the case reads its advice.
	few := objects.Quota("few", "count/pods=4")
	f.Create(few, objects.Deployment("app", 1, spec))
	f.stormSize = f.awaitStalledStorm(few)
}

// calms lets the storm resume if it will, and then gives the pod a node.
func (f *follower) calms(found answer.Finding) {
	f.T.Helper()
	i := slices.IndexFunc(found.Next, func(advice answer.Advice) bool { return advice.Remedy == answer.CleanRejected })
	f.execute(found.Next[i].Command + " --yes")
	f.carryOut(f.until(theApp, "anything", func(answer.Finding) bool { return true }), answer.Retry)
	f.WaitHeld("app", 1, "cpu")
	f.Consistently(2*time.Second, "no more rejections", func() error {
		if n := len(f.Rejections()); n > f.stormSize {
			return fmt.Errorf("there are %d", n)
		}
		return nil
	})
	f.Node(cluster.NodeOptions{})
	f.recovers(theApp, 1)
}

func underStock(spec *v1.PodSpec, _ string) { spec.SchedulerName = v1.DefaultSchedulerName }

func stormEndsByAdoption(f *follower) {
	f.storm(underStock)
	found := f.obeys(theApp, answer.Rejected, answer.AdoptNamespace, answer.CleanRejected)
	cliExpect(f.cliUser, "the first advice", found.Next[0].Remedy, answer.AdoptNamespace)
	f.calms(found)
}

func stormEndsByTemplate(f *follower) {
	f.withoutGuard()
	f.storm(underStock)
	found := f.obeys(theApp, answer.Rejected, answer.UseHeadroom, answer.ShrinkOldReplicaSet)
	cliExpect(f.cliUser, "adoption is offered with the guard off", offers(found, answer.AdoptNamespace), false)
	f.calms(found)
}

func stormEndsUnpinned(f *follower) {
	f.withoutGuard()
	f.storm(func(spec *v1.PodSpec, node string) { spec.NodeName = node })
	f.editing = `/ nodeName: /d` // It has a nodeSelector already.
	f.calms(f.obeys(theApp, answer.Rejected, answer.DropNodeName, answer.ShrinkOldReplicaSet))
}

func stormEndsEnforced(f *follower) {
	labelNamespace(f.Env, names.ModeLabel, "warn")
	f.storm(func(*v1.PodSpec, string) {})
	f.calms(f.obeys(theApp, answer.Rejected, answer.Enforce))
}

func statefulSetIsRolledBack(f *follower) {
	db := objects.StatefulSet("db", 2, f.anywhere())
	f.Create(db)
	f.recovers(theDB, 2)
	f.Update(db, func() { db.Spec.Template.Spec.Containers[0].Resources.Requests = objects.Resources("cpu=400") })
	f.WaitHeld("db", 1, "cpu")
	f.Kubectl("rollout", "undo", theDB)
	f.told("db-1", answer.WrongRevision, answer.ReplacePod)
	cliExpect(f.cliUser, "a larger node is advised", strings.Contains(f.says(1, "why "+theDB), "larger node"), false)
	f.obeys(theDB, answer.WrongRevision, answer.ReplacePod)
	f.recovers(theDB, 2)
}

func lostPodIsBroughtBack(f *follower) {
	f.withoutGuard()
	app := objects.DaemonSet("app", f.anywhere())
	f.Create(app)
	f.recovers("daemonset/app", 1)
	f.Update(app, func() { app.Spec.Template.Spec.Containers[0].Resources.Requests = objects.Resources("cpu=400") })
	f.obeys("daemonset/app", answer.Unschedulable, answer.UndoUpdate)
	f.recovers("daemonset/app", 1)
}

func daemonSetKeepsItsPod(f *follower) {
	f.withoutGuard()
	app := objects.DaemonSet("app", f.anywhere(objects.Burstable("cpu=400")))
	app.Spec.UpdateStrategy.Type = appsv1.OnDeleteDaemonSetStrategyType
	f.Create(app)
	f.WaitHeld("app", 1, "cpu")
	f.Update(app, func() { app.Spec.Template.Spec = f.anywhere() })
	f.obeys("daemonset/app", answer.WrongRevision, answer.ReplacePod)
	f.recovers("daemonset/app", 1)
}

// updated waits until the subject has recovered, with the second image.
func (f *follower) updated(subject string, ready int) {
	f.T.Helper()
	f.recovers(subject, ready)
	for _, pod := range f.waitReady("app", ready) {
		cliExpect(f.cliUser, "the image", pod.Spec.Containers[0].Image, "app:2")
	}
}

func surgeHasNoRoom(f *follower) {
	f.Agent(f.Node(zonedNode), cluster.AgentOptions{})
	app := objects.Deployment("app", 2, zonedSpec(f.Env, 4))
	f.Create(app)
	f.recovers(theApp, 2)
	f.Update(app, func() { app.Spec.Template.Spec.Containers[0].Image = "app:2" })
	f.obeys(theApp, answer.Unschedulable, answer.AllowUnavailable)
	f.updated(theApp, 2)
}

func surgeHasNoPort(f *follower) {
	app := objects.DaemonSet("app", f.anywhere(v1.Container{Image: objects.Image, Ports: []v1.ContainerPort{{ContainerPort: 8125, HostPort: 8125}}}))
	app.Spec.UpdateStrategy.RollingUpdate = &appsv1.RollingUpdateDaemonSet{MaxSurge: new(intstr.FromInt32(1)), MaxUnavailable: new(intstr.FromInt32(0))}
	f.Create(app)
	old := f.waitReady("app", 1)[0]
	f.Update(app, func() { app.Spec.Template.Spec.Containers[0].Image = "app:2" })
	found := f.obeys("daemonset/app", answer.Unschedulable, answer.AllowUnavailable)
	cliExpect(f.cliUser, "the old pod and its port are named", strings.Contains(found.Summary, old.Name) && strings.Contains(found.Summary, "8125"), true)
	f.updated("daemonset/app", 1)
}

func surgeHasNoQuota(f *follower) {
	app := objects.Deployment("app", 2, f.anywhere())
	f.Create(objects.Quota("team", "pods=2"), app)
	f.recovers(theApp, 2)
	f.Update(app, func() { app.Spec.Template.Spec.Containers[0].Image = "app:2" })
	f.obeys(theApp, answer.RefusedByQuota, answer.AllowUnavailable, answer.Retry)
	f.updated(theApp, 2)
}

func hungry(resources v1.Container) v1.Container {
	resources.Image = objects.HungryImage
	return resources
}

// A limit that is set without a request makes the request as large, where the LimitRange's was small.
func defaultLimitIsLow(f *follower) {
	f.Create(&v1.LimitRange{ObjectMeta: metav1.ObjectMeta{Name: "defaults"}, Spec: v1.LimitRangeSpec{Limits: []v1.LimitRangeItem{
		{Type: v1.LimitTypeContainer, Default: objects.Resources("memory=128Mi"), DefaultRequest: objects.Resources("memory=64Mi")}}}},
		objects.Quota("team", "requests.memory=128Mi"), objects.Deployment("app", 1, f.anywhere(hungry(v1.Container{}))))
	found := f.obeys(theApp, answer.OOMKilled, answer.RaiseMemoryLimit)
	cliExpect(f.cliUser, "it fits the quota", *found.OOM.FitsQuota, true)
	f.recovers(theApp, 1)
}

func higherLimitNeedsQuota(f *follower) {
	f.Create(objects.Quota("team", "limits.memory=256Mi"), objects.Deployment("app", 2, f.anywhere(hungry(objects.Guaranteed("cpu=100m memory=128Mi")))))
	f.WaitPods("app", 2, "placed", func(pod *v1.Pod) bool { return pod.Spec.NodeName != "" })
	f.obeys(theApp, answer.OOMKilled, answer.RaiseQuota, answer.RaiseMemoryLimit)
	f.recovers(theApp, 2)
}

func higherLimitNeedsRoom(f *follower) {
	f.Node(cluster.NodeOptions{})
	f.Create(objects.Deployment("app", 1, f.Spec(hungry(objects.Guaranteed("cpu=10 memory=128Mi")))))
	f.obeys(theApp, answer.OOMKilled, answer.AllowUnavailable, answer.RaiseMemoryLimit)
	f.recovers(theApp, 1)
}

func statefulSetIsOOMKilled(f *follower) {
	f.Create(objects.StatefulSet("db", 1, f.anywhere(hungry(objects.Guaranteed("cpu=100m memory=128Mi")))))
	f.obeys(theDB, answer.OOMKilled, answer.RaiseMemoryLimit, answer.ReplacePod)
	f.recovers(theDB, 1)
}

func memoryIsNotRequested(f *follower) {
	f.Create(objects.Deployment("app", 1, f.anywhere(hungry(v1.Container{}))))
	f.editing = `s/resources: \{\}/resources: {requests: {memory: 1Gi}}/`
	f.obeys(theApp, answer.OOMKilled, answer.RequestMemory)
	f.recovers(theApp, 1)
}

func schedulerIsMisspelt(f *follower) {
	spec := f.anywhere()
	spec.SchedulerName = "headrom"
	f.Create(objects.StatefulSet("db", 1, spec))
	f.editing, f.later = `s/schedulerName: headrom/schedulerName: headroom/`, 15*time.Second
	f.obeys(theDB, answer.NoScheduler, answer.NameScheduler, answer.ReplacePod)
	f.recovers(theDB, 1)
}
