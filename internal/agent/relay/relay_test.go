package relay

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"headroom.internal/headroom/internal/agent/kubelet"
	"headroom.internal/headroom/internal/agent/rootdir"
)

const patience = 2 * time.Minute

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newDir(t *testing.T) (rootdir.Local, Client) {
	root, err := os.MkdirTemp("", "k") // t.TempDir can be too long for a socket
	must(t, err)
	t.Cleanup(func() { os.RemoveAll(root) })
	return rootdir.Local{Root: root, DevicePlugins: root}, Client{Socket: filepath.Join(root, "relay.sock")}
}

func serve(t *testing.T, dir rootdir.Local, client Client) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	server := Server{Dir: dir, Settings: func() (*kubelet.Config, error) { return nil, kubelet.ErrNoProcess }}
	ended := make(chan error)
	go func() { ended <- server.Serve(ctx, client.Socket) }()
	stop = sync.OnceFunc(func() { cancel(); must(t, <-ended) })
	t.Cleanup(stop)
	must(t, wait.PollUntilContextTimeout(ctx, 5*time.Millisecond, patience, true, func(ctx context.Context) (bool, error) {
		_, err := client.Settings(ctx)
		return err.Error() == kubelet.ErrNoProcess.Error(), nil
	}))
	return stop
}

// replace writes a file as the kubelet does.
func replace(t *testing.T, path, content string) {
	must(t, errors.Join(os.WriteFile(path+".draft", []byte(content), 0o600), os.Rename(path+".draft", path)))
}

func TestFollowsAReplacedCheckpoint(t *testing.T) {
	dir, client := newDir(t)
	serve(t, dir, client)
	if _, err := client.Open(t.Context(), rootdir.CPUState); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("for a missing checkpoint, got error %v", err)
	}
	var before rootdir.Stamp
	for _, want := range []string{"one", "two", strings.Repeat("x", 4<<20)} {
		replace(t, dir.Path(rootdir.CPUState), want)
		stamp, err := client.Stat(t.Context(), rootdir.CPUState)
		must(t, err)
		file, err := client.Open(t.Context(), rootdir.CPUState)
		must(t, err)
		got, err := io.ReadAll(file)
		must(t, errors.Join(err, file.Close()))
		if string(got) != want || stamp == before {
			t.Errorf("read %.9q for %.9q, and the stamp went from %v to %v", got, want, before, stamp)
		}
		before = stamp
	}
}

func TestAbsentRelayIsNotAMissingCheckpoint(t *testing.T) {
	_, client := newDir(t)
	if _, err := client.Open(t.Context(), rootdir.CPUState); err == nil || errors.Is(err, fs.ErrNotExist) {
		t.Errorf("got error %v", err)
	}
}

func TestNoRequestYieldsAnotherFile(t *testing.T) {
	dir, client := newDir(t)
	credential := filepath.Join(dir.Root, "kubeconfig")
	replace(t, credential, "secret")
	must(t, os.Symlink(credential, dir.Path(rootdir.DeviceState)))
	serve(t, dir, client)
	for _, op := range []operation{opOpen, opDial, opSettings + 1} {
		for entry := range 256 {
			if conn, _, err := client.ask(t.Context(), request{op, rootdir.Entry(entry)}); err == nil {
				conn.Close()
				t.Errorf("operation %d on entry %d was allowed", op, entry)
			}
		}
	}
}

func TestConnectionEndsWithTheKubelet(t *testing.T) {
	dir, client := newDir(t)
	must(t, os.Mkdir(filepath.Dir(dir.Path(rootdir.PodsSocket)), 0o700))
	listener, err := net.Listen("unix", dir.Path(rootdir.PodsSocket))
	must(t, err)
	defer listener.Close()
	go func() {
		if conn, err := listener.Accept(); err == nil {
			_, _ = io.CopyN(conn, conn, 4)
			conn.Close()
		}
	}()
	serve(t, dir, client)
	ctx, cancel := context.WithCancel(t.Context())
	conn, err := client.Dial(ctx, rootdir.PodsSocket)
	cancel() // as gRPC does once it has dialled
	must(t, err)
	defer conn.Close()
	_, err = conn.Write([]byte("echo"))
	must(t, err)
	if got, err := io.ReadAll(conn); string(got) != "echo" || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestWatchOutlastsTheRelay(t *testing.T) {
	dir, client := newDir(t)
	changed := make(chan struct{}, 1000)
	go client.Watch(t.Context(), func() { changed <- struct{}{} })
	for range 2 {
		stop := serve(t, dir, client)
		for len(changed) > 0 {
			<-changed
		}
		// The watch may not have begun.
		must(t, wait.PollUntilContextTimeout(t.Context(), 50*time.Millisecond, patience, true, func(context.Context) (bool, error) {
			seen := len(changed) > 0
			if !seen {
				replace(t, dir.Path(rootdir.MemoryState), "")
			}
			return seen, nil
		}))
		stop()
	}
}
