package nodereports

import (
	"context"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/pager"
	"k8s.io/klog/v2"
)

const (
	// retryPeriod is how often a resource that is absent or forbidden is asked for again.
	retryPeriod = 2 * time.Second
	// forbiddenGrace is how long objects are kept once they are forbidden. A starting API server forbids everything.
	forbiddenGrace = 30 * time.Second
	// steadyTime is how long a feed must run without failure for its next failure to count as a new one.
	steadyTime = 8 * time.Second
)

// backoff paces the attempts after other failures. It is shorter than client-go's, since Leases run out meanwhile.
var backoff = wait.Backoff{Duration: 500 * time.Millisecond, Factor: 2, Jitter: 0.2, Steps: 5, Cap: 8 * time.Second}

// A feed follows one kind of object, which need not be installed or allowed.
type feed struct {
	kind    string
	source  *cache.ListWatch
	example runtime.Object
	newSink func(logger klog.Logger, listed func()) cache.ReflectorStore
}

// A recorder takes in the content of a node's object, which is zero if the object has gone.
// listedAt is the API server's time, and is zero for an object that has just changed.
type recorder[C any] func(logger klog.Logger, node string, content C, listedAt time.Time)

func newFeed[C any, P content[C]](c *connection, of collection, record recorder[C]) (*feed, error) {
	source, err := c.listWatch(of, &object[C, P]{}, &objectList[C, P]{})
	if err != nil {
		return nil, err
	}
	newSink := func(logger klog.Logger, listed func()) cache.ReflectorStore {
		return &sink[C, P]{logger: logger, record: record, serverTime: c.serverTime, listed: listed, nodes: sets.New[string]()}
	}
	return &feed{kind: of.kind.Kind, source: source, example: &object[C, P]{}, newSink: newSink}, nil
}

// load records the objects as they are now, and logs nothing.
func (f *feed) load(ctx context.Context) error {
	var objects []any
	err := pager.New(f.source.ListWithContext).EachListItem(ctx, metav1.ListOptions{}, func(o runtime.Object) error {
		objects = append(objects, o)
		return nil
	})
	if err != nil {
		return err
	}
	return f.newSink(klog.Logger{}, func() {}).Replace(objects, "")
}

// run follows the objects until ctx ends. It calls synced once it has them all, or knows that there are none to be had.
// The reflector's own loop would log an absent CRD at every attempt, and take up to a minute to notice a new one.
func (f *feed) run(ctx context.Context, synced func()) {
	logger := klog.FromContext(ctx).WithValues("kind", f.kind)
	synced = sync.OnceFunc(synced)
	store := f.newSink(logger, synced)
	reflector := cache.NewReflectorWithOptions(f.source, f.example, store, cache.ReflectorOptions{
		Name: f.kind, TypeDescription: f.kind, Logger: &logger, Backoff: new(backoff),
	})
	var (
		err            error
		forbiddenSince time.Time
		logged         string
	)
	delay := backoff.DelayFunc()
	logOnce := func(message string, details ...any) {
		if message != logged {
			logged = message
			logger.Info(message, details...)
		}
	}
	for {
		began := time.Now()
		if err = f.recheck(ctx, err); err == nil {
			err = reflector.ListAndWatchWithContext(ctx)
		}
		if time.Since(began) > steadyTime {
			logged, delay, forbiddenSince = "", backoff.DelayFunc(), time.Time{}
		}
		pause := wait.Jitter(retryPeriod, 0.2)
		switch {
		case ctx.Err() != nil:
			return
		case err == nil:
			pause = delay()
		case apierrors.IsNotFound(err):
			logOnce("The CRD is not installed; nodes are judged without it until it is")
			_ = store.Replace(nil, "")
		case apierrors.IsForbidden(err):
			logOnce("Not allowed to list and watch; nodes are judged without these objects", "err", err)
			if forbiddenSince.IsZero() {
				forbiddenSince = time.Now()
			} else if time.Since(forbiddenSince) > forbiddenGrace {
				_ = store.Replace(nil, "")
			}
			synced()
		default:
			logOnce("Cannot follow the objects; keeping what is known and trying again", "err", err)
			pause = delay()
		}
		if !sleep(ctx, pause) {
			return
		}
	}
}

// recheck finds out whether the objects are still absent or forbidden, by opening a watch that matches nothing.
// With the right to list but not to watch, each attempt of the reflector would load them all.
func (f *feed) recheck(ctx context.Context, last error) error {
	if !apierrors.IsNotFound(last) && !apierrors.IsForbidden(last) {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, pageTimeout)
	defer cancel()
	probe, err := f.source.WatchWithContext(ctx, metav1.ListOptions{FieldSelector: "metadata.name=-"})
	if err == nil {
		probe.Stop()
	}
	return err
}

// sleep tells whether the time passed before ctx ended.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
