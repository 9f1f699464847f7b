package harness

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"

	"headroom.internal/headroom/test/cluster"
	"headroom.internal/headroom/test/objects"
)

// Eventually waits, for up to cluster.Patience, until check returns nil. The error should say what was seen instead.
func (e *Env) Eventually(what string, check func() error) {
	e.T.Helper()
	e.Must(cluster.Poll(e.Ctx, what, func(context.Context) error { return check() }))
}

// Consistently fails the test if check returns an error at any time within the span.
func (e *Env) Consistently(span time.Duration, what string, check func() error) {
	e.T.Helper()
	for end := time.Now().Add(span); ; time.Sleep(250 * time.Millisecond) {
		if err := check(); err != nil {
			e.T.Fatalf("expected %s for %s: %v", what, span, err)
		}
		if time.Now().After(end) {
			return
		}
	}
}

// WaitPods waits until exactly that many of Pods(app) match, and returns them.
func (e *Env) WaitPods(app string, count int, what string, match func(*v1.Pod) bool) (matching []*v1.Pod) {
	e.T.Helper()
	e.Eventually(fmt.Sprintf("%d pods of %q to be %s", count, app, what), func() error {
		pods, err := e.pods(app)
		if err != nil {
			return err
		}
		total := len(pods)
		if matching = slices.DeleteFunc(pods, func(pod *v1.Pod) bool { return !match(pod) }); len(matching) != count {
			return fmt.Errorf("%d of %d are", len(matching), total)
		}
		return nil
	})
	return matching
}

// WaitRunning waits until exactly that many pods run.
func (e *Env) WaitRunning(app string, count int) []*v1.Pod {
	e.T.Helper()
	return e.WaitPods(app, count, "running", objects.Running)
}

// WaitHeld waits until exactly that many pods are unscheduled with a message that matches the regular expression.
func (e *Env) WaitHeld(app string, count int, message string) []*v1.Pod {
	e.T.Helper()
	pattern := regexp.MustCompile(message)
	return e.WaitPods(app, count, "held with a message like "+message, func(pod *v1.Pod) bool {
		reason := objects.HeldBecause(pod)
		return reason != "" && pattern.MatchString(reason)
	})
}

// WaitGone waits until there are no such pods.
func (e *Env) WaitGone(app string) {
	e.T.Helper()
	e.WaitPods(app, 0, "left", func(*v1.Pod) bool { return true })
}

// Rejections lists the namespace's pods that kubelets have rejected so far, deleted ones too.
func (e *Env) Rejections() []cluster.Rejection { return e.Cluster.Rejections(e.Namespace) }

// WaitRejections waits until there have been at least that many.
func (e *Env) WaitRejections(atLeast int) []cluster.Rejection {
	e.T.Helper()
	e.Eventually(fmt.Sprint(atLeast, " rejections"), func() error {
		if seen := len(e.Rejections()); seen < atLeast {
			return fmt.Errorf("%d so far", seen)
		}
		return nil
	})
	return e.Rejections()
}

// ExpectRejections fails the test if there have been more than that many so far.
func (e *Env) ExpectRejections(atMost int) {
	e.T.Helper()
	if seen := e.Rejections(); len(seen) > atMost {
		e.T.Errorf("kubelets rejected %d pods, want at most %d; the first: %+v", len(seen), atMost, seen[0])
	}
}
