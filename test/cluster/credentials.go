package cluster

import (
	"context"
	"crypto/rand"
	"fmt"
	"net"

	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"
)

// credentials has one serving certificate for the API server, the schedulers and the kubelets.
type credentials struct {
	adminToken                                   string
	cert, key                                    []byte
	certFile, keyFile, signingKeyFile, tokenFile string
}

func (c *Cluster) makeCredentials() (err error) {
	k := &c.credentials
	k.adminToken = rand.Text()
	if k.cert, k.key, err = cert.GenerateSelfSignedCertKey("localhost", []net.IP{net.ParseIP(loopback)}, nil); err != nil {
		return err
	}
	signingKey, err := keyutil.MakeEllipticPrivateKeyPEM()
	if err != nil {
		return err
	}
	if k.certFile, err = c.WriteFile("serving.crt", k.cert); err != nil {
		return err
	}
	if k.keyFile, err = c.WriteFile("serving.key", k.key); err != nil {
		return err
	}
	if k.signingKeyFile, err = c.WriteFile("signing.key", signingKey); err != nil {
		return err
	}
	k.tokenFile, err = c.WriteFile("tokens.csv", []byte(k.adminToken+",admin,admin,system:masters\n"))
	return err
}

// ServiceAccountKubeconfig writes a kubeconfig with a token of an existing ServiceAccount, and returns its path.
// Unless node is empty the token names that node, as the token of a pod there does.
func (c *Cluster) ServiceAccountKubeconfig(ctx context.Context, namespace, name, node string) (string, error) {
	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: new(int64(30 * 24 * 3600))}}
	if node != "" {
		request.Spec.BoundObjectRef = &authenticationv1.BoundObjectReference{APIVersion: "v1", Kind: "Node", Name: node}
	}
	request, err := c.Client.CoreV1().ServiceAccounts(namespace).CreateToken(ctx, name, request, metav1.CreateOptions{})
	if err != nil {
		return "", fmt.Errorf("getting a token of ServiceAccount %s/%s: %w", namespace, name, err)
	}
	return c.writeKubeconfig(request.Status.Token)
}

func (c *Cluster) writeKubeconfig(token string) (string, error) {
	data, err := c.kubeconfig(token)
	if err != nil {
		return "", err
	}
	return c.WriteFile("kubeconfig", data)
}

func (c *Cluster) kubeconfig(token string) ([]byte, error) {
	const name = "headroom"
	return clientcmd.Write(clientcmdapi.Config{
		CurrentContext: name,
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: name}},
		Clusters:       map[string]*clientcmdapi.Cluster{name: {Server: c.Config.Host, CertificateAuthorityData: c.credentials.cert}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{name: {Token: token}},
	})
}
