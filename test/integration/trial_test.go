package integration

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"

	v1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"headroom.internal/headroom/internal/base/names"
	"headroom.internal/headroom/internal/cli/answer"
	"headroom.internal/headroom/test/cluster"
	"headroom.internal/headroom/test/harness"
	"headroom.internal/headroom/test/objects"
)

func setMode(e *harness.Env, mode string) {
	e.T.Helper()
	namespace := &v1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: e.Namespace}}
	e.Update(namespace, func() { namespace.Labels[names.ModeLabel] = mode })
}

// awaitAudit waits until the audit's entry for a workload passes a check.
func awaitAudit(e *harness.Env, workload string, check func(answer.WorkloadAudit) bool) {
	e.T.Helper()
	admin := adminOf(e)
	e.Eventually("the audit of "+workload, func() error {
		stdout, stderr, code := admin.run("audit", "-o", "json")
		var audit answer.Audit
		if err := json.Unmarshal([]byte(stdout), &audit); err != nil || code != 1 {
			return fmt.Errorf("it exits with %d: %s%s", code, stdout, stderr)
		}
		for _, w := range audit.Namespaces[0].Workloads {
			if w.Workload.String() == workload && check(w) {
				return nil
			}
		}
		return errors.New(stdout)
	})
}

// waived matches a workload whose one kind of waiver all really failed.
func waived(would answer.Waived, atLeast int) func(answer.WorkloadAudit) bool {
	return func(w answer.WorkloadAudit) bool {
		return len(w.Waived) == 1 && w.Waived[0].Would == would && w.Waived[0].Failed >= atLeast && w.Waived[0].Ran == 0
	}
}

func TestOneNamespaceGoesFromWarnToEnforce(t *testing.T) {
	t.Parallel()
	e := guarded.Join(t)
	node := reportingNode(e, cluster.SingleNUMANode)
	e.Resident("left", node, objects.Guaranteed("cpu=4"))
	e.Resident("right", node, objects.Guaranteed("cpu=4"))
	shortage := zoneShortage(4, 3, 0, node)
	e.Create(objects.Pod("held", zonedSpec(e, 4)))
	e.WaitHeld("held", 1, "^0/[0-9]+ nodes are available: The pod "+shortage+`\. What would help: `)

	// The pod that was held goes at once, and so does one that comes after its rejection. Both Events give the zones.
	setMode(e, "warn")
	e.WaitRejections(1)
	e.Create(objects.Pod("later", zonedSpec(e, 4)))
	e.WaitRejections(2)
	for _, pod := range []string{"held", "later"} {
		waitForPodEvent(e, pod, names.HoldWaived, shortage)
	}
	awaitAudit(e, "pod/later", func(w answer.WorkloadAudit) bool {
		return waived(answer.WaivedHold, 1)(w) && w.Rejected[0].Prevention == answer.Foreseen && strings.Contains(w.Rejected[0].Explanation, shortage)
	})
	neighbour := e.Join(t)
	neighbour.Create(objects.Pod("enforced", zonedSpec(e, 4)))
	neighbour.WaitHeld("enforced", 1, shortage)

	// A StatefulSet deletes each rejected pod, so only Events tell of its loop.
	e.Create(objects.StatefulSet("pinned", 1, pinnedTo(node.Name, objects.Guaranteed("cpu=4"))))
	awaitWarningEvent(e, "StatefulSet", names.HoldWaived, shortage)
	awaitAudit(e, "statefulset/pinned", func(w answer.WorkloadAudit) bool { return waived(answer.WaivedHold, 3)(w) && w.Rejected[0].Loop })

	adminOf(e).says(1, "audit", "Namespace "+e.Namespace+" (warn)", "Loop:", "really failed, 0 ran")

	setMode(e, "enforce")
	e.WaitHeld("pinned", 1, shortage)
	e.Create(objects.Pod("last", zonedSpec(e, 4)))
	e.WaitHeld("last", 1, shortage)
	neighbour.ExpectRejections(0)
}

