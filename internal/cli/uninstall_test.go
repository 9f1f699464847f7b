package cli

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"headroom.internal/headroom/internal/base/names"
	"headroom.internal/headroom/internal/cli/answer"
	"headroom.internal/headroom/internal/model/admission"
	"headroom.internal/headroom/internal/state/leader"
	"headroom.internal/headroom/test/apistub"
	"headroom.internal/headroom/test/objects"
)

func partOf(component, name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Name: name, Labels: map[string]string{names.NameLabel: "headroom", names.ComponentLabel: component}}
}

// heldLease is a scheduler's, and publishes the profiles if there are any.
func heldLease(name string, profiles ...string) *coordinationv1.Lease {
	lease := &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Name: name}, Spec: coordinationv1.LeaseSpec{
		HolderIdentity: new("host_1"), LeaseDurationSeconds: new(int32(3600)), RenewTime: new(metav1.NowMicro()),
	}}
	var published []admission.Profile
	for _, profile := range profiles {
		published = append(published, admission.DefaultProfile(profile))
	}
	if published != nil {
		leader.SetProfiles(lease, published)
	}
	return lease
}

func TestWhatDependsOnHeadroom(t *testing.T) {
	spec := func(scheduler string) v1.PodSpec {
		spec := objects.Spec()
		spec.SchedulerName = scheduler
		return spec
	}
	ours, stock := spec(names.Scheduler), spec(v1.DefaultSchedulerName)
	pod := func(name string, spec v1.PodSpec, owner runtime.Object) *v1.Pod {
		pod := apistub.Pod(name)
		if pod.Spec = spec; owner != nil {
			apistub.Own(owner, pod)
		}
		return pod
	}
	type all = []runtime.Object
	rollout := func(template v1.PodSpec, oldReplicas int32) all {
		d := objects.Deployment("web", 1, template)
		old := &appsv1.ReplicaSet{ObjectMeta: metav1.ObjectMeta{Name: "old"}, Spec: appsv1.ReplicaSetSpec{Replicas: &oldReplicas, Template: v1.PodTemplateSpec{Spec: ours}}}
		apistub.Own(d, old)
		return all{d, old}
	}
	partitioned := func(partition int32) all {
		set := objects.StatefulSet("db", 2, stock)
		set.Spec.UpdateStrategy.RollingUpdate, set.Status.CurrentRevision = &appsv1.RollingUpdateStatefulSetStrategy{Partition: &partition}, "db-1"
		return all{set, &appsv1.ControllerRevision{ObjectMeta: metav1.ObjectMeta{Name: "db-1"},
			Data: runtime.RawExtension{Raw: []byte(`{"spec":{"template":{"$patch":"replace","spec":{"schedulerName":"headroom"}}}}`)}}}
	}
	operated := func(scheduler string) all {
		owner := &unstructured.Unstructured{Object: map[string]any{"apiVersion": "example.com/v1", "kind": "Training", "metadata": map[string]any{"name": "run"},
			"spec": map[string]any{"groups": []any{map[string]any{"schedulerName": scheduler}}}}}
		return all{owner, apistub.Running(pod("worker", ours, owner), "a")}
	}
	done, adopted := objects.Job("done", 1, ours), objects.StatefulSet("adopted", 2, stock)
	done.Status.Conditions = []batchv1.JobCondition{{Type: batchv1.JobComplete, Status: v1.ConditionTrue}}
	nightly := &batchv1.CronJob{ObjectMeta: metav1.ObjectMeta{Name: "nightly"}}
	nightly.Spec.JobTemplate.Spec.Template.Spec = ours
	mirror := &v1.Pod{ObjectMeta: partOf("scheduler", "headroom-scheduler-a"), Spec: v1.PodSpec{NodeName: "a"}}
	mirror.Annotations = map[string]string{v1.MirrorPodAnnotationKey: "1"}
	configured := &v1.ConfigMap{ObjectMeta: partOf("scheduler", "headroom-scheduler"), Data: map[string]string{"config.yaml": "profiles: [{schedulerName: gpu}]"}}

	for name, tc := range map[string]struct {
		objects all
		want    string
	}{
		"pods that run, or wait for another": {all{apistub.Running(pod("runs", ours, nil), "a"), pod("other", spec("volcano"), nil), done}, ""},
		"a bare pod":                         {all{pod("bare", ours, nil)}, "Pending pod/bare"},
		"the waiting pods of a controller":   {all{adopted, pod("a", ours, adopted), pod("b", ours, adopted)}, "Pending statefulset/adopted"},
		"a workload that wants no pod now":   {all{objects.Deployment("idle", 0, ours)}, "Template deployment/idle"},
		"every other kind of workload": {all{objects.StatefulSet("db", 1, ours), objects.DaemonSet("logs", ours), objects.Job("once", 1, ours), nightly,
			&v1.ReplicationController{ObjectMeta: metav1.ObjectMeta{Name: "rc"}, Spec: v1.ReplicationControllerSpec{Template: &v1.PodTemplateSpec{Spec: ours}}}},
			"Template statefulset/db, Template daemonset/logs, Template job/once, Template cronjob/nightly, Template replicationcontroller/rc"},
		"a Deployment speaks for its ReplicaSet": {rollout(ours, 1), "Template deployment/web"},
		"an unfinished rollout":                  {rollout(stock, 1), "Template replicaset/old"},
		"a finished rollout":                     {rollout(stock, 0), ""},
		"pods below a partition":                 {partitioned(1), "Template statefulset/db"},
		"no partition":                           {partitioned(0), ""},
		"an operator's object":                   {operated(names.Scheduler), "Template training.example.com/run"},
		"an operator's adopted pod":              {operated(v1.DefaultSchedulerName), ""},
		"a published profile":                    {all{heldLease(names.SchedulerLease, "gpu"), pod("bare", spec("gpu"), nil)}, "Pending pod/bare"},
		"a profile of a scheduler that is down":  {all{configured, pod("bare", spec("gpu"), nil)}, "Pending pod/bare"},
		"a static pod":                           {all{mirror, heldLease(names.StockSchedulerLease, v1.DefaultSchedulerName), pod("bare", stock, nil)}, "OnlyScheduler pod/headroom-scheduler-a"},
		"no stock scheduler":                     {all{heldLease(names.SchedulerLease, v1.DefaultSchedulerName)}, "OnlyScheduler lease.coordination.k8s.io/headroom-scheduler"},
		"a stock scheduler for the same name":    {all{heldLease(names.SchedulerLease, v1.DefaultSchedulerName), heldLease(names.StockSchedulerLease)}, ""},
	} {
		stdout, stderr, code := run(t, apistub.New(t, tc.objects...).Kubeconfig(), "uninstall", "-o", "json")
		var a answer.Uninstall
		if err := json.Unmarshal([]byte(stdout), &a); err != nil {
			t.Fatalf("%s: %v: %s", name, err, stderr)
		}
		var got []string
		for _, d := range a.Dependents {
			if got = append(got, string(d.Cause)+" "+d.Object.String()); len(d.Steps) == 0 {
				t.Errorf("%s: %s has no remedy", name, d.Object)
			}
		}
		if strings.Join(got, ", ") != tc.want || (code == ExitNo) != (tc.want != "") {
			t.Errorf("%s: exits %d with %q, want %q", name, code, got, tc.want)
		}
	}
}

