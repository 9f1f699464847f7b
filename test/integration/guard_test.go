package integration

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"headroom.internal/headroom/internal/base/names"
	"headroom.internal/headroom/test/cluster"
	"headroom.internal/headroom/test/harness"
	"headroom.internal/headroom/test/objects"
)

// guarded has Headroom's scheduler and an enforcing guard. Elsewhere the guard would stop what tests mean to provoke.
var guarded = &harness.Shared{Setup: func(ctx context.Context, c *cluster.Cluster) error {
	if err := c.InstallFactsCRD(ctx); err != nil {
		return err
	}
	_, err := c.StartScheduler(ctx, cluster.SchedulerOptions{Args: cluster.LongLease()})
	if err != nil {
		return err
	}
	if _, err = c.StartGuard(ctx, cluster.GuardOptions{}); err != nil {
		return err
	}
	return c.BePatientWithGuard(ctx)
}}

// heard collects the warnings of API calls.
type heard []string

func (h *heard) HandleWarningHeader(_ int, _, text string) { *h = append(*h, text) }

// guardSays makes a write, and returns "refused: ...", "warned: ..." or "passed".
func guardSays(e *harness.Env, write func(*harness.Env) error) string {
	e.T.Helper()
	var warnings heard
	config := rest.CopyConfig(e.Cluster.Config)
	config.WarningHandler = &warnings
	listening, err := client.NewWithWatch(config, client.Options{Mapper: e.Cluster.Objects.RESTMapper(), Log: klog.Background()})
	e.Must(err)
	err = write(&harness.Env{T: e.T, Ctx: e.Ctx, Namespace: e.Namespace, Cluster: &cluster.Cluster{Objects: listening}})
	if err != nil && strings.Contains(err.Error(), ".guard."+names.Group) {
		return "refused: " + err.Error()
	}
	e.Must(err)
	if len(warnings) > 0 {
		return "warned: " + warnings[len(warnings)-1]
	}
	return "passed"
}

// awaitGuard repeats a write until the guard's answer matches, which takes its caches to be current.
func awaitGuard(e *harness.Env, pattern string, write func(*harness.Env) error) (said string) {
	e.T.Helper()
	e.Eventually("the guard to answer "+pattern, func() error {
		if said = guardSays(e, write); !regexp.MustCompile(pattern).MatchString(said) {
			return errors.New(said)
		}
		return nil
	})
	return said
}

func dryRunCreate(object client.Object) func(*harness.Env) error {
	return func(e *harness.Env) error {
		return e.TryCreate(object.DeepCopyObject().(client.Object), client.DryRunAll)
	}
}

func awaitWarningEvent(e *harness.Env, kind, reason, message string) {
	e.T.Helper()
	e.Eventually(fmt.Sprintf("an event %s on a %s", reason, kind), func() error {
		var events v1.EventList
		e.Must(e.Cluster.Objects.List(e.Ctx, &events, client.InNamespace(e.Namespace), client.MatchingFields{"reason": reason, "involvedObject.kind": kind}))
		if !slices.ContainsFunc(events.Items, func(event v1.Event) bool { return strings.Contains(event.Message, message) }) {
			return fmt.Errorf("%d others", len(events.Items))
		}
		return nil
	})
}

