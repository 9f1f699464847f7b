package cli

import (
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"testing"

	v1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"headroom.internal/headroom/internal/cli/answer"
	"headroom.internal/headroom/test/apistub"
	"headroom.internal/headroom/test/objects"
)

func answerOf[A any](t *testing.T, kubeconfig string, wantCode int, args ...string) (a A) {
	t.Helper()
	stdout, stderr, code := run(t, kubeconfig, append(args, "-o", "json")...)
	if err := json.Unmarshal([]byte(stdout), &a); err != nil || code != wantCode {
		t.Fatalf("%v exits %d, want %d: %v\n%s", args, code, wantCode, err, stderr)
	}
	return a
}

// The API server checks only that the fields of an owner reference are not empty.
func TestAnOwnerReferenceNeitherStopsACommandNorEntersOne(t *testing.T) {
	for name, ref := range map[string]metav1.OwnerReference{
		"a percent sign":         {APIVersion: "apps/v1", Kind: "Deployment", Name: "50%"},
		"a Job with a slash":     {APIVersion: "batch/v1", Kind: "Job", Name: "a/b"},
		"the parent folder":      {APIVersion: "apps/v1", Kind: "ReplicaSet", Name: ".."},
		"a very long name":       {APIVersion: "apps/v1", Kind: "ReplicaSet", Name: strings.Repeat("x", 2<<20)},
		"control characters":     {APIVersion: "apps/v1", Kind: "StatefulSet", Name: "a\n\x1b[2J"},
		"a kind that is a flag":  {APIVersion: "v1", Kind: "--kubeconfig=", Name: "config"},
		"a group that is a list": {APIVersion: "x.y,secrets/v1", Kind: "Pod", Name: "all"},
		"a kind not served":      {APIVersion: "v1", Kind: "All", Name: "web"},
		"an object that is gone": {APIVersion: "apps/v1", Kind: "Deployment", Name: "gone"},
		"another object's name":  {APIVersion: "apps/v1", Kind: "Deployment", Name: "innocent"},
		"a kind with no get":     {APIVersion: "v1", Kind: "Binding", Name: "web"},
		"a node":                 {APIVersion: "v1", Kind: "Node", Name: "a"},
	} {
		t.Run(name, func(t *testing.T) {
			ref.UID, ref.Controller = "made-up", new(true)
			rejected, unserved, stuck := apistub.Rejected(apistub.Pod("rejected"), "a"), apistub.Pod("unserved"), apistub.Running(apistub.Pod("stuck"), "a")
			unserved.Spec.SchedulerName, stuck.DeletionTimestamp = "--server=elsewhere", &stuck.CreationTimestamp
			server := apistub.New(t, apistub.Node("a", "cpu=1"), objects.Deployment("innocent", 0, objects.Spec()), &v1.Binding{})
			server.Fail("bindings", apierrors.NewMethodNotSupported(schema.GroupResource{Resource: "bindings"}, "get"))
			pods := []*v1.Pod{rejected, unserved, stuck}
			for _, pod := range pods {
				pod.OwnerReferences = []metav1.OwnerReference{ref}
				server.Add(pod)
			}
			kubeconfig := server.Kubeconfig()

			var commands []string
			for _, concern := range answerOf[answer.Overview](t, kubeconfig, ExitYes).Attention {
				commands = append(commands, concern.Command)
			}
			if len(commands) != len(pods) {
				t.Errorf("the overview suggests %q, want a command for each pod", commands)
			}
			for _, pod := range pods {
				for _, step := range answerOf[answer.Why](t, kubeconfig, ExitNo, "why", pod.Name).Findings[0].Next {
					commands = append(commands, step.Command)
				}
			}
			for _, command := range commands {
				for word := range strings.FieldsSeq(strings.TrimSuffix(command, "--kubeconfig="+kubeconfig)) {
					if strings.Contains(word, "/") && !slices.Contains([]string{"pod/rejected", "pod/unserved", "pod/stuck"}, word) {
						t.Errorf("it suggests %.200q, which is about something other than these pods", command)
					}
				}
			}
			if groups := answerOf[answer.Clean](t, kubeconfig, ExitYes, "clean", "-A").Groups; len(groups) != 1 {
				t.Errorf("clean lists %d groups, want 1", len(groups))
			}
		})
	}
}

