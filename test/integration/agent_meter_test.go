package integration

import (
	"encoding/pem"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"headroom.internal/headroom/test/harness"
)

// apiMeter stands between an agent and the API server, whose own metrics cannot tell one client from another.
// It counts bytes on the wire, and so headers, TLS and watches too.
type apiMeter struct {
	proxy                    *httptest.Server
	requests, sent, received atomic.Int64
}

type apiLoad struct{ requests, sent, received int64 }

func startAPIMeter(e *harness.Env) *apiMeter {
	server, err := url.Parse(e.Cluster.Config.Host)
	e.Must(err)
	forward := httputil.NewSingleHostReverseProxy(server)
	// The agent's own token is the only credential that passes.
	forward.Transport, err = rest.TransportFor(rest.AnonymousClientConfig(e.Cluster.Config))
	e.Must(err)

	m := &apiMeter{}
	m.proxy = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		m.requests.Add(1)
		forward.ServeHTTP(w, r)
	}))
	m.proxy.Listener, m.proxy.EnableHTTP2 = meteredListener{m.proxy.Listener, m}, true
	m.proxy.StartTLS()
	e.T.Cleanup(m.proxy.Close)
	return m
}

// divert restarts an agent with the meter as its API server.
func (m *apiMeter) divert(a *agentUnderTest) {
	const flag = "--kubeconfig="
	at := slices.IndexFunc(a.process.Args, func(arg string) bool { return strings.HasPrefix(arg, flag) })
	path := strings.TrimPrefix(a.process.Args[at], flag)
	config, err := clientcmd.LoadFromFile(path)
	a.Must(err)
	for _, server := range config.Clusters {
		server.Server = m.proxy.URL
		server.CertificateAuthorityData = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: m.proxy.Certificate().Raw})
	}
	a.Must(clientcmd.WriteToFile(*config, path))
	a.Must(a.process.Restart(a.Ctx))
}

func (m *apiMeter) read() apiLoad {
	return apiLoad{m.requests.Load(), m.sent.Load(), m.received.Load()}
}

// report spreads the load since an earlier reading over a count of some unit.
func (m *apiMeter) report(b *testing.B, since apiLoad, count float64, unit string) {
	now := m.read()
	if now == since {
		b.Error("nothing passed the meter")
	}
	b.ReportMetric(float64(now.requests-since.requests)/count, "requests/"+unit)
	b.ReportMetric(float64(now.sent-since.sent)/1000/count, "sent-kB/"+unit)
	b.ReportMetric(float64(now.received-since.received)/1000/count, "received-kB/"+unit)
}

type meteredListener struct {
	net.Listener
	meter *apiMeter
}

func (l meteredListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return meteredConn{conn, l.meter}, nil
}

type meteredConn struct {
	net.Conn
	meter *apiMeter
}

func (c meteredConn) Read(data []byte) (int, error) {
	n, err := c.Conn.Read(data)
	c.meter.sent.Add(int64(n))
	return n, err
}

func (c meteredConn) Write(data []byte) (int, error) {
	n, err := c.Conn.Write(data)
	c.meter.received.Add(int64(n))
	return n, err
}
