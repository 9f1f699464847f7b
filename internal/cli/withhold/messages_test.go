package withhold

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"headroom.internal/headroom/internal/base/names"
)

func TestNoTypeOrReasonLetsAQuotationThrough(t *testing.T) {
	type object = map[string]any
	condition := func(kind, reason string) rule {
		return func(text any) any { return conditions(object{"type": kind, "reason": reason, "message": text}) }
	}
	waiting := func(reason string) rule {
		return func(text any) any { return conditions(object{"reason": reason, "message": text}) }
	}
	warning := func(reason string) rule {
		return func(text any) any {
			return event(object{"type": "Warning", "reason": reason, "message": text, "source": object{"component": "kubelet"}})
		}
	}
	status := func(text any) any { return podStatus(object{"message": text}) }
	const denied = `admission webhook "a.io" denied the request`
	for _, tc := range []struct {
		rule       rule
		kept, lost string
	}{
		{condition("Progressing", "ReplicaSetCreateError"), `Failed to create new replica set "web-1": ` + denied, ": hunter2"},
		{condition("Progressing", "ReplicaSetCreateError"), `Failed to create new replica set "web-1": `, `Invalid value: "hunter2"`},
		{condition("Progressing", "ProgressDeadlineExceeded"), `ReplicaSet "web-1" has timed out progressing.`, ""},
		{condition("Failed", "BackoffLimitExceeded"), "Job has reached the specified backoff limit", ""},
		{condition("Failed", "ByOperator"), "", "hunter2"},
		{condition("Ready", "ContainersNotReady"), "containers with unready status: [app log]", ""},
		{condition("Ready", "KubeletNotReady"), "node is shutting down", ", hunter2"},
		{condition("DisruptionTarget", "ByOperator"), "", "hunter2"},
		{condition("DisruptionAllowed", "SyncFailed"), "", "hunter2"},
		{condition("PodScheduled", "SchedulerError"), "", "extender: hunter2"},
		{condition("PodScheduled", "Unschedulable"), "0/2 nodes are available: 2 Insufficient cpu.", ""},
		{condition("PodScheduled", "Unschedulable"), "A DRA driver on a failed: NodePrepareResources", " failed: hunter2"},
		{condition(names.NodeRequestCondition, "NodeRequestFailed"), "", "hunter2"},
		{waiting("CreateContainerConfigError"), "", "error SubPath `/hunter2` must not be an absolute path"},
		{waiting("CreateContainerConfigError"), `secret "db" not found`, ""},
		{waiting("CrashLoopBackOff"), "back-off 5m0s restarting failed container=app pod=web_team(1-2)", ""},
		{warning("BackOff"), `Back-off pulling image "app"`, ": hunter2"},
		{warning("FailedScheduling"), "", "extender: hunter2"},
		{warning("FailedPrepareDynamicResources"), "Failed to prepare dynamic resources: NodePrepareResources", " failed for a: hunter2"},
		{warning("UnexpectedAdmissionError"), "Allocate failed due to rpc error", ": code = Unknown desc = hunter2"},
		{status, "Pod was rejected: Allocate failed due to rpc error", ": code = Unknown desc = hunter2"},
		{status, "The node was low on resource: memory. Threshold quantity: 100Mi, available: 5Ki. ", ""},
		{status, "", "hunter2"},
	} {
		result := tc.rule(tc.kept + tc.lost)
		text, _ := json.Marshal(result)
		if strings.Contains(string(text), "hunter2") || !strings.Contains(fmt.Sprint(result), tc.kept) {
			t.Errorf("%q became %s", tc.kept+tc.lost, text)
		}
	}
}
