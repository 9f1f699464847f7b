package integration

import (
	"fmt"
	"strings"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"headroom.internal/headroom/internal/cli/answer"
	"headroom.internal/headroom/test/objects"
)

const theApp, theDB = "deployment/app", "statefulset/db"

// creationCases are about what the API server refuses to create.
func creationCases() []remedyCase {
	cases := []remedyCase{
		following("ended pods hold the quota", endedPodsHoldQuota, answer.DeleteEndedPods, answer.Retry),
		following("a finished Job holds a CronJob's quota", finishedJobHoldsQuota, answer.DeleteFinishedJobs),
		following("an old ReplicaSet holds the quota", oldReplicaSetHoldsQuota, answer.DeleteOldReplicaSets),
		following("a scale-down has left its claims", leftClaimsHoldQuota, answer.DeleteLeftClaims),
		following("quota refuses a StatefulSet's revision", revisionIsRefused, answer.RaiseQuota),
		following("quota refuses an ephemeral volume", ephemeralClaimIsRefused, answer.RaiseQuota),
		following("no quota covers the priority class", nothingCovers, answer.CoverWithQuota),
		following("quota requires a limit", limitIsRequired, answer.SetRequiredResources),
		following("a LimitRange is too narrow", limitRangeIsNarrow, answer.WidenLimitRange),
		following("Pod Security forbids the pod", podSecurityForbids, answer.MeetPodSecurity),
		following("a webhook is gone", webhookIsGone, answer.MendWebhook),
		following("a priority class is missing", classIsMissing, answer.MeetRefusal),
	}
	for kind, build := range map[string]func(v1.PodSpec) client.Object{
		"deployment":  func(spec v1.PodSpec) client.Object { return objects.Deployment("app", 1, spec) },
		"statefulset": func(spec v1.PodSpec) client.Object { return objects.StatefulSet("app", 1, spec) },
		"daemonset":   func(spec v1.PodSpec) client.Object { return objects.DaemonSet("app", spec) },
		"job":         func(spec v1.PodSpec) client.Object { return objects.Job("app", 1, spec) },
		"replicaset": func(spec v1.PodSpec) client.Object {
			d := objects.Deployment("app", 1, spec)
			return &appsv1.ReplicaSet{ObjectMeta: d.ObjectMeta, Spec: appsv1.ReplicaSetSpec{Selector: d.Spec.Selector, Template: d.Spec.Template}}
		},
		"replicationcontroller": func(spec v1.PodSpec) client.Object {
			d := objects.Deployment("app", 1, spec)
			return &v1.ReplicationController{ObjectMeta: d.ObjectMeta, Spec: v1.ReplicationControllerSpec{Template: &d.Spec.Template}}
		},
	} {
		cases = append(cases, following("a scoped quota refuses a "+kind, func(f *follower) {
			quota := objects.Quota("team", "requests.cpu=50m")
			quota.Spec.Scopes = []v1.ResourceQuotaScope{v1.ResourceQuotaScopeNotTerminating}
			f.Create(quota, build(f.anywhere()))
			f.refused(kind+"/app", "exceeded quota")
			f.listed(kind+"/app", answer.RefusedByQuota)
			f.obeys(kind+"/app", answer.RefusedByQuota, answer.RaiseQuota, answer.Retry)
			f.recovers(kind+"/app", 1) // Its Event of the refusal is still there.
		}, answer.RaiseQuota, answer.Retry))
	}
	return cases
}

// refused waits until "why" quotes the subject's controller.
func (f *follower) refused(subject, said string) answer.Finding {
	f.T.Helper()
	return f.until(subject, said, func(found answer.Finding) bool { return strings.Contains(strings.Join(found.Evidence, " "), said) })
}

func completing(f *follower) v1.PodSpec {
	spec := f.anywhere(v1.Container{Image: objects.CompletingImage})
	spec.RestartPolicy = v1.RestartPolicyNever
	return spec
}

func succeeded(pod *v1.Pod) bool { return pod.Status.Phase == v1.PodSucceeded }

func endedPodsHoldQuota(f *follower) {
	f.Create(objects.Quota("team", "count/pods=2"), objects.Pod("done-0", completing(f)), objects.Pod("done-1", completing(f)))
	f.WaitPods("", 2, "ended", succeeded)
	f.Create(objects.Deployment("app", 1, f.anywhere()))
	const held = "2 ended pods hold 2 count/pods of quota team: done-0, done-1."
	f.says(0, "quota", held)
	f.says(1, "why "+theApp, held)
	f.obeys(theApp, answer.RefusedByQuota, answer.DeleteEndedPods, answer.Retry)
	f.recovers(theApp, 1)
}

