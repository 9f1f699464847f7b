package withhold

import (
	"regexp"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"headroom.internal/headroom/internal/base/names"
	"headroom.internal/headroom/internal/model/lessons"
	"headroom.internal/headroom/internal/model/scaleup"
)

// Mark stands where text was left out.
const Mark = "(not in the snapshot)"

// fixedForms are the sentences of Kubernetes that hold only names and amounts. No type or reason makes a message safe:
// one may quote a command, an environment value, or whatever a webhook, a driver or an operator has seen.
var fixedForms = regexp.MustCompile(`^(\(combined from similar events\): )?(` + strings.Join([]string{
	`containers with (unready|incomplete|unknown) status: \[[\w -]*\]`,
	`corresponding condition of pod readiness gate "[\w./-]+" does not exist\.`,
	`the status of pod readiness gate "[\w./-]+" is not "True", but \w+`,
	`back-off [\w.]+ restarting failed container=[\w-]+ pod=[\w.()-]+`,
	`Back-off restarting failed container [\w-]+ in pod [\w.()-]+`,
	`(secret|configmap) "[\w.-]+" not found`,
	`couldn't find key [\w.-]+ in (Secret|ConfigMap) [\w./-]+`,
	`container('s runAsUser breaks non-root policy| has runAsNonRoot and image (will run as root|has non-numeric user \([\w.-]+\), cannot verify user is non-root)) \(pod: "[\w.()-]+", container: [\w-]+\)`,
	`Node didn't have enough (resource|capacity): [\w./-]+(, (requested|used|capacity): \d+)+`,
	`The node was low on resource: [\w-]+\. (Threshold quantity: [\w.]+, available: [\w.]+\. )?((Container|Pod) [\w.-]+ was using [\w.]+, request is [\w.]+, has larger consumption of [\w-]+\. )*`,
	`The node had condition: \[[\w ]*\]\. `,
	`(Container [\w-]+ exceeded its local ephemeral storage limit|Usage of EmptyDir volume "[\w-]+" exceeds the limit) "[\w.]+"\. `,
	`Pod ephemeral local storage usage exceeds the total limit of containers [\w.]+\. `,
	`Pod was (active on the node longer than the specified deadline|terminated in response to imminent node shutdown\.)`,
	`Node [\w.-]+ which was running pod [\w.-]+ is unresponsive`,
	`Preempted (in order to admit critical pod|by (a pod|pod [\w-]+) on node [\w.-]+)`,
	`[\w.-]+: preempting to accommodate a higher priority pod`,
	`Eviction API: evicting|Taint manager: deleting due to NoExecute taint|PodGC: node no longer exists`,
	`[kK]ubelet (is posting ready status|(stopped posting|never posted) node status\.|has (sufficient|insufficient) (memory|PID) available|has (no )?disk pressure)`,
	`(Deployment|ReplicaSet) "[\w.-]+" (has successfully progressed|is progressing|has timed out progressing)\.`,
	`Deployment (is paused|is resumed|(has|does not have) minimum availability\.)`,
	`(Found|Created) new replica set "[\w.-]+"`,
	`Job (has reached the specified backoff limit|was active longer than specified deadline|has (exceeded the specified maximal number of )?failed indexes|suspended|resumed)`,
	`(Container [\w-]+ for pod [\w./-]+ failed with exit code \d+|Pod [\w./-]+ has condition [\w./-]+) matching \w+ rule at index \d+`,
}, "|") + `)$`)