func TestAnOwnerWhoseAPIIsDownMakesTheAnswerPartial(t *testing.T) {
	owner := &metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: "example.com/v1", Kind: "Widget"}, ObjectMeta: metav1.ObjectMeta{Name: "w"}}
	server := apistub.New(t, owner)
	for _, name := range []string{"one", "two"} {
		pod := apistub.Rejected(apistub.Pod(name), "a")
		apistub.Own(owner, pod)
		pod.OwnerReferences[0].Name = name
		server.Add(pod)
	}
	server.Fail("widgets", apierrors.NewInternalError(errors.New("its conversion webhook is down")))

	stdout, stderr, code := run(t, server.Kubeconfig())
	if code != ExitYes || !strings.Contains(stdout, "widgets.example.com in team") || !strings.Contains(stdout, "webhook is down") || strings.Contains(stdout, "not allowed") {
		t.Errorf("the overview exits %d with:\n%s%s", code, stdout, stderr)
	}
	if asked := server.Requests("widgets"); len(asked) != 1 {
		t.Errorf("the broken API got %v, want one request", asked)
	}
}

func TestAnotherTenantsUIDDoesNotTakeOverItsPods(t *testing.T) {
	web := apistub.Deployed(objects.Deployment("web", 2, objects.Spec()), func(pod *v1.Pod) { apistub.Rejected(pod, "a") })
	stranger := apistub.Rejected(apistub.Pod("stranger"), "a")
	stranger.Namespace, stranger.OwnerReferences = "other", web[2].(*v1.Pod).OwnerReferences
	for name, all := range map[string][]runtime.Object{"listed first": append([]runtime.Object{stranger}, web...), "listed last": append(slices.Clone(web), stranger)} {
		counts := map[string]int{}
		for _, concern := range answerOf[answer.Overview](t, apistub.New(t, all...).Kubeconfig(), ExitYes).Attention {
			counts[concern.Object.Namespace+" "+concern.Object.String()] = concern.Pods
		}
		if counts["team deployment/web"] != 2 || counts["other pod/stranger"] != 1 {
			t.Errorf("with the stranger %s, the overview counts %v", name, counts)
		}
	}
}

func TestAClaimNameThatNoClaimCanHaveDoesNotStopWhy(t *testing.T) {
	pod := apistub.Running(apistub.Pod("stuck"), "a")
	pod.DeletionTimestamp = &pod.CreationTimestamp
	pod.Spec.Volumes = []v1.Volume{{Name: "data", VolumeSource: v1.VolumeSource{PersistentVolumeClaim: &v1.PersistentVolumeClaimVolumeSource{ClaimName: "50%"}}}}
	why := answerOf[answer.Why](t, apistub.New(t, pod).Kubeconfig(), ExitNo, "why", "stuck")
	if why.Findings[0].Cause != answer.Stuck {
		t.Errorf("why finds %+v", why.Findings)
	}
}

// Roles, unlike most objects, may have almost any name.
func TestCompletionOffersOnlyWhatAShellTakesAsOneWord(t *testing.T) {
	server := apistub.New(t, &rbacv1.Role{ObjectMeta: metav1.ObjectMeta{Name: "system:reader"}}, &rbacv1.Role{ObjectMeta: metav1.ObjectMeta{Name: "a $(b) --c"}})
	stdout, _, _ := run(t, server.Kubeconfig(), "__complete", "why", "role/")
	if !strings.Contains(stdout, "role/system:reader") || strings.Contains(stdout, "$(b)") {
		t.Errorf("it offers:\n%s", stdout)
	}
}