func finishedJobHoldsQuota(f *follower) {
	const subject = "cronjob/tick"
	cron := &batchv1.CronJob{ObjectMeta: metav1.ObjectMeta{Name: "tick"},
		Spec: batchv1.CronJobSpec{Schedule: "0 0 1 1 *", JobTemplate: batchv1.JobTemplateSpec{Spec: objects.Job("tick", 1, f.anywhere()).Spec}}}
	cron.Spec.SuccessfulJobsHistoryLimit, cron.Spec.FailedJobsHistoryLimit = new(int32(0)), new(int32(0))
	f.Create(objects.Quota("team", "count/jobs.batch=1"), objects.Job("other", 1, completing(f)), cron)
	f.says(0, "why "+subject, "is healthy")
	// A last run over a year ago makes one due now, so that the test need not wait for the clock.
	f.Eventually("a run to be due", func() error {
		f.Get(cron)
		cron.Status.LastScheduleTime = new(metav1.NewTime(cron.CreationTimestamp.AddDate(-1, 0, -1)))
		return f.Cluster.Objects.Status().Update(f.Ctx, cron)
	})
	f.refused(subject, "exceeded quota")
	f.listed(subject, answer.RefusedByQuota)
	f.obeys(subject, answer.RefusedByQuota, answer.DeleteFinishedJobs, answer.Retry)
	f.waitReady("tick", 1)
	f.recovers(subject, 1)
}

func oldReplicaSetHoldsQuota(f *follower) {
	app := objects.Deployment("app", 1, f.anywhere())
	f.Create(objects.Quota("team", "count/replicasets.apps=2"), app)
	for _, image := range []string{"app:2", "app:3"} {
		f.recovers(theApp, 1)
		f.Update(app, func() { app.Spec.Template.Spec.Containers[0].Image = image })
	}
	f.refused(theApp, "Failed to create new replica set")
	f.listed(theApp, answer.RefusedByQuota)
	f.obeys(theApp, answer.RefusedByQuota, answer.DeleteOldReplicaSets, answer.Retry)
	f.recovers(theApp, 1)
	cliExpect(f.cliUser, "the image", f.waitReady("app", 1)[0].Spec.Containers[0].Image, "app:3")
}

// volumes creates that many of a class of the case's own, and returns the spec of a claim for one.
func (f *follower) volumes(count int, mode v1.PersistentVolumeAccessMode, labels map[string]string) v1.PersistentVolumeClaimSpec {
	f.T.Helper()
	size, modes := objects.Resources("storage=1Gi"), []v1.PersistentVolumeAccessMode{mode}
	for range count {
		f.Create(&v1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{GenerateName: f.Namespace + "-", Labels: labels}, Spec: v1.PersistentVolumeSpec{
			StorageClassName: f.Namespace, AccessModes: modes, Capacity: size,
			PersistentVolumeSource: v1.PersistentVolumeSource{HostPath: &v1.HostPathVolumeSource{Path: "/nonexistent"}},
		}})
	}
	return v1.PersistentVolumeClaimSpec{StorageClassName: &f.Namespace, AccessModes: modes, Resources: v1.VolumeResourceRequirements{Requests: size}}
}

func leftClaimsHoldQuota(f *follower) {
	claims := []v1.PersistentVolumeClaim{{ObjectMeta: metav1.ObjectMeta{Name: "data"}, Spec: f.volumes(3, v1.ReadWriteOnce, nil)}}
	old, db := objects.StatefulSet("old", 2, f.anywhere()), objects.StatefulSet("db", 1, f.anywhere())
	old.Spec.VolumeClaimTemplates, old.Spec.PodManagementPolicy, db.Spec.VolumeClaimTemplates = claims, appsv1.ParallelPodManagement, claims
	f.Create(objects.Quota("team", "requests.storage=2Gi"), old)
	f.waitReady("old", 2)
	f.Update(old, func() { old.Spec.Replicas = new(int32(1)) })
	f.Create(db)
	found := f.obeys(theDB, answer.RefusedByQuota, answer.DeleteLeftClaims, answer.Retry)
	cliExpect(f.cliUser, "the claims named", fmt.Sprint(found.Leftovers[0].Names), "[data-old-1]")
	f.recovers(theDB, 1)
}

// The controller says nothing at all of this refusal.
func revisionIsRefused(f *follower) {
	db := objects.StatefulSet("db", 1, f.anywhere())
	f.Create(objects.Quota("team", "count/controllerrevisions.apps=1"), db)
	f.recovers(theDB, 1)
	f.Update(db, func() { db.Spec.Template.Spec.Containers[0].Image = "app:2" })
	f.listed(theDB, answer.RefusedByQuota)
	f.obeys(theDB, answer.RefusedByQuota, answer.RaiseQuota, answer.Retry)
	f.recovers(theDB, 1)
	cliExpect(f.cliUser, "the image", f.waitReady("db", 1)[0].Spec.Containers[0].Image, "app:2")
}

func ephemeralClaimIsRefused(f *follower) {
	spec := f.anywhere()
	spec.Volumes = []v1.Volume{{Name: "scratch", VolumeSource: v1.VolumeSource{
		Ephemeral: &v1.EphemeralVolumeSource{VolumeClaimTemplate: &v1.PersistentVolumeClaimTemplate{Spec: f.volumes(1, v1.ReadWriteOnce, nil)}}}}}
	f.Create(objects.Quota("team", "persistentvolumeclaims=0"), objects.Deployment("app", 1, spec))
	f.obeys(theApp, answer.RefusedByQuota, answer.RaiseQuota)
	f.recovers(theApp, 1)
}