var (
	// refusal finds what the API server's own admission plugins say, which names only objects, fields and amounts.
	refusal = regexp.MustCompile(`(\(combined from similar events\): )?((Error creating( job)?: |(?i:create) (Pod|Claim) [\w.-]+ (for Pod [\w.-]+ )?in StatefulSet [\w.-]+ failed error: )?[\w.]+ "[\w.-]*" is forbidden: )?` +
		`((exceeded|failed) quota: [\w.-]+[,:] (requested: [^ ]+ used: [^ ]+ limited: [\w./=,-]+|must specify [\w ./:;,-]+)|` +
		`insufficient quota to consume: [\w./,-]+|insufficient quota to match these scopes: \[[^"]*\]|status unknown for quota: [\w.-]+|` +
		`violates PodSecurity "[\w:.]+": .*|error looking up service account [\w./-]+: serviceaccount "[\w.-]+" not found|` +
		`no PriorityClass with name [\w.-]+ was found|pod rejected: RuntimeClass "[\w.-]+" not found|` +
		`\[?((maximum|minimum) [\w./-]+ usage|[\w./-]+ max limit to request ratio) per [\w ,./\]-]+)`)
	// denial finds who denied a request, without the reason given.
	denial = regexp.MustCompile(`admission webhook "[\w.-]+" denied the request|ValidatingAdmissionPolicy '[\w.-]+' with binding '[\w.-]+' denied request`)
	// imageBackOff leaves out the registry's error, which may hold a signed URL.
	imageBackOff = regexp.MustCompile(`^Back-off pulling image "[^"]*"`)
	// shutdown is one of the causes that a node which is not ready may list.
	shutdown = regexp.MustCompile(`node is shutting down`)
	// introduction is what a controller or a kubelet puts before another's error.
	introduction = regexp.MustCompile(`^(Failed to create new replica set "[\w.-]+"|(\(combined from similar events\): )?Failed to prepare dynamic resources): `)
	// quotation finds where the words of a device plugin, a DRA driver, a webhook or a validation begin.
	quotation = regexp.MustCompile(`rpc error|NodePrepareResources|admission webhook|failed calling webhook|ValidatingAdmissionPolicy|is invalid|Invalid value`)
	// noNodeFits opens a scheduler's account of the nodes. Its other failures quote an error.
	noNodeFits = regexp.MustCompile(`^(\(combined from similar events\): )?(0/\d+ nodes are available|no nodes available)`)
)

// foreign keeps of a message only the forms that are known to be harmless.
func foreign(value any) any {
	text, _ := value.(string)
	if fixedForms.MatchString(text) {
		return text
	}
	return introduction.FindString(text) + harmlessPart(text)
}

func harmlessPart(text string) string {
	if who := denial.FindString(text); who != "" {
		return who + ": " + Mark
	}
	for _, form := range []*regexp.Regexp{refusal, imageBackOff, shutdown} {
		if found := form.FindString(text); found != "" || text == "" {
			return found
		}
	}
	return Mark
}

// composed is for a message that a scheduler, a kubelet's admission or Headroom puts together from names and amounts.
// It ends where it starts to quote another.
func composed(value any) any {
	text, _ := value.(string)
	if at := quotation.FindStringIndex(text); at != nil {
		return text[:at[1]] + ": " + Mark
	}
	return text
}

func podMessage(value any) any {
	text, _ := value.(string)
	if _, rejected := lessons.RejectionOf(&v1.Pod{Status: v1.PodStatus{Phase: v1.PodFailed, Message: text}}); rejected {
		return composed(text)
	}
	return foreign(text)
}

const conditionFields = "type status reason lastTransitionTime lastProbeTime lastUpdateTime lastHeartbeatTime observedGeneration"

var (
	foreignCondition  = only(conditionFields, fields{"message": foreign})
	composedCondition = only(conditionFields, fields{"message": composed})

	scheduling = sets.New("PodScheduled", "PodGroupScheduled", "PodGroupInitiallyScheduled")
	waivers    = sets.New(names.HoldWaived, names.DenialWaived, names.UpdateWaived)
)

// conditions is for the conditions of built-in kinds, and for the state of a waiting container.
var conditions = each(func(condition map[string]any) map[string]any {
	kind, _ := condition["type"].(string)
	reason, _ := condition["reason"].(string)
	if scheduling.Has(kind) && reason == v1.PodReasonUnschedulable || kind == names.NodeRequestCondition && reason != string(scaleup.Failed) {
		return composedCondition(condition).(map[string]any)
	}
	return foreignCondition(condition).(map[string]any)
})

var eventWithoutMessage = only("involvedObject reason source firstTimestamp lastTimestamp count type eventTime series action related reportingComponent reportingInstance")

var event = each(func(object map[string]any) map[string]any {
	text := func(path ...string) string {
		value, _, _ := unstructured.NestedString(object, path...)
		return value
	}
	e := &v1.Event{Type: text("type"), Reason: text("reason"), Message: text("message"), Source: v1.EventSource{Component: text("source", "component")}}
	kept := eventWithoutMessage(object).(map[string]any)
	// An operator may use any reason for its own kinds.
	builtIn := !strings.Contains(text("involvedObject", "apiVersion"), ".")
	_, rejects := lessons.RejectionIn(e)
	_, blamesDriver := lessons.DriverFailure(e.Message)
	own := waivers.Has(e.Reason) || e.Reason == lessons.Unprepared && blamesDriver || e.Reason == "FailedScheduling" && noNodeFits.MatchString(e.Message)
	if rejects || own && (builtIn || e.Reason == names.UpdateWaived) {
		kept["message"] = composed(e.Message)
	} else {
		kept["message"] = foreign(e.Message)
	}
	return kept
})
