package rootdir

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/fsnotify/fsnotify"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/klog/v2"
)

// rewatchInterval is how often a directory that was missing, or has been replaced, is looked for.
const rewatchInterval = 10 * time.Second

// Local is a Dir that this process can see.
type Local struct {
	Root string
	// DevicePlugins is device-plugins under Root unless set.
	DevicePlugins string
}

// Path is where an entry lies.
func (l Local) Path(e Entry) string {
	if e == DeviceState {
		return filepath.Join(cmp.Or(l.DevicePlugins, filepath.Join(l.Root, "device-plugins")), e.String())
	}
	return filepath.Join(l.Root, e.String())
}

// Stat implements Dir.
func (l Local) Stat(_ context.Context, e Entry) (Stamp, error) {
	if e.String() == "" {
		return Stamp{}, fmt.Errorf("there is no entry %d", byte(e))
	}
	info, err := os.Stat(l.Path(e))
	if err != nil {
		return Stamp{}, err
	}
	return Stamp{Inode: info.Sys().(*syscall.Stat_t).Ino, Size: info.Size(), Modified: info.ModTime().UnixNano()}, nil
}

// Open implements Dir. It follows no link, since a device plugin can write beside its checkpoint and could point
// that at a credential.
func (l Local) Open(_ context.Context, e Entry) (io.ReadCloser, error) {
	if !slices.Contains(Checkpoints, e) {
		return nil, fmt.Errorf("entry %d is not a checkpoint", byte(e))
	}
	return os.OpenFile(l.Path(e), os.O_RDONLY|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0)
}

// Dial implements Dir.
func (l Local) Dial(ctx context.Context, e Entry) (net.Conn, error) {
	if e != ResourcesSocket && e != PodsSocket {
		return nil, fmt.Errorf("entry %d is not a socket", byte(e))
	}
	return new(net.Dialer).DialContext(ctx, "unix", l.Path(e))
}

// Watch implements Dir. It returns at once on a node that is out of inotify instances.
func (l Local) Watch(ctx context.Context, changed func()) {
	watcher, err := fsnotify.NewWatcher()
	if err != nil {
		klog.FromContext(ctx).Info("Cannot watch the checkpoints, so changes will take up to a second longer to notice", "err", err)
		return
	}
	defer watcher.Close()
	files, dirs := sets.New[string](), sets.New[string]()
	for _, e := range Checkpoints {
		files.Insert(l.Path(e))
		dirs.Insert(filepath.Dir(l.Path(e)))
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
			if files.Has(event.Name) {
				changed()
			}
		}
	}
}
