package cli

import (
	"fmt"
	"io"
	"slices"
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

func TestDrainForecastsEachFate(t *testing.T) {
	roomy := func(c *brokenUp) { c.b = apistub.Node("b", "cpu=8") }
	zoned := func(c *brokenUp, cpus ...int) {
		c.more = append(c.more, objects.ZonedFacts("b", cpus...), objects.AgentLease("b"))
	}
	const bothMove = "large Moves b, small Moves b"
	for name, tc := range map[string]struct {
		change func(*brokenUp)
		code   int
		want   string
	}{
		"room for all":                {func(*brokenUp) {}, ExitYes, bothMove},
		"zones":                       {func(c *brokenUp) { zoned(c, 4, 4) }, ExitYes, "large Moves b[0], small Moves b[1]"},
		"room in all, but in no zone": {func(c *brokenUp) { zoned(c, 2, 2, 2, 2) }, ExitNo, "large Waits, small Moves b[0]"},
		"the worse of two orders":     {func(c *brokenUp) { zoned(c, 3, 2) }, ExitNo, "large Waits, small Moves b[0]"},
		"the stock scheduler": {func(c *brokenUp) {
			zoned(c, 2, 2, 2, 2)
			c.large.Spec.SchedulerName = v1.DefaultSchedulerName
		}, ExitNo, "large Rejected b, small Moves b[0]"},
		"a namespace in warn mode": {func(c *brokenUp) {
			zoned(c, 2, 2, 2, 2)
			c.more = append(c.more, &v1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: apistub.Namespace, Labels: map[string]string{names.ModeLabel: "warn"}}})
		}, ExitNo, "large Rejected b, small Moves b[0]"},
		"behind an unready ordinal":     {func(c *brokenUp) { c.member(c.small, 1, appsv1.OrderedReadyPodManagement) }, ExitNo, "small-1 Waits, large Moves b"},
		"an unknown scheduler":          {func(c *brokenUp) { c.small.Spec.SchedulerName = "volcano" }, ExitError, "small Unknown b, large Moves b"},
		"a spent budget":                {func(c *brokenUp) { c.budget("small", 0) }, ExitNo, "small Blocked, large Moves b"},
		"a budget that comes back":      {func(c *brokenUp) { c.budget("", 1) }, ExitYes, bothMove},
		"a budget that does not":        {func(c *brokenUp) { c.budget("", 1); c.b.Spec.Unschedulable = true }, ExitNo, "small Blocked, large Waits"},
		"a pod that has not started":    {func(c *brokenUp) { c.budget("small", 0); c.small.Status.Phase = v1.PodPending }, ExitYes, bothMove},
		"budgets unread":                {func(c *brokenUp) { c.forbidden = []string{"poddisruptionbudgets"} }, ExitError, "large Unknown b, small Unknown b"},
		"a node that rejected its like": {func(c *brokenUp) { c.rejectedTwin(c.small, "b") }, ExitError, "small Unknown b, large Moves b"},
		"a node that has run its like since": {func(c *brokenUp) {
			c.rejectedTwin(c.small, "b")
			since := apistub.Running(ours("since", "cpu=2"), "b")
			since.OwnerReferences, since.CreationTimestamp = c.small.OwnerReferences, metav1.Now()
			c.more = append(c.more, since)
		}, ExitYes, bothMove},
		"a bare pod":                 {func(c *brokenUp) { c.small.OwnerReferences = nil }, ExitNo, "small Lost, large Moves b"},
		"a job with no failure left": {func(c *brokenUp) { c.job(c.small, 0) }, ExitNo, "small Lost, large Moves b"},
		"a daemon":                   {func(c *brokenUp) { c.own(objects.DaemonSet("small", v1.PodSpec{}), c.small) }, ExitYes, "large Moves b, small Stays"},
		"a pod that is stuck":        {func(c *brokenUp) { c.small.DeletionTimestamp = &c.small.CreationTimestamp }, ExitNo, "small Blocked, large Moves b"},
		"a pod that is going":        {func(c *brokenUp) { c.small.DeletionTimestamp = new(metav1.Now()) }, ExitYes, "large Moves b, small Ends"},
		"a node that is lost": {func(c *brokenUp) {
			c.a.Status.Conditions = []v1.NodeCondition{{Type: v1.NodeReady, Status: v1.ConditionUnknown}}
		}, ExitNo, "large Blocked, small Blocked"},
		"a pod that ignores a cordon": {func(c *brokenUp) {
			c.small.Spec.Tolerations, c.small.Spec.NodeSelector = []v1.Toleration{{Operator: v1.TolerationOpExists}}, c.a.Labels
		}, ExitNo, "small Returns a[0], large Moves b"},
	} {
		t.Run(name, func(t *testing.T) {
			c := newBrokenUp()
			roomy(c)
			tc.change(c)
			var got []string
			for _, pod := range answerOf[answer.Drain](t, c.serve(t), tc.code, "drain", "a").Pods {
				fate := fmt.Sprint(pod.Pod.Name, " ", pod.Fate)
				if pod.To != nil {
					fate += strings.TrimSuffix(fmt.Sprint(" ", pod.To.Node, pod.To.Zones), "[]")
				}
				got = append(got, fate)
			}
			if strings.Join(got, ", ") != tc.want {
				t.Errorf("got %q, want %q", got, tc.want)
			}
		})
	}
}

