package integration

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"headroom.internal/headroom/test/cluster"
	"headroom.internal/headroom/test/harness"
	"headroom.internal/headroom/test/objects"
)

// refiller is a Deployment of the stock scheduler that takes 10 of its node's 16 CPUs in two pods. Each pod that is
// evicted keeps running until its replacement does, so the stock scheduler always gets to the room first.
type refiller struct {
	e    *harness.Env
	node *cluster.Node
	// letStop has an entry for each pod that has run and has not yet been allowed to stop.
	letStop map[types.UID]func()
}

func startRefiller(e *harness.Env) *refiller {
	e.T.Helper()
	r := &refiller{e: e, node: e.Node(cluster.NodeOptions{}), letStop: map[types.UID]func(){}}
	web := e.Spec(objects.Burstable("cpu=5"))
	web.SchedulerName, web.TerminationGracePeriodSeconds = v1.DefaultSchedulerName, new(int64(600))
	e.Create(objects.Deployment("web", 2, web))
	r.awaitReplicas()
	return r
}

func (r *refiller) awaitReplicas() {
	r.e.T.Helper()
	for _, pod := range r.e.WaitRunning("web", 2) {
		if r.letStop[pod.UID] == nil {
			r.letStop[pod.UID] = r.node.DelayStop(pod)
			r.e.T.Cleanup(r.letStop[pod.UID])
		}
	}
}

// victim returns a pod that was evicted and has not yet been allowed to stop, or nil.
func (r *refiller) victim() *v1.Pod {
	for _, pod := range r.e.Pods("web") {
		if pod.DeletionTimestamp != nil && r.letStop[pod.UID] != nil {
			return pod
		}
	}
	return nil
}

// expectGivingUp undoes each eviction, and fails the test unless the preemptor gives up within three of them.
func (r *refiller) expectGivingUp(preemptor string) {
	r.e.T.Helper()
	hasGivenUp := func(pod *v1.Pod) bool {
		return strings.Contains(objects.HeldBecause(pod), "evicts nobody for 30 minutes")
	}
	for undone := 0; ; undone++ {
		var victim *v1.Pod
		r.e.Eventually("an eviction, or "+preemptor+" to give up", func() error {
			if victim = r.victim(); victim == nil && !slices.ContainsFunc(r.e.Pods(preemptor), hasGivenUp) {
				return fmt.Errorf("neither, after %d evictions", undone)
			}
			return nil
		})
		if victim == nil {
			break
		}
		if undone == 3 {
			r.e.T.Fatalf("%s was evicted after three evictions had been undone", victim.Name)
		}
		r.awaitReplicas()
		r.letStop[victim.UID]()
		delete(r.letStop, victim.UID)
	}
	r.e.Consistently(3*time.Second, "no more evictions", func() error {
		if victim := r.victim(); victim != nil {
			return errors.New(victim.Name + " was evicted")
		}
		return nil
	})
}
