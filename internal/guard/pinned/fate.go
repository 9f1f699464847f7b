package pinned

import (
	"fmt"
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kubelettypes "k8s.io/kubernetes/pkg/kubelet/types"

	"headroom.internal/headroom/internal/model/admission"
	"headroom.internal/headroom/internal/model/lessons"
	"headroom.internal/headroom/internal/model/message"
	"headroom.internal/headroom/internal/model/refusal"
)

// fate is what its kubelet would make of a pinned pod.
type fate struct {
	// obstacle says what stands in the pod's way, and is empty if it may go to its node.
	obstacle string
	// certain is false if the kubelet may well admit the pod: it is rejected only in an unlucky order, it would run
	// until it is preempted, or a lesson's wait is over. That is reason to wait, but not to be denied.
	certain bool
	// waived is the obstacle for which enforce mode would have handed the pod over or denied it.
	waived string
	// unlisted are the extended resources that it would run without.
	unlisted []v1.ResourceName
	// unstartable says why it would be admitted and never start. That causes no loop, and waiting would not help.
	unstartable string
}

// judge counts the pod as on its way if it may go and arriving is set.
func (c *Check) judge(pod *v1.Pod, arriving bool) (f fate) {
	if kubelettypes.IsMirrorPod(pod) {
		return f
	}
	name, prepared := pod.Spec.NodeName, admission.NewPod(pod)
	c.memory.CatchUp(name)
	// The policy is empty because no scheduler makes DRA claims for a pinned pod, or ignores any of its resources.
	c.State.Claim(prepared, admission.Policy{}, func(decision admission.Decision, node *admission.Node) bool {
		if node == nil || admission.Exempt(node.Object()) {
			return false
		}
		f.unlisted = node.Unlisted(prepared, admission.Policy{})
		if r, unmet := admission.RuntimeNeedsOf(pod).Unmet(node.Object(), c.RuntimeClasses); unmet {
			f.unstartable = fmt.Sprintf("the kubelet of %s will admit this pod and never start it: %s", name, r.Detail(name))
		}
		if decision.Holds() {
			f.obstacle, f.certain = foreseen(decision, name), decision.Proven()
		}
		if !f.certain {
			c.recall(&f, pod, node)
		}
		if !f.certain && c.cannotWait(pod, f) != "" {
			f.obstacle = ""
		}
		if c.WarnOnly(pod.Namespace) && metav1.GetControllerOfNoCopy(pod) != nil {
			f.waived = f.obstacle
		}
		if !f.certain && c.onlyWarns(pod) {
			f.obstacle = ""
		}
		// A pod that is only warned of goes too, but its kubelet rejects it, so it takes no room.
		goes := arriving && f.obstacle == ""
		if goes && c.memory.Len() > 0 {
			c.memory.Place(name, lessons.NewPod(pod), lessons.Pods(node.Pods()))
		}
		return goes
	})
	return f
}

// recall adds what the node's rejections have taught.
func (c *Check) recall(f *fate, pod *v1.Pod, node *admission.Node) {
	name, certain := pod.Spec.NodeName, false
	hold, held := c.memory.Ask(name, func(book *lessons.Book) (lessons.Hold, bool) {
		prepared, residents, now := lessons.NewPod(pod), lessons.Pods(node.Pods()), time.Now()
		if hold, held := book.Check(prepared, residents, now); held {
			certain = hold.Reason != lessons.Unreported
			return hold, true
		}
		// The scheduler sends one pod at a time to try the node, where a controller would send all its replicas.
		return book.Expects(prepared, residents, now)
	})
	if held && (certain || f.obstacle == "") {
		f.obstacle, f.certain = strings.TrimSuffix(message.Lesson(hold, name), "."), certain
	}
}

func foreseen(d admission.Decision, node string) string {
	r := d.First()
	if r.Cause == refusal.Promised {
		return r.Detail(node)
	}
	return fmt.Sprintf("the kubelet of %s would reject this pod (%s): %s", node, r.Reason, message.Details(r, node, d.Refusals...))
}