func TestDrainPutsTheHarmFirst(t *testing.T) {
	c := newBrokenUp()
	c.budget("small", 0)
	c.b = apistub.Node("b", "cpu=2")
	kubeconfig := c.serve(t)
	says(t, kubeconfig, "drain node/a", "Draining a is not safe: 1 pod would block it, 1 pod would wait for a node.",
		"Blocked: small in team. The budget budget-4 allows no eviction", "Waits: large in team. The pod needs 3 cpu",
		"team small replicaset/small Blocked a (zone 0) -", "cannot finish while a pod blocks it", "kubectl drain a --ignore-daemonsets")
	says(t, kubeconfig, "drain -l kubernetes.io/hostname=b", "Draining b is safe: there are no pods to evict.")
	for command, want := range map[string]string{"drain": "either", "drain a -l x": "either", "drain a nope": `no node "nope"`,
		"drain -l x=y": "no node matches", "drain -l (": "--selector", "drain node/": "empty"} {
		if stdout, stderr, code := run(t, kubeconfig, strings.Fields(command)...); code != ExitError || stdout != "" || !strings.Contains(stderr, want) {
			t.Errorf("%s exits %d with %q and %q", command, code, stdout, stderr)
		}
	}
	var offers strings.Builder
	Run(t.Context(), []string{"__complete", "drain", "--kubeconfig=" + kubeconfig, "--cache-dir=" + t.TempDir(), "a", ""}, Environment{Out: &offers, ErrOut: io.Discard, Now: time.Now})
	if got := strings.Fields(offers.String()); !slices.Equal(got, []string{"b", ":4"}) {
		t.Errorf("the completions are %q", got)
	}
}

// rejectedTwin adds a pod of the same controller, which a node's kubelet has rejected.
func (c *brokenUp) rejectedTwin(pod *v1.Pod, node string) {
	twin := apistub.Rejected(ours("twin", "cpu=2"), node)
	twin.OwnerReferences = pod.OwnerReferences
	c.more = append(c.more, twin)
}

func TestDrainDoesNotBlameItsOwnCordon(t *testing.T) {
	c := newBrokenUp()
	c.small.Spec.NodeSelector = c.a.Labels
	kubeconfig := c.serve(t)
	says(t, kubeconfig, "drain a", "Waits: small in team. No other node is open to it (b: didn't match Pod's node affinity/selector).")
	says(t, kubeconfig, "drain a b", "No other node is left.")
}
