package withhold

import (
	"regexp"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"headroom.internal/headroom/internal/base/names"
	"headroom.internal/headroom/internal/model/lessons"
)

// Mark stands where text was left out.
const Mark = "(not in the snapshot)"

// ownWords are the types and reasons under which Kubernetes and Headroom write messages of their own. Other messages
// may quote a command, the output of a probe, or whatever a webhook or an operator has seen.
var ownWords = sets.New(strings.Fields(`
	PodScheduled Initialized ContainersReady Ready PodReadyToStartContainers DisruptionTarget PodResizePending
	MemoryPressure DiskPressure PIDPressure Available Progressing Complete Failed FailureTarget SuccessCriteriaMet Suspended
	DisruptionAllowed PodGroupScheduled PodGroupInitiallyScheduled CrashLoopBackOff CreateContainerConfigError`)...).Insert(names.NodeRequestCondition)

var ownEvents = sets.New("FailedScheduling", "Preempted", "Evicted", "BackOff", "BackoffLimitExceeded", "DeadlineExceeded",
	lessons.Unprepared, names.HoldWaived, names.DenialWaived, names.UpdateWaived)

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
)

// foreign keeps of a message only the forms that are known to be harmless.
func foreign(value any) any {
	text, _ := value.(string)
	if who := denial.FindString(text); who != "" {
		return who + ": " + Mark
	}
	for _, form := range []*regexp.Regexp{refusal, imageBackOff} {
		if found := form.FindString(text); found != "" || text == "" {
			return found
		}
	}
	return Mark
}

const conditionFields = "type status reason lastTransitionTime lastProbeTime lastUpdateTime lastHeartbeatTime observedGeneration"

var (
	foreignCondition = only(conditionFields, fields{"message": foreign})
	ownCondition     = only(conditionFields + " message")
)

// conditions is for the conditions of built-in kinds, and for the state of a waiting container.
var conditions = each(func(condition map[string]any) map[string]any {
	kind, typed := condition["type"].(string)
	if !typed {
		kind, _ = condition["reason"].(string)
	}
	if ownWords.Has(kind) {
		return ownCondition(condition).(map[string]any)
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
	kept["message"] = foreign(e.Message)
	// An operator may use any reason for its own kinds.
	builtIn := !strings.Contains(text("involvedObject", "apiVersion"), ".")
	if _, rejects := lessons.RejectionIn(e); rejects || ownEvents.Has(e.Reason) && (builtIn || e.Reason == names.UpdateWaived) {
		kept["message"] = e.Message
	}
	return kept
})