func TestGuardKeepsTheDatabase(t *testing.T) {
	t.Parallel()
	e := guarded.Join(t)
	e.Node(cluster.NodeOptions{})
	quota, operator := objects.Quota("team", "limits.cpu=2 limits.memory=2Gi"), &v1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "database"}}
	e.Create(quota, operator)
	db := objects.StatefulSet("db", 1, e.Spec(objects.Guaranteed("cpu=1 memory=1Gi")))
	db.OwnerReferences = []metav1.OwnerReference{{APIVersion: "v1", Kind: "ConfigMap", Name: operator.Name, UID: operator.UID}}
	e.Create(db)
	first := e.WaitRunning("db", 1)[0]
	resize := func(to string, options ...client.UpdateOption) func(*harness.Env) error {
		return func(e *harness.Env) error {
			return e.TryUpdate(db, func() { db.Spec.Template.Spec = e.Spec(objects.Guaranteed(to)) }, options...)
		}
	}
	const answer = `StatefulSet db would lose its only running pod.*` +
		`quota team has too little limits.cpu \(hard 2, used 1, each new pod 4\): the least that would do is 4; .*limits.memory .* is 4Gi`

	awaitGuard(e, "^warned: .*will be refused: "+answer, resize("cpu=4 memory=4Gi", client.DryRunAll))
	if said := guardSays(e, resize("cpu=4 memory=4Gi")); !regexp.MustCompile("^refused: .*" + answer).MatchString(said) {
		t.Fatalf("the update was %s", said)
	}
	awaitWarningEvent(e, "StatefulSet", "UpdateRefused", "limits.cpu")
	awaitWarningEvent(e, "ConfigMap", "UpdateRefused", "limits.cpu")
	awaitGuard(e, "^warned: .* 2 of the 3 pods it wants", func(e *harness.Env) error {
		scale := &autoscalingv1.Scale{Spec: autoscalingv1.ScaleSpec{Replicas: 3}}
		return e.Cluster.Objects.SubResource("scale").Update(e.Ctx, db, client.WithSubResourceBody(scale), client.DryRunAll)
	})
	awaitGuard(e, "^warned: Job batch would stall with 1 of the 5", dryRunCreate(objects.Job("batch", 5, e.Spec(objects.Guaranteed("")))))
	if now := e.WaitRunning("db", 1)[0]; now.UID != first.UID {
		t.Fatal("the database's pod was replaced")
	}

	// One commit raises both, with no wait in between.
	e.Update(quota, func() { quota.Spec.Hard = objects.Resources("limits.cpu=4 limits.memory=4Gi") })
	e.Must(resize("cpu=4 memory=4Gi")(e))
	e.WaitPods("db", 1, "running and larger", func(pod *v1.Pod) bool { return objects.Running(pod) && pod.UID != first.UID })

	said := awaitGuard(e, "will be refused", resize("cpu=8", client.DryRunAll))
	_, token, _ := strings.Cut(said, names.ForceAnnotation+"=")
	e.Update(db, func() { db.Annotations = map[string]string{names.ForceAnnotation: token} })
	e.Must(resize("cpu=8")(e))
	e.WaitGone("db")
	e.Must(resize("cpu=1")(e))
	e.WaitRunning("db", 1)
}

func TestGuardKnowsARollback(t *testing.T) {
	t.Parallel()
	e := guarded.Join(t)
	e.Node(cluster.NodeOptions{})
	small, large := e.Spec(objects.Guaranteed("cpu=100m")), e.Spec(objects.Guaranteed("cpu=200m"))
	set := objects.StatefulSet("set", 2, small)
	set.Spec.UpdateStrategy.RollingUpdate = &appsv1.RollingUpdateStatefulSetStrategy{Partition: new(int32(1))}
	e.Create(set)
	e.WaitRunning("set", 2)
	e.Update(set, func() { set.Spec.Template.Spec = large })
	e.WaitPods("set", 1, "the running canary", func(pod *v1.Pod) bool {
		return objects.Running(pod) && pod.Spec.Containers[0].Resources.Limits.Cpu().MilliValue() == 200
	})
	e.Create(objects.Quota("team", "limits.cpu=100m"))
	change := func(spec v1.PodSpec) func(*harness.Env) error {
		return func(e *harness.Env) error {
			return e.TryUpdate(set, func() { set.Spec.Template.Spec = spec }, client.DryRunAll)
		}
	}
	awaitGuard(e, "^warned: .*will be refused", change(e.Spec(objects.Guaranteed("cpu=50m"))))
	awaitGuard(e, "^warned: StatefulSet set would lose 1 of its 2", change(small))
}
