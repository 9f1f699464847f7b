package integration

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/yaml"

	"headroom.internal/headroom/internal/cli"
	"headroom.internal/headroom/internal/cli/answer"
	"headroom.internal/headroom/test/harness"
)

// cliUser runs the kubectl plugin in this process, in the test's namespace.
type cliUser struct {
	*harness.Env
	kubeconfig, cache string
	// later moves the plugin's clock, so that no test waits for a pod to become overdue.
	later time.Duration
}

func newCLIUser(t *testing.T) cliUser {
	t.Helper()
	t.Parallel()
	e := shared.Join(t)
	return adminOf(e)
}

// adminOf runs the kubectl plugin in a test that has joined a cluster already.
func adminOf(e *harness.Env) cliUser {
	return cliUser{Env: e, kubeconfig: e.Cluster.Kubeconfig, cache: e.T.TempDir()}
}

func (u cliUser) after(span time.Duration) cliUser {
	u.later = span
	return u
}

func (u cliUser) run(args ...string) (stdout, stderr string, code int) {
	var out, errOut strings.Builder
	args = append([]string{"--kubeconfig=" + u.kubeconfig, "--cache-dir=" + u.cache, "--namespace=" + u.Namespace}, args...)
	code = cli.Run(u.Ctx, args, cli.Environment{Out: &out, ErrOut: &errOut, Now: func() time.Time { return time.Now().Add(u.later) }})
	return out.String(), errOut.String(), code
}

// says runs a command, and checks its exit code and that it prints each phrase, however that is spaced.
func (u cliUser) says(code int, command string, phrases ...string) string {
	u.T.Helper()
	stdout, stderr, got := u.run(strings.Fields(command)...)
	u.T.Logf("$ kubectl headroom %s\n%s%s", command, stdout, stderr)
	if got != code {
		u.T.Errorf("%s exits %d, want %d", command, got, code)
	}
	text := strings.Join(strings.Fields(stdout+stderr), " ")
	for _, phrase := range phrases {
		if !strings.Contains(text, phrase) {
			u.T.Errorf("%s does not say %q", command, phrase)
		}
	}
	return text
}

// awaitRights returns once a command succeeds, since the API server takes a moment to honour a new binding.
func (u cliUser) awaitRights(args ...string) {
	u.T.Helper()
	u.Eventually("the rights to be granted", func() error {
		if _, stderr, code := u.run(args...); code != 0 {
			return fmt.Errorf("%s exits %d: %s", args[0], code, stderr)
		}
		return nil
	})
}

// cliAnswer returns what a command prints with -o json.
func cliAnswer[A any](u cliUser, args ...string) (a A) {
	u.T.Helper()
	stdout, stderr, _ := u.run(append(args, "-o", "json")...)
	decoder := json.NewDecoder(strings.NewReader(stdout))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&a); err != nil {
		u.T.Fatalf("%v: %v\n%s%s", args, err, stdout, stderr)
	}
	return a
}

// finding waits until "why" gives a cause for that many pods.
func (u cliUser) finding(subject string, cause answer.Cause, pods int) (found answer.Finding) {
	u.T.Helper()
	u.Eventually(fmt.Sprintf("why %s to find %d pods %s", subject, pods, cause), func() error {
		why := cliAnswer[answer.Why](u, "why", subject)
		i := slices.IndexFunc(why.Findings, func(f answer.Finding) bool { return f.Cause == cause && f.Count == pods })
		if i < 0 {
			time.Sleep(300 * time.Millisecond) // Each try reads the whole cluster.
			return fmt.Errorf("it finds %+v", why.Findings)
		}
		found = why.Findings[i]
		return nil
	})
	return found
}

// file writes objects as a manifest.
func (u cliUser) file(objects ...runtime.Object) string {
	u.T.Helper()
	var documents []string
	for _, object := range objects {
		kinds, _, err := scheme.Scheme.ObjectKinds(object)
		u.Must(err)
		object = object.DeepCopyObject()
		object.GetObjectKind().SetGroupVersionKind(kinds[0])
		document, err := yaml.Marshal(object)
		u.Must(err)
		documents = append(documents, string(document))
	}
	path, err := u.Cluster.WriteFile("manifest.yaml", []byte(strings.Join(documents, "---\n")))
	u.Must(err)
	return path
}

// fit returns the answer for the last workload of a manifest.
func (u cliUser) fit(objects ...runtime.Object) answer.WorkloadFit {
	u.T.Helper()
	workloads := cliAnswer[answer.Fit](u, "fit", "-f", u.file(objects...)).Workloads
	return workloads[len(workloads)-1]
}

// follow runs the suggested command that has a word, split as a shell would split it.
func (u cliUser) follow(f answer.Finding, word string) {
	u.T.Helper()
	i := slices.IndexFunc(f.Next, func(step answer.Advice) bool { return strings.Contains(step.Command, word) })
	if i < 0 {
		u.T.Fatalf("no step has %q: %+v", word, f.Next)
	}
	u.runStep(f.Next[i].Step)
}

func (u cliUser) runStep(step answer.Step) {
	u.T.Helper()
	split, err := exec.CommandContext(u.Ctx, "sh", "-c", `printf '%s\n' `+step.Command).Output()
	u.Must(err)
	u.Kubectl(strings.Split(strings.TrimSpace(string(split)), "\n")[1:]...)
}

func (u cliUser) waitReady(app string, count int) []*v1.Pod {
	u.T.Helper()
	return u.WaitPods(app, count, "ready", func(pod *v1.Pod) bool {
		ready := func(c v1.PodCondition) bool { return c.Type == v1.PodReady && c.Status == v1.ConditionTrue }
		return pod.DeletionTimestamp == nil && slices.ContainsFunc(pod.Status.Conditions, ready)
	})
}

// waitUsed waits until a quota's controller has counted exactly this much.
func (u cliUser) waitUsed(quota *v1.ResourceQuota, name v1.ResourceName, want string) {
	u.T.Helper()
	u.Eventually(fmt.Sprint(want, " ", name, " to be used"), func() error {
		if u.Get(quota); !quota.Status.Used[name].Equal(resource.MustParse(want)) {
			return fmt.Errorf("used is %v", quota.Status.Used)
		}
		return nil
	})
}

// awaitStalledStorm waits until Failed pods fill a quota on count/pods, and returns how many there are. They may be
// more than the quota allows, because a recount from a stale cache can undo a charge.
func (u cliUser) awaitStalledStorm(quota *v1.ResourceQuota) (total int) {
	u.T.Helper()
	u.Eventually("the storm to fill the quota", func() error {
		pods := u.Pods("")
		u.Get(quota)
		used, hard := quota.Status.Used["count/pods"], quota.Spec.Hard["count/pods"]
		if total = len(pods); used.Cmp(hard) < 0 || used.CmpInt64(int64(total)) != 0 ||
			slices.ContainsFunc(pods, func(pod *v1.Pod) bool { return pod.Status.Phase != v1.PodFailed }) {
			return fmt.Errorf("%d pods so far, of which the quota counts %s", total, &used)
		}
		return nil
	})
	return total
}

// cliAccount is a resource as "allocatable requested free".
func cliAccount(resources []answer.Resource, name string) string {
	for _, r := range resources {
		if r.Name == name {
			return fmt.Sprint(r.Allocatable, r.Requested, r.Free)
		}
	}
	return "absent"
}

func cliExpect[T comparable](u cliUser, what string, got, want T) {
	u.T.Helper()
	if got != want {
		u.T.Errorf("%s is %v, want %v", what, got, want)
	}
}
