package nodereports

import (
	"context"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/klog/v2"
)

const (
	// retryPeriod is how often a resource that is absent or forbidden is asked for again.
	retryPeriod = 2 * time.Second
	// After other errors the pause doubles, between these bounds.
	shortestPause = 500 * time.Millisecond
	longestPause  = 8 * time.Second
	// forbiddenGrace is how long objects are kept once they are forbidden. A starting API server forbids everything.
	forbiddenGrace = 30 * time.Second
)

// A feed follows one kind of object. Only one goroutine may use it.
type feed struct {
	kind string
	collection
	// record takes in an object and returns its node. serverTime is zero for an object that has just changed.
	record func(ctx context.Context, object []byte, serverTime time.Time) (node, version string)
	forget func(node string)

	// nodes has the node of each object, and version is where to watch from; empty means list first.
	nodes   sets.Set[string]
	version string
}

// run follows the objects until ctx ends. It calls synced once it has them all, or knows that there are none to be had.
func (f *feed) run(ctx context.Context, api *api, synced func()) {
	logger := klog.FromContext(ctx).WithValues("kind", f.kind)
	synced = sync.OnceFunc(synced)
	var forbiddenSince time.Time
	logged, backoff := "", shortestPause
	logOnce := func(message string, details ...any) {
		if message != logged {
			logged = message
			logger.Info(message, details...)
		}
	}
	for {
		began := time.Now()
		err := f.follow(ctx, api, !forbiddenSince.IsZero(), synced)
		if time.Since(began) > longestPause {
			logged, backoff, forbiddenSince = "", shortestPause, time.Time{}
		}
		pause := retryPeriod
		switch {
		case ctx.Err() != nil:
			return
		case err == nil:
			pause = shortestPause
		case apierrors.IsResourceExpired(err), apierrors.IsGone(err), apierrors.IsTimeout(err):
			f.version = ""
		case apierrors.IsNotFound(err):
			logOnce("The CRD is not installed; nodes are judged without it until it is")
			f.retain(nil, "")
			synced()
		case apierrors.IsForbidden(err):
			logOnce("Not allowed to list and watch; nodes are judged without these objects", "err", err)
			if forbiddenSince.IsZero() {
				forbiddenSince = time.Now()
			} else if time.Since(forbiddenSince) > forbiddenGrace {
				f.retain(nil, "")
			}
			synced()
		default:
			logOnce("Cannot follow the objects; keeping what is known and trying again", "err", err)
			pause, backoff = backoff, min(2*backoff, longestPause)
		}
		if !sleep(ctx, pause) {
			return
		}
	}
}

// follow lists if it must, and then watches for as long as the server lets it.
func (f *feed) follow(ctx context.Context, api *api, wasForbidden bool, listed func()) error {
	if f.version == "" {
		// With the right to list alone, every attempt would load all the objects only to drop them.
		if wasForbidden {
			if err := api.mayWatch(ctx, f.collection); err != nil {
				return err
			}
		}
		if err := f.list(ctx, api); err != nil {
			return err
		}
	}
	listed()
	return f.watch(ctx, api)
}

func (f *feed) list(ctx context.Context, api *api) error {
	listed := sets.New[string]()
	version, err := api.list(ctx, f.collection, func(object []byte, serverTime time.Time) {
		node, _ := f.record(ctx, object, serverTime)
		f.nodes.Insert(node)
		listed.Insert(node)
	})
	if err == nil {
		f.retain(listed, version)
	}
	return err
}

func (f *feed) watch(ctx context.Context, api *api) error {
	return api.watch(ctx, f.collection, f.version, func(event watch.EventType, object []byte) {
		var node string
		switch event {
		case watch.Added, watch.Modified:
			node, f.version = f.record(ctx, object, time.Time{})
			f.nodes.Insert(node)
		case watch.Deleted:
			node, f.version = identify(object)
			f.forget(node)
			f.nodes.Delete(node)
		default:
			_, f.version = identify(object)
		}
	})
}

// retain forgets every other node, which leaves the objects as they were at a version.
func (f *feed) retain(nodes sets.Set[string], version string) {
	for node := range f.nodes.Difference(nodes) {
		f.forget(node)
		f.nodes.Delete(node)
	}
	f.version = version
}

// sleep tells whether the time passed before ctx ended.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(wait.Jitter(d, 0.2)):
		return true
	}
}
