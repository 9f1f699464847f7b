package cluster

import (
	"fmt"
	"net/netip"
	"os"
	"syscall"
)

const loopback = "127.0.0.1"

func loopbackURL(scheme string, port int) string {
	return fmt.Sprintf("%s://%s:%d", scheme, loopback, port)
}

// FreePort reserves a port of 127.0.0.1 until the cluster closes, across any restarts of its server.
//
// A socket stays bound to the port without listening. The kernel then gives the port to nobody who asks
// for a free one, while a server that sets SO_REUSEADDR, as every Go server does, can still listen there.
func (c *Cluster) FreePort() (int, error) {
	fd, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	if err != nil {
		return 0, fmt.Errorf("reserving a port: %w", err)
	}
	c.mu.Lock()
	c.ports = append(c.ports, os.NewFile(uintptr(fd), "reserved port"))
	c.mu.Unlock()

	if err := syscall.Bind(fd, &syscall.SockaddrInet4{Addr: netip.MustParseAddr(loopback).As4()}); err != nil {
		return 0, fmt.Errorf("reserving a port: %w", err)
	}
	if err := syscall.SetsockoptInt(fd, syscall.SOL_SOCKET, syscall.SO_REUSEADDR, 1); err != nil {
		return 0, fmt.Errorf("reserving a port: %w", err)
	}
	address, err := syscall.Getsockname(fd)
	if err != nil {
		return 0, fmt.Errorf("reserving a port: %w", err)
	}
	return address.(*syscall.SockaddrInet4).Port, nil
}
