package diagnose

import (
	"context"
	"fmt"

	"k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"

	"headroom.internal/headroom/internal/cli/words"
)

// latestWarning quotes the latest warning event about an object, if there is one.
func (q *inquiry) latestWarning(ctx context.Context, object metav1.Object) []string {
	if warning := q.Warning(ctx, object, ""); warning != "" {
		return []string{"Its latest warning: " + warning}
	}
	return nil
}

func (q *inquiry) waited(pod *v1.Pod) string {
	return fmt.Sprintf("%s has waited for %s.", pod.Name, words.Span(pod.CreationTimestamp.Time, q.Now))
}

func countReady(pods []*v1.Pod) (n int) {
	for _, pod := range pods {
		if podutil.IsPodReady(pod) {
			n++
		}
	}
	return n
}
