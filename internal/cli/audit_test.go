package cli

import (
	"fmt"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"headroom.internal/headroom/internal/base/names"
	"headroom.internal/headroom/internal/cli/answer"
	"headroom.internal/headroom/test/apistub"
	"headroom.internal/headroom/test/objects"
)

func eventOn(pod *v1.Pod, component, reason, message string) *v1.Event {
	return &v1.Event{
		ObjectMeta:     metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name + "." + component + "." + reason},
		InvolvedObject: v1.ObjectReference{APIVersion: "v1", Kind: "Pod", Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID},
		Type:           v1.EventTypeWarning, Reason: reason, Message: message, Source: v1.EventSource{Component: component, Host: "a"},
		LastTimestamp: metav1.NewTime(time.Now().Add(-20 * time.Minute)),
	}
}

func auditSays(t *testing.T, server *apistub.Server, phrases ...string) {
	t.Helper()
	stdout, stderr, code := run(t, server.Kubeconfig(), "audit")
	for _, phrase := range phrases {
		if code != ExitNo || !strings.Contains(stdout, phrase) {
			t.Errorf("audit exits %d and should say %q:\n%s%s", code, phrase, stdout, stderr)
		}
	}
}

func TestAuditCountsEachRejectedPodOnceAndFindsTheLoop(t *testing.T) {
	web := apistub.Deployed(objects.Deployment("web", 3, objects.Spec(objects.Burstable("cpu=2"))), func(pod *v1.Pod) { apistub.Rejected(pod, "a") })
	server := apistub.New(t, append(web, apistub.Node("a", "cpu=1"), eventOn(web[2].(*v1.Pod), "kubelet", "OutOfcpu", "too little"))...)
	for i := range 2 {
		server.Add(eventOn(apistub.Pod(fmt.Sprint("web-1-gone", i)), "kubelet", "OutOfcpu", "too little"))
	}
	server.Add(eventOn(apistub.Pod("evicted"), "kubelet", "Evicted", "The node was low on resource: memory."))
	foreign := apistub.Rejected(apistub.Pod("foreign"), "a")
	foreign.Namespace = "other"
	server.Add(foreign)

	auditSays(t, server, "Rejected: 5 pods, with 1 loop.", "deployment/web", "Headroom foresees this: The pod needs 2 cpu; the most free is 1",
		"Events go back 20m. Rejected pods that still exist go back 60m.")
	if all := answerOf[answer.Audit](t, server.Kubeconfig(), ExitNo, "audit", "-A").Namespaces; len(all) != 2 || all[0].Workloads[0].Rejected[0].Prevention != answer.Learnt {
		t.Errorf("the whole cluster gives %+v", all)
	}
}

func TestAuditSaysWhatBecameOfEachWaivedPod(t *testing.T) {
	job := apistub.Deployed(objects.Deployment("job", 3, objects.Spec()), func(*v1.Pod) {})
	failed, ran, silent := apistub.Rejected(job[2].(*v1.Pod), "a"), apistub.Running(job[3].(*v1.Pod), "a"), job[4].(*v1.Pod)
	server := apistub.New(t, append(job, apistub.Node("a", "cpu=4"),
		&v1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: apistub.Namespace, Labels: map[string]string{names.ModeLabel: "warn"}}})...)
	for _, pod := range []*v1.Pod{failed, ran, silent} {
		server.Add(eventOn(pod, "headroom", names.HoldWaived, "It lacks\x1b[2J a zone."), eventOn(pod, "another", names.HoldWaived, "It lacks\x1b[2J a zone."))
	}
	auditSays(t, server, "Namespace team (warn)", "would have held 3 pods: 1 really failed, 1 ran, 1 unknown.", `It lacks\x1b[2J a zone.`)
}

func TestAuditListsWhatIsAtRisk(t *testing.T) {
	db := objects.Deployment("db", 1, objects.Spec(objects.Guaranteed("cpu=2")))
	db.Spec.Strategy.Type = appsv1.RecreateDeploymentStrategyType
	// The node has lost half of its hugepages, so the younger pod would find none.
	older, younger := apistub.Running(apistub.Pod("older", objects.Guaranteed("hugepages-1Gi=2Gi")), "a"), apistub.Running(apistub.Pod("younger", objects.Guaranteed("hugepages-1Gi=2Gi")), "a")
	older.CreationTimestamp = metav1.NewTime(older.CreationTimestamp.Add(-time.Hour))
	server := apistub.New(t, append(apistub.Deployed(db, func(pod *v1.Pod) { apistub.Running(pod, "a") }),
		younger, older, apistub.Node("a", "cpu=8 hugepages-1Gi=2Gi"), apistub.Quota("team", "limits.cpu=3", "limits.cpu=4"))...)
	auditSays(t, server, "1 rollout that quota would strand, and 1 pod that", "would fail younger with OutOfhugepages-1Gi", "Deployment db would lose")
}

func TestAnAuditThatCouldNotReadEverythingIsNotClean(t *testing.T) {
	server := apistub.New(t, apistub.Node("a", "cpu=4"), apistub.Running(apistub.Pod("web"), "a"),
		&v1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: apistub.Namespace}})
	answerOf[answer.Audit](t, server.Kubeconfig(), ExitYes, "audit")
	server.Forbid("events")
	if missing := answerOf[answer.Audit](t, server.Kubeconfig(), ExitError, "audit").Missing; len(missing) != 1 {
		t.Errorf("it misses %+v", missing)
	}
}

func TestAuditKeepsTheLoopOfADeletedWorkloadTogether(t *testing.T) {
	server := apistub.New(t, apistub.Node("a", "cpu=1"))
	for _, name := range []string{"web-6f9-29mfs", "web-6f9-2pkh4", "web-6f9-474t7", "web-6f9-4ct4z", "web-6f9-4n96c", "web-debug"} {
		server.Add(eventOn(apistub.Pod(name), "kubelet", "OutOfcpu", "too little"))
	}
	says(t, server.Kubeconfig(), "audit", "6 pods, with 1 loop.", "pod/web-6f9-* Loop: 5 pods", "pod/web-debug Rejected: 1 pod")
}

func TestAuditRefusesAMisspeltNamespace(t *testing.T) {
	stdout, stderr, code := run(t, apistub.New(t, apistub.Node("a", "cpu=1")).Kubeconfig(), "audit", "-n", "taem")
	if code != ExitError || stdout != "" || !strings.Contains(stderr, `no namespace "taem"`) {
		t.Errorf("audit exits %d with %q and %q", code, stdout, stderr)
	}
}
