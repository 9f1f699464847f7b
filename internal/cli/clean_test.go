package cli

import (
	"slices"
	"strings"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"headroom.internal/headroom/test/apistub"
	"headroom.internal/headroom/test/objects"
)

func deleted(server *apistub.Server) (pods []string) {
	for _, request := range server.Requests("pods") {
		if strings.HasPrefix(request, "DELETE ") {
			pods = append(pods, request[strings.LastIndex(request, "/")+1:])
		}
	}
	slices.Sort(pods)
	return pods
}

func TestCleanKeepsPodsThatMayHaveLogs(t *testing.T) {
	rejected := func(name string) *v1.Pod { return apistub.Rejected(apistub.Pod(name), "a") }
	ran, initRan, late := rejected("ran"), rejected("init-ran"), rejected("late")
	ran.Status.ContainerStatuses = []v1.ContainerStatus{{Name: "app", ContainerID: "containerd://1"}}
	initRan.Status.InitContainerStatuses = []v1.ContainerStatus{{Name: "setup", ContainerID: "containerd://2"}}
	late.ManagedFields = []metav1.ManagedFieldsEntry{{Manager: "kubelet", Subresource: "status", Time: new(metav1.NewTime(late.Status.StartTime.Add(time.Minute))),
		FieldsV1: metav1.NewFieldsV1(`{"f:status":{"f:phase":{}}}`)}}
	server := apistub.New(t, rejected("never-ran"), ran, initRan, late)

	stdout, stderr, code := run(t, server.Kubeconfig(), "clean", "--yes")
	if got := deleted(server); code != ExitYes || !slices.Equal(got, []string{"never-ran"}) {
		t.Errorf("clean exits %d and deletes %v, want 0 and only never-ran: %s", code, got, stderr)
	}
	if want := "3 keep: they may have run"; !strings.Contains(strings.Join(strings.Fields(stdout), " "), want) {
		t.Errorf("clean does not say %q:\n%s", want, stdout)
	}
}

func TestAReferenceToAnotherTenantsJobDoesNotGetItsPodsDeleted(t *testing.T) {
	job, attempt := objects.Job("batch", 1, objects.Spec()), apistub.Rejected(apistub.Pod("attempt"), "a")
	apistub.Own(job, attempt)
	stranger := apistub.Rejected(apistub.Pod("stranger"), "a")
	stranger.Namespace, stranger.OwnerReferences = "other", attempt.OwnerReferences
	server := apistub.New(t, stranger, job, attempt)

	run(t, server.Kubeconfig(), "clean", "-A", "--yes")
	if got := deleted(server); !slices.Equal(got, []string{"stranger"}) {
		t.Errorf("clean deletes %v, want only stranger", got)
	}
}
