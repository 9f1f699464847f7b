package kubelet

import (
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	v1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/cert"
)

func TestServerTrust(t *testing.T) {
	kubelet := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.Header.Get("Authorization") != "Bearer token":
			http.Error(w, "who?", http.StatusUnauthorized)
		case r.URL.Path == "/moved/configz":
			http.Redirect(w, r, "/configz", http.StatusFound)
		default:
			fmt.Fprint(w, `{"kubeletconfig":{"cpuManagerPolicy":"static"}}`)
		}
	}))
	defer kubelet.Close()
	clusterCA, _, err := cert.GenerateSelfSignedCertKey("cluster", nil, nil)
	if err != nil {
		t.Fatal(err)
	}
	file := func(content []byte) string {
		path := filepath.Join(t.TempDir(), "ca.crt")
		if err := os.WriteFile(path, content, 0o600); err != nil {
			t.Fatal(err)
		}
		return path
	}
	for name, tc := range map[string]struct{ token, path, caFile, wantErr string }{
		"a self-signed certificate by default": {token: "token"},
		"the right CA":                         {token: "token", caFile: file(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: kubelet.Certificate().Raw}))},
		"another CA":                           {token: "token", caFile: file(clusterCA), wantErr: "unknown authority"},
		"no permission":                        {token: "other", wantErr: "401 Unauthorized"},
		"a redirect":                           {token: "token", path: "/moved", wantErr: "302 Found"},
	} {
		t.Run(name, func(t *testing.T) {
			api := &rest.Config{BearerToken: tc.token, TLSClientConfig: rest.TLSClientConfig{CAData: clusterCA, ServerName: "kubernetes"}}
			server, err := NewServer(api, kubelet.URL+tc.path, tc.caFile)
			if err != nil {
				t.Fatal(err)
			}
			config, err := server.Config(t.Context(), &v1.Node{})
			if tc.wantErr == "" && (err != nil || config.CPUManagerPolicy != "static") {
				t.Errorf("got %+v, %v", config, err)
			}
			if tc.wantErr != "" && (err == nil || !strings.Contains(err.Error(), tc.wantErr)) {
				t.Errorf("got error %v, want %q", err, tc.wantErr)
			}
		})
	}
	if _, err := NewServer(&rest.Config{}, strings.Replace(kubelet.URL, "https", "http", 1), ""); err == nil {
		t.Error("a URL that would carry the token in the clear was accepted")
	}
}

func TestLocate(t *testing.T) {
	external, internal := v1.NodeAddress{Type: v1.NodeExternalIP, Address: "192.0.2.1"}, v1.NodeAddress{Type: v1.NodeInternalIP, Address: "2001:db8::1"}
	for _, tc := range []struct {
		addresses         []v1.NodeAddress
		bindAddress, want string
	}{
		{[]v1.NodeAddress{external, internal}, "127.0.0.1", "https://[2001:db8::1]:10250"},
		{[]v1.NodeAddress{external}, "", "https://192.0.2.1:10250"},
		{nil, "127.0.0.1", "https://127.0.0.1:10250"},
		{nil, "0.0.0.0", "set --kubelet-url"},
	} {
		node := &v1.Node{Status: v1.NodeStatus{Addresses: tc.addresses}}
		node.Status.DaemonEndpoints.KubeletEndpoint.Port = 10250
		if got := fmt.Sprint(new(Server).locate(node, tc.bindAddress)); !strings.Contains(got, tc.want) {
			t.Errorf("%v bound to %q: got %s, want %s", tc.addresses, tc.bindAddress, got, tc.want)
		}
	}
}