func nothingCovers(f *follower) {
	f.Must(client.IgnoreAlreadyExists(f.TryCreate(&schedulingv1.PriorityClass{ObjectMeta: metav1.ObjectMeta{Name: "rationed"}})))
	spec := f.anywhere()
	spec.PriorityClassName = "rationed"
	f.Create(objects.Deployment("app", 2, spec))
	f.refused(theApp, "insufficient quota")
	f.listed(theApp, answer.RefusedByQuota)
	f.obeys(theApp, answer.RefusedByQuota, answer.CoverWithQuota, answer.Retry)
	f.recovers(theApp, 2)
}

func limitIsRequired(f *follower) {
	f.Create(objects.Quota("team", "limits.cpu=4"), objects.Deployment("app", 1, f.anywhere()))
	f.editing = `s/^( +)requests:$/\1limits:/`
	f.refused(theApp, "failed quota")
	f.obeys(theApp, answer.RefusedByQuota, answer.SetRequiredResources)
	f.recovers(theApp, 1)
}

func limitRangeIsNarrow(f *follower) {
	f.Create(&v1.LimitRange{ObjectMeta: metav1.ObjectMeta{Name: "bounds"},
		Spec: v1.LimitRangeSpec{Limits: []v1.LimitRangeItem{{Type: v1.LimitTypeContainer, Max: objects.Resources("memory=100Mi")}}}})
	spec := f.anywhere(objects.Guaranteed("cpu=100m"))
	f.awaitRefusal(spec)
	f.Create(objects.Job("app", 1, spec))
	f.refused("job/app", "maximum memory usage")
	f.listed("job/app", answer.RefusedByLimitRange)
	f.editing = `s/100Mi/1Gi/`
	f.obeys("job/app", answer.RefusedByLimitRange, answer.WidenLimitRange, answer.Retry)
	f.recovers("job/app", 1)
}

// awaitRefusal waits for the API server's caches to catch up with a new rule.
func (f *follower) awaitRefusal(spec v1.PodSpec) {
	f.T.Helper()
	f.Eventually("the pod to be refused", func() error {
		if err := f.TryCreate(objects.Pod("probe", spec), client.DryRunAll); err == nil {
			return fmt.Errorf("it is admitted")
		}
		return nil
	})
}

func podSecurityForbids(f *follower) {
	labelNamespace(f.Env, "pod-security.kubernetes.io/enforce", "baseline")
	spec := f.anywhere()
	spec.HostPID = true
	f.awaitRefusal(spec)
	f.Create(objects.Quota("team", "pods=5"), objects.DaemonSet("app", spec))
	found := f.told("daemonset/app", answer.NotCreated, answer.MeetPodSecurity)
	cliExpect(f.cliUser, "the summary", found.Summary, "daemonset/app lacks its only pod: its controller is refused by Pod Security.")
	f.listed("daemonset/app", answer.NotCreated)
	f.editing = `/hostPID: true/d`
	f.carryOut(found, answer.MeetPodSecurity)
	f.recovers("daemonset/app", 1)
}

func webhookIsGone(f *follower) {
	// The Service does not exist, so the API server calls nobody.
	hook := &registrationv1.ValidatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: f.Namespace}, Webhooks: []registrationv1.ValidatingWebhook{{
		Name: "gone.example.com", ClientConfig: registrationv1.WebhookClientConfig{Service: &registrationv1.ServiceReference{Namespace: f.Namespace, Name: "gone"}},
		SideEffects: new(registrationv1.SideEffectClassNone), AdmissionReviewVersions: []string{"v1"},
		NamespaceSelector: &metav1.LabelSelector{MatchLabels: map[string]string{v1.LabelMetadataName: f.Namespace}},
		Rules: []registrationv1.RuleWithOperations{{Operations: []registrationv1.OperationType{registrationv1.Create},
			Rule: registrationv1.Rule{APIGroups: []string{""}, APIVersions: []string{"v1"}, Resources: []string{"pods"}}}},
	}}}
	f.Create(hook)
	f.awaitRefusal(f.anywhere())
	f.Create(objects.StatefulSet("db", 1, f.anywhere()))
	found := f.obeys(theDB, answer.NotCreated, answer.MendWebhook)
	f.Delete(hook)
	f.carryOut(found, answer.Retry)
	f.recovers(theDB, 1)
}

func classIsMissing(f *follower) {
	spec := f.anywhere()
	spec.PriorityClassName = "misspelt"
	f.Create(objects.Deployment("app", 1, spec))
	f.editing = `/priorityClassName: misspelt/d`
	f.obeys(theApp, answer.NotCreated, answer.MeetRefusal)
	f.recovers(theApp, 1)
}
