package kubelet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strconv"

	v1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"
)

// ErrForbidden means that the agent's account lacks the right to a path.
var ErrForbidden = errors.New("403 Forbidden")

var errNotFound = errors.New("404 Not Found")

// Server is a client of the kubelet's HTTPS port.
type Server struct {
	client *http.Client
	url    *url.URL
}

// NewServer uses the credentials of api. Without rawURL it finds the kubelet through its Node. Without caFile it accepts
// any certificate, because a kubelet signs its own unless told otherwise, and the connection never leaves the node.
func NewServer(api *rest.Config, rawURL, caFile string) (*Server, error) {
	server := &Server{}
	if rawURL != "" {
		var err error
		if server.url, err = url.Parse(rawURL); err != nil || server.url.Scheme != "https" || server.url.Host == "" {
			return nil, fmt.Errorf("the kubelet's URL must look like https://HOST:PORT, not %q", rawURL)
		}
	}
	config := rest.CopyConfig(api)
	config.CAData, config.CAFile, config.ServerName, config.Insecure = nil, caFile, "", caFile == ""
	config.Proxy = func(*http.Request) (*url.URL, error) { return nil, nil }
	transport, err := rest.TransportFor(config)
	if err != nil {
		return nil, fmt.Errorf("preparing the kubelet's client: %w", err)
	}
	// The transport would give the agent's token to wherever a redirect pointed.
	server.client = &http.Client{Transport: transport, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	return server, nil
}

// Config asks for the configuration that the kubelet runs with.
func (s *Server) Config(ctx context.Context, node *v1.Node) (*Config, error) {
	config, err := get(ctx, s, node, "", "configz", parseConfigz)
	if errors.Is(err, errNotFound) {
		return nil, fmt.Errorf("%w; a kubelet whose enableDebuggingHandlers is false needs --kubelet-settings=process "+
			"(the chart's agent.kubeletSettings.from)", err)
	}
	return config, err
}

// Pods asks for every pod that the kubelet has so far been given.
func (s *Server) Pods(ctx context.Context, node *v1.Node, config *Config, podLevelResources bool) ([]Pod, error) {
	return get(ctx, s, node, config.Address, "pods", func(body io.Reader) ([]Pod, error) {
		return parsePodList(io.LimitReader(body, maxMessageBytes), podLevelResources)
	})
}

func get[T any](ctx context.Context, s *Server, node *v1.Node, bindAddress, path string, parse func(io.Reader) (T, error)) (answer T, err error) {
	base, err := s.locate(node, bindAddress)
	if err != nil {
		return answer, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, base.JoinPath(path).String(), nil)
	if err != nil {
		return answer, err
	}
	response, err := s.client.Do(request)
	if err != nil {
		return answer, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		text, _ := io.ReadAll(io.LimitReader(response.Body, 256))
		known := map[int]error{http.StatusForbidden: ErrForbidden, http.StatusNotFound: errNotFound}
		return answer, fmt.Errorf("GET %s: %w: %q", request.URL, cmp.Or(known[response.StatusCode], errors.New(response.Status)), text)
	}
	if answer, err = parse(response.Body); err != nil {
		return answer, fmt.Errorf("GET %s: %w", request.URL, err)
	}
	return answer, nil
}

func (s *Server) locate(node *v1.Node, bindAddress string) (*url.URL, error) {
	if s.url != nil {
		return s.url, nil
	}
	if net.ParseIP(bindAddress).IsUnspecified() {
		bindAddress = ""
	}
	host := cmp.Or(address(node, v1.NodeInternalIP), address(node, v1.NodeExternalIP), bindAddress)
	port := int(node.Status.DaemonEndpoints.KubeletEndpoint.Port)
	if host == "" || port == 0 {
		return nil, errors.New("the Node's status has no IP address and port for the kubelet: set --kubelet-url")
	}
	return &url.URL{Scheme: "https", Host: net.JoinHostPort(host, strconv.Itoa(port))}, nil
}

func address(node *v1.Node, kind v1.NodeAddressType) string {
	for _, a := range node.Status.Addresses {
		if a.Type == kind {
			return a.Address
		}
	}
	return ""
}
