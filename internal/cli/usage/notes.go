package usage

import (
	"fmt"
	"strings"

	v1 "k8s.io/api/core/v1"
	resourcehelper "k8s.io/component-helpers/resource"

	"headroom.internal/headroom/internal/cli/answer"
	"headroom.internal/headroom/internal/cli/words"
	"headroom.internal/headroom/internal/model/refusal"
	"headroom.internal/headroom/internal/model/resources"
)

// notes explain a node whose figures would mislead: free room that no scheduler uses, or use above 100%.
func notes(node answer.Node, pods []*v1.Pod) (notes []string) {
	var resizing, amounts, over []string
	more := resources.Amounts{}
	for _, pod := range pods {
		if resourcehelper.IsPodResizeDeferred(pod) {
			resizing = append(resizing, pod.Namespace+"/"+pod.Name)
			more.Add(resources.Ungranted(pod))
		}
	}
	for _, name := range more.Names() {
		amounts = append(amounts, refusal.Need(name, more[name]))
	}
	if len(amounts) > 0 {
		notes = append(notes, fmt.Sprintf("On %s, %s %s for a resize. The figures are what the kubelet has granted, and schedulers count %s more.",
			node.Name, words.AFew(resizing), words.Agree(len(resizing), "waits", "wait"), strings.Join(amounts, " and ")))
	}
	for _, r := range node.Resources {
		if !r.Unlisted && r.Requested != nil && r.Allocatable != nil && r.Requested.Cmp(*r.Allocatable) > 0 {
			over = append(over, r.Name)
		}
		if r.TakenByHost != nil {
			notes = append(notes, fmt.Sprintf("On %s, the host uses %s of %s outside all pods. Its kubelet does not count that, "+
				"and would admit a pod that then cannot map its pages.", node.Name, r.TakenByHost, r.Name))
		}
	}
	if len(over) > 0 {
		notes = append(notes, fmt.Sprintf("On %s, pods request more %s than the node has. Either it has shrunk, as when devices fail, "+
			"or its kubelet has yet to reject pods that were bound to it.", node.Name, strings.Join(over, " and ")))
	}
	return notes
}
