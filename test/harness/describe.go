package harness

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"headroom.internal/headroom/test/cluster"
	"headroom.internal/headroom/test/objects"
)

// describe is what a failed test prints: its pods, events and rejections, and the logs that concern it.
func (e *Env) describe(sharesCluster bool) string {
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	var text strings.Builder
	section := func(title string, lines []string, limit int) {
		if len(lines) > 0 {
			fmt.Fprintf(&text, "--- %s\n", title)
		}
		for _, line := range lines[max(0, len(lines)-limit):] {
			fmt.Fprintf(&text, "%.700s\n", line)
		}
	}
	fmt.Fprintf(&text, "namespace %s; set %s to a folder to keep whole logs\n", e.Namespace, cluster.LogsVariable)

	var pods, events, rejections []string
	if list, err := e.Cluster.Client.CoreV1().Pods(e.Namespace).List(ctx, metav1.ListOptions{}); err == nil {
		for _, pod := range list.Items {
			pods = append(pods, fmt.Sprintf("%s %s node=%q deleting=%t %s%s", pod.Name, pod.Status.Phase, pod.Spec.NodeName,
				pod.DeletionTimestamp != nil, pod.Status.Reason, objects.HeldBecause(&pod)))
		}
	}
	if list, err := e.Cluster.Client.CoreV1().Events(e.Namespace).List(ctx, metav1.ListOptions{FieldSelector: "type=Warning"}); err == nil {
		for _, event := range list.Items {
			events = append(events, fmt.Sprintf("%s %s: %s", event.InvolvedObject.Name, event.Reason, event.Message))
		}
	}
	for _, r := range e.Rejections() {
		rejections = append(rejections, fmt.Sprintf("%s on %s: %s: %s", r.Pod, r.Node, r.Reason, r.Message))
	}
	section("pods", pods, 30)
	section("warning events", events, 10)
	section(fmt.Sprint(len(rejections), " rejections"), rejections, 5)

	for _, p := range e.Cluster.Processes() {
		lines := strings.FieldsFunc(p.Log(), func(r rune) bool { return r == '\n' })
		ours := strings.HasPrefix(p.Name, "headroom-") || strings.HasPrefix(p.Name, "agent-")
		switch {
		case slices.Contains(e.processes, p), ours && !sharesCluster:
			section("log of "+p.Name, lines, 25)
		case p.Crashed():
			section("log of "+p.Name+", which exited by itself", lines, 25)
		case ours:
			section("log of "+p.Name+" on this test", mentioning(lines, e.Namespace, "forbidden"), 25)
		default:
			section("log of "+p.Name+" on this test", mentioning(lines, e.Namespace), 4)
		}
	}
	return text.String()
}

func mentioning(lines []string, words ...string) []string {
	return slices.DeleteFunc(lines, func(line string) bool {
		return !slices.ContainsFunc(words, func(word string) bool { return strings.Contains(line, word) })
	})
}