func TestWarnModeTracesAnUpdateThatThenLosesItsPod(t *testing.T) {
	t.Parallel()
	e := guarded.Join(t)
	setMode(e, "warn")
	e.Node(cluster.NodeOptions{})
	db := objects.StatefulSet("db", 1, e.Spec(objects.Guaranteed("cpu=1")))
	e.Create(objects.Quota("team", "limits.cpu=2"), db)
	e.WaitRunning("db", 1)
	resize := func(options ...client.UpdateOption) func(*harness.Env) error {
		return func(e *harness.Env) error {
			return e.TryUpdate(db, func() { db.Spec.Template.Spec = e.Spec(objects.Guaranteed("cpu=4")) }, options...)
		}
	}
	awaitGuard(e, "^warned: StatefulSet db would lose", resize(client.DryRunAll))
	e.Must(resize()(e))
	awaitWarningEvent(e, "StatefulSet", names.UpdateWaived, "would have denied this update")
	awaitAudit(e, "statefulset/db", func(w answer.WorkloadAudit) bool {
		return waived(answer.WaivedUpdateDenial, 1)(w) && w.Waived[0].Count == 1
	})
}

func TestATenantWhoMayEditItsNamespaceCannotChooseItsMode(t *testing.T) {
	t.Parallel()
	e := guarded.Join(t)
	const user = "owner"
	e.Create(&rbacv1.Role{ObjectMeta: metav1.ObjectMeta{Name: user}, Rules: []rbacv1.PolicyRule{{APIGroups: []string{""}, Resources: []string{"namespaces"}, Verbs: []string{"*"}}}},
		&rbacv1.RoleBinding{ObjectMeta: metav1.ObjectMeta{Name: user}, RoleRef: rbacv1.RoleRef{Kind: "Role", Name: user}, Subjects: []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: user}}})
	config := rest.CopyConfig(e.Cluster.Config)
	config.Impersonate.UserName = user
	tenant, err := kubernetes.NewForConfig(config)
	e.Must(err)
	label := func(who kubernetes.Interface, key, value string) error {
		_, err := who.CoreV1().Namespaces().Patch(e.Ctx, e.Namespace, types.MergePatchType,
			fmt.Appendf(nil, `{"metadata":{"labels":{%q:%s}}}`, key, value), metav1.PatchOptions{DryRun: []string{metav1.DryRunAll}})
		return err
	}
	refused := func(who kubernetes.Interface, value, why string) {
		t.Helper()
		e.Eventually("the mode "+value+" to be refused", func() error {
			if err := label(who, names.ModeLabel, value); err == nil || !strings.Contains(err.Error(), why) {
				return fmt.Errorf("the answer is: %w", err)
			}
			return nil
		})
	}
	refused(tenant, `"warn"`, "may update every namespace")
	refused(e.Cluster.Client, `"Warn"`, "must be warn or enforce")
	setMode(e, "enforce")
	refused(tenant, "null", "may update every namespace")
	e.Must(label(tenant, "team", `"blue"`))
}

// No part of Headroom has a hand in these pods.
func TestAuditNamesThePodsThatARestartThenFails(t *testing.T) {
	t.Parallel()
	e := shared.Join(t)
	node := e.Node(cluster.NodeOptions{Labels: map[string]string{"disk": "ssd"}})
	picky := pinnedTo(node.Name, objects.Burstable("cpu=100m"))
	picky.NodeSelector = map[string]string{"disk": "ssd"}
	e.Create(objects.Pod("picky", picky))
	e.WaitRunning("picky", 1)
	e.Resident("plain", node, objects.Burstable("cpu=100m"))
	adminOf(e).says(0, "audit", "Found no rejected pod")

	object := &v1.Node{ObjectMeta: metav1.ObjectMeta{Name: node.Name}}
	e.Update(object, func() { delete(object.Labels, "disk") })
	awaitAudit(e, "pod/picky", func(w answer.WorkloadAudit) bool {
		return len(w.Restart) == 1 && w.Restart[0].Reason == "NodeAffinity" && reflect.DeepEqual([]string(w.Restart[0].Pods), []string{"picky"})
	})
	node.Kubelet.Kill()
	e.Must(node.Kubelet.Start(e.Ctx))
	awaitAudit(e, "pod/picky", func(w answer.WorkloadAudit) bool {
		return len(w.Restart) == 0 && len(w.Rejected) == 1 && w.Rejected[0].Reason == "NodeAffinity" && w.Rejected[0].Prevention == answer.NotPrevented
	})
	e.WaitRunning("plain", 1)
}