func TestUninstallLeavesNamesakesAlone(t *testing.T) {
	server := apistub.New(t, &appsv1.Deployment{ObjectMeta: partOf("scheduler", "headroom-scheduler")},
		&appsv1.Deployment{ObjectMeta: partOf("proxy", "headroom-proxy")}, &appsv1.Deployment{ObjectMeta: partOf("agent", "someone-elses")},
		&v1.Secret{ObjectMeta: partOf("guard", "headroom-guard-own-certificate")})
	for _, name := range []string{"ops-agent", "shared-agent"} {
		server.Add(&v1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: partOf("agent", "").Labels}})
	}
	server.Add(&v1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "shared-agent", Name: "tenant"}})
	stdout, stderr, code := run(t, server.Kubeconfig(), "uninstall", "--yes")
	if code != ExitYes || !strings.Contains(stdout, "deployment/headroom-scheduler") || !strings.Contains(stdout, "namespace/ops-agent") ||
		!strings.Contains(stdout, "Removed 2 objects.") {
		t.Errorf("exits %d with:\n%s%s", code, stdout, stderr)
	}
}

func TestUninstallChangesNothingWhenItCannotSeeEverything(t *testing.T) {
	server := apistub.New(t, &appsv1.Deployment{ObjectMeta: partOf("scheduler", "headroom-scheduler")})
	server.Forbid("cronjobs")
	_, stderr, code := run(t, server.Kubeconfig(), "uninstall", "--yes")
	deletes := slices.ContainsFunc(server.Requests("deployments"), func(request string) bool { return strings.HasPrefix(request, "DELETE") })
	if code != ExitError || deletes || !strings.Contains(stderr, "may not read cronjobs") {
		t.Errorf("exits %d, deletes %t, and says %s", code, deletes, stderr)
	}
}
