package integration

import (
	"fmt"
	"testing"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"headroom.internal/headroom/internal/base/names"
	"headroom.internal/headroom/test/cluster"
	"headroom.internal/headroom/test/harness"
	"headroom.internal/headroom/test/objects"
)

// guardBehindItsService starts the guard as in a pod: with no --url, and called through the shipped webhooks.
// This cluster routes no Service, so the guard's becomes a name for its port on loopback.
func guardBehindItsService(e *harness.Env) *cluster.Process {
	port, err := e.Cluster.FreePort()
	e.Must(err)
	address := fmt.Sprint("127.0.0.1:", port)
	guard := e.Guard(cluster.GuardOptions{NoWait: true, Args: []string{"--url=", "--listen-address=" + address}})
	guard.URL = "https://" + address

	meta := metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Name: names.Guard}
	service := &v1.Service{ObjectMeta: meta}
	e.Update(service, func() { service.Spec = v1.ServiceSpec{Type: v1.ServiceTypeExternalName, ExternalName: "127.0.0.1"} })
	mutating := &registrationv1.MutatingWebhookConfiguration{ObjectMeta: meta}
	e.Update(mutating, func() {
		for _, hook := range mutating.Webhooks {
			hook.ClientConfig.Service.Port = new(int32(port))
		}
	})
	return guard
}

// waitNewPodsGoTo waits until a pod that names no scheduler is accepted, and given this one.
func waitNewPodsGoTo(e *harness.Env, scheduler string) {
	e.T.Helper()
	e.Eventually("new pods to go to "+scheduler, func() error {
		pod := objects.Pod("probe", objects.Spec())
		if e.Must(e.TryCreate(pod, client.DryRunAll)); pod.Spec.SchedulerName != scheduler {
			return fmt.Errorf("they go to %s", pod.Spec.SchedulerName)
		}
		return nil
	})
}

// This is the only test that runs programs in the installed cluster.
func TestInstalledProgramsTogether(t *testing.T) {
	t.Parallel()
	e, unlabelled := installed.Join(t), installed.Join(t)
	labelNamespace(e, names.AdoptLabel, "true")
	guard := guardBehindItsService(e)
	agent := e.Agent(e.Node(cluster.NodeOptions{Devices: []cluster.Devices{cluster.DevicesIn("example.com/gpu", 0)}}), cluster.AgentOptions{})
	scheduler := e.Scheduler(cluster.SchedulerOptions{Config: `
leaderElection: {leaseDuration: 5m, renewDeadline: 4m}
profiles:
- schedulerName: headroom
- {schedulerName: trial, pluginConfig: [{name: NodeAdmission, args: {mode: warn}}]}`})

	waitNewPodsGoTo(e, names.Scheduler)
	waitNewPodsGoTo(unlabelled, v1.DefaultSchedulerName)
	unedited := e.Spec()
	unedited.SchedulerName = ""
	e.Eventually("a pod to be adopted", func() error { // a busy guard may miss one
		pod := objects.Pod("adopted", unedited)
		if e.Create(pod); pod.Spec.SchedulerName != names.Scheduler {
			e.Delete(pod)
			return fmt.Errorf("it went to %s", pod.Spec.SchedulerName)
		}
		return nil
	})
	e.WaitRunning("adopted", 1)

	// Some metrics appear only with their first hold.
	for _, profile := range []string{names.Scheduler, "trial"} {
		doomed := e.Spec()
		doomed.SchedulerName, doomed.OS = profile, &v1.PodOS{Name: v1.Windows}
		e.Create(objects.Pod(profile, doomed))
	}
	e.WaitHeld(names.Scheduler, 1, `(?i)windows`)
	waitScheduled(e, "trial")
	// Adoption fails open without the guard, which the API server counts.
	guard.Kill()
	waitNewPodsGoTo(e, v1.DefaultSchedulerName)
	e.Must(guard.Start(e.Ctx))
	waitNewPodsGoTo(e, names.Scheduler)
	expectWatchedMetricsServed(e, watchedNames(e).Difference(scaleUpNames), scheduler, agent, guard, e.Cluster.APIServer)

	// And without the scheduler.
	scheduler.Stop()
	waitNewPodsGoTo(e, v1.DefaultSchedulerName)
	expectNothingForbidden(e, scheduler, agent, guard)
}
