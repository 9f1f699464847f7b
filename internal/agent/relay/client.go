package relay

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"headroom.internal/headroom/internal/agent/kubelet"
	"headroom.internal/headroom/internal/agent/rootdir"
)

// Client is a rootdir.Dir that lies behind a relay.
type Client struct {
	Socket string
}

// Stat implements rootdir.Dir.
func (c Client) Stat(ctx context.Context, e rootdir.Entry) (rootdir.Stamp, error) {
	conn, stamp, err := c.ask(ctx, request{opStat, e})
	if err == nil {
		_ = conn.Close()
	}
	return stamp, err
}

// Open implements rootdir.Dir.
func (c Client) Open(ctx context.Context, e rootdir.Entry) (io.ReadCloser, error) {
	conn, _, err := c.ask(ctx, request{opOpen, e})
	return conn, err
}

// Dial implements rootdir.Dir.
func (c Client) Dial(ctx context.Context, e rootdir.Entry) (net.Conn, error) {
	conn, _, err := c.ask(ctx, request{opDial, e})
	if err == nil {
		_ = conn.SetDeadline(time.Time{}) // ctx bounds only the dialling
	}
	return conn, err
}

// Watch implements rootdir.Dir, and outlasts restarts of the relay.
func (c Client) Watch(ctx context.Context, changed func()) {
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		conn, _, err := c.ask(ctx, request{Operation: opWatch})
		if err != nil {
			return
		}
		defer conn.Close()
		defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
		for changes := make([]byte, 64); ; changed() {
			if _, err := conn.Read(changes); err != nil {
				return
			}
		}
	}, time.Second)
}

// Settings asks for what the kubelet's command line and files say.
func (c Client) Settings(ctx context.Context) (*kubelet.Config, error) {
	conn, _, err := c.ask(ctx, request{Operation: opSettings})
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	config := &kubelet.Config{}
	if err := json.NewDecoder(conn).Decode(config); err != nil {
		return nil, unreachable(err)
	}
	return config, nil
}

// ask returns the connection just after the answer's header, with the deadline of ctx.
func (c Client) ask(ctx context.Context, r request) (_ net.Conn, _ rootdir.Stamp, err error) {
	conn, err := new(net.Dialer).DialContext(ctx, "unix", c.Socket)
	if err != nil {
		return nil, rootdir.Stamp{}, unreachable(err)
	}
	defer func() {
		if err != nil {
			_ = conn.Close()
		}
	}()
	deadline, _ := ctx.Deadline()
	_ = conn.SetDeadline(deadline)
	defer context.AfterFunc(ctx, func() { _ = conn.SetDeadline(time.Now()) })()
	if err := binary.Write(conn, binary.BigEndian, r); err != nil {
		return nil, rootdir.Stamp{}, unreachable(err)
	}
	switch h, err := readHeader(conn); {
	case err != nil:
		return nil, rootdir.Stamp{}, unreachable(err)
	case h.Failure != nil:
		return nil, rootdir.Stamp{}, h.Failure
	default:
		return conn, h.Stamp, nil
	}
}

// unreachable does not wrap err, or a relay whose socket is missing would pass for a kubelet that has no checkpoints.
func unreachable(err error) error {
	return fmt.Errorf("the relay does not answer: %s", err.Error())
}
