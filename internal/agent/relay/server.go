package relay

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"sync"

	"headroom.internal/headroom/internal/agent/kubelet"
	"headroom.internal/headroom/internal/agent/rootdir"
)

// Server is the side that sees the kubelet's directory.
type Server struct {
	Dir rootdir.Dir
	// Settings reads the kubelet's command line and files. Only the fields of Config leave the relay.
	Settings func() (*kubelet.Config, error)
}

// Serve answers on a Unix socket until ctx ends.
func (s Server) Serve(ctx context.Context, socket string) error {
	if info, err := os.Lstat(socket); err == nil && info.Mode().Type() == fs.ModeSocket {
		_ = os.Remove(socket) // left by a relay that was killed; if it stays, Listen says so
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "unix", socket)
	if err != nil {
		return err
	}
	defer listener.Close()
	// The agent is another user. The socket's folder, which is private to the pod, keeps everyone else out.
	if err := os.Chmod(socket, 0o666); err != nil {
		return err
	}
	var answers sync.WaitGroup
	defer answers.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	context.AfterFunc(ctx, func() { _ = listener.Close() })
	for {
		conn, err := listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return nil
		} else if err != nil {
			return err
		}
		answers.Go(func() { s.answer(ctx, conn) })
	}
}

// answer logs nothing: the agent is told of each failure, or sees its answer break off.
func (s Server) answer(ctx context.Context, conn net.Conn) {
	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	var r request
	if binary.Read(conn, binary.BigEndian, &r) != nil {
		return
	}
	proceed := func(err error) bool { return writeHeader(conn, rootdir.Stamp{}, err) == nil }
	switch r.Operation {
	case opStat:
		stamp, err := s.Dir.Stat(ctx, r.Entry)
		_ = writeHeader(conn, stamp, err)
	case opOpen:
		file, err := s.Dir.Open(ctx, r.Entry)
		if err == nil {
			defer file.Close()
		}
		if proceed(err) {
			_, _ = io.Copy(conn, file)
		}
	case opDial:
		socket, err := s.Dir.Dial(ctx, r.Entry)
		if err == nil {
			context.AfterFunc(ctx, func() { _ = socket.Close() })
		}
		if proceed(err) {
			go func() { _, _ = io.Copy(socket, conn); hangUp() }()
			_, _ = io.Copy(conn, socket)
		}
	case opWatch:
		if proceed(nil) {
			go func() { _, _ = io.Copy(io.Discard, conn); hangUp() }()
			s.Dir.Watch(ctx, func() { _, _ = conn.Write([]byte{0}) })
			<-ctx.Done() // or the agent would keep asking for a watch that cannot be had
		}
	case opSettings:
		if config, err := s.Settings(); proceed(err) {
			_ = json.NewEncoder(conn).Encode(config)
		}
	default:
		proceed(fmt.Errorf("there is no operation %d", r.Operation))
	}
}
