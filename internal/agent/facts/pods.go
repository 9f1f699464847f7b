package facts

import (
	"context"
	"errors"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"headroom.internal/headroom/internal/agent/kubelet"
)

// forbiddenTime is how long a refused list is not asked for again. Each refusal costs the API server several reviews.
const forbiddenTime = 10 * time.Minute

var errNoPodList = errors.New("the kubelet has no Pods API and InPlacePodVerticalScaling is off, " +
	"so the agent needs nodes/pods (the chart's agent.kubeletsWithoutPodsAPI)")

// podSource is where a list of pods came from, best first.
type podSource int

const (
	fromPodsAPI podSource = iota
	// fromServer needs the right nodes/pods, which shows the pods of every node and so is not granted by default.
	fromServer
	// fromCheckpoint gives only UIDs. They suffice for holdings, since the scheduler frees those of pods that the API lacks.
	fromCheckpoint
)

func (r *kubeletRun) listPods(ctx context.Context, node *v1.Node) ([]kubelet.Pod, podSource, error) {
	pods, source, err := r.askForPods(ctx, node)
	if err != nil {
		return nil, source, err
	}
	r.judged = sets.Set[types.UID]{}
	for _, pod := range pods {
		if pod.Judged && !pod.Ended {
			r.judged.Insert(pod.UID)
		}
	}
	return pods, source, nil
}

func (r *kubeletRun) askForPods(ctx context.Context, node *v1.Node) ([]kubelet.Pod, podSource, error) {
	pods, err := kubelet.ListPods(ctx, r.Dir, r.last.settings.PodLevelResources)
	if !errors.Is(err, kubelet.ErrNoPodsAPI) {
		r.hasPodsAPI = true
		return pods, fromPodsAPI, err
	}
	if r.Clock.Since(r.forbidden) >= forbiddenTime {
		pods, err := r.Server.Pods(ctx, node, r.config, r.last.settings.PodLevelResources)
		if !errors.Is(err, kubelet.ErrForbidden) {
			return pods, fromServer, err
		}
		r.forbidden = r.Clock.Now()
	}
	// A kubelet that has answered before is stopping, and its static pods must not seem to have gone.
	if r.hasPodsAPI {
		return nil, fromPodsAPI, err
	}
	for uid := range r.last.state.Admitted {
		pods = append(pods, kubelet.Pod{UID: uid})
	}
	return pods, fromCheckpoint, nil
}
