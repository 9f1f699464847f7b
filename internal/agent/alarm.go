package agent

import (
	"context"
	"path/filepath"
	"slices"
	"time"

	"github.com/fsnotify/fsnotify"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/klog/v2"
)

// rewatchInterval is how often a directory that was missing, or has been replaced, is looked for.
const rewatchInterval = 10 * time.Second

// alarm says when to look at the node: soon after a checkpoint is replaced, and every lookInterval anyway.
type alarm struct {
	files []string
	rung  chan struct{}
	tick  <-chan time.Time
}

func newAlarm(files []string) *alarm {
	return &alarm{files: files, rung: make(chan struct{}, 1), tick: time.Tick(lookInterval)}
}

func (a *alarm) ring() {
	select {
	case a.rung <- struct{}{}:
	default:
	}
}

// wait returns false once ctx has ended.
func (a *alarm) wait(ctx context.Context) bool {
	select {
	case <-ctx.Done():
	case <-a.tick:
	case <-a.rung:
		time.Sleep(gatherTime)
		select {
		case <-a.rung:
		default:
		}
	}
	return ctx.Err() == nil
}

// run watches the files' directories. It only makes the agent quicker, so it may fail, as on a node that is out of inotify instances.
func (a *alarm) run(ctx context.Context) {
	watcher, err := fsnotify.NewWatcher()
	if err != nil {
		klog.FromContext(ctx).Info("Cannot watch the checkpoints, so changes will take up to a second longer to notice", "err", err)
		return
	}
	defer watcher.Close()
	dirs := sets.New[string]()
	for _, file := range a.files {
		dirs.Insert(filepath.Dir(file))
	}
	watch := func() {
		for dir := range dirs {
			_ = watcher.Add(dir)
		}
	}
	watch()
	for rewatch := time.Tick(rewatchInterval); ; {
		select {
		case <-ctx.Done():
			return
		case <-rewatch:
			watch()
		case <-watcher.Errors:
		case event := <-watcher.Events:
			if slices.Contains(a.files, event.Name) {
				a.ring()
			}
		}
	}
}
