package certs

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"slices"
	"sync"
	"time"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apiserver/pkg/server/dynamiccertificates"
	corev1apply "k8s.io/client-go/applyconfigurations/core/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	certutil "k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/retry"
	"k8s.io/klog/v2"

	"headroom.internal/headroom/internal/base/names"
)

const (
	certificateLife = 365 * 24 * time.Hour
	renewBefore     = certificateLife / 3
	bundleKey       = "ca.crt"
)

// keyPair is a serving certificate, its key and the CAs that the API server should trust, all in PEM.
type keyPair struct{ cert, key, bundle []byte }

// usable tells whether the pair could serve host at that time.
func (p keyPair) usable(host string, at time.Time) bool {
	pair, err := tls.X509KeyPair(p.cert, p.key)
	if err != nil {
		return false
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(p.bundle)
	_, err = pair.Leaf.Verify(x509.VerifyOptions{DNSName: host, Roots: roots, CurrentTime: at})
	return err == nil
}

// renewed has a new certificate from a new CA, whose key is thrown away. Its bundle keeps the last CA,
// because other replicas go on serving the last certificate until they next read the Secret.
func (p keyPair) renewed(host string) (keyPair, error) {
	cert, key, err := certutil.GenerateSelfSignedCertKeyWithOptions(certutil.SelfSignedCertKeyOptions{Host: host, MaxAge: certificateLife})
	if err != nil {
		return keyPair{}, err
	}
	var authorities []*x509.Certificate
	for _, chain := range [][]byte{cert, p.cert} {
		parsed, _ := certutil.ParseCertsPEM(chain) // The last one may be missing or damaged.
		authorities = append(authorities, slices.DeleteFunc(parsed, func(c *x509.Certificate) bool { return !c.IsCA })...)
	}
	bundle, err := certutil.EncodeCertificates(authorities...)
	return keyPair{cert, key, bundle}, err
}

// sharedPair returns the pair in the guard's Secret, after renewing it if it is due. Of replicas that try at once,
// one wins and the others take its pair. served is the pair in use, if there is one.
func sharedPair(ctx context.Context, secrets corev1client.SecretInterface, host string, served keyPair) (pair keyPair, err error) {
	err = retry.OnError(retry.DefaultRetry, lostRace, func() error {
		secret, err := secrets.Get(ctx, names.Guard, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			// RBAC can limit a creation to one name only if the request's path has that name, as an apply's does.
			empty := corev1apply.Secret(names.Guard, "").WithLabels(map[string]string{names.NameLabel: "headroom", names.ComponentLabel: "guard"})
			secret, err = secrets.Apply(ctx, empty, metav1.ApplyOptions{FieldManager: names.Guard})
		}
		if err != nil {
			return err
		}
		pair = keyPair{secret.Data[v1.TLSCertKey], secret.Data[v1.TLSPrivateKeyKey], secret.Data[bundleKey]}
		if pair.usable(host, time.Now().Add(renewBefore)) {
			return nil
		}
		if len(pair.cert) == 0 {
			pair = served
		}
		if pair, err = pair.renewed(host); err != nil {
			return err
		}
		secret.Data = map[string][]byte{v1.TLSCertKey: pair.cert, v1.TLSPrivateKeyKey: pair.key, bundleKey: pair.bundle}
		if _, err = secrets.Update(ctx, secret, metav1.UpdateOptions{}); err == nil {
			klog.FromContext(ctx).Info("Made a new certificate", "host", host)
		}
		return err
	})
	if err != nil {
		return keyPair{}, fmt.Errorf("keeping the certificate in Secret %s: %w", names.Guard, err)
	}
	return pair, nil
}

// servedPair feeds the shared pair to upstream's server, which swaps certificates without dropping a connection.
type servedPair struct {
	mu        sync.Mutex
	pair      keyPair
	listeners []dynamiccertificates.Listener
}

var _ dynamiccertificates.CertKeyContentProvider = (*servedPair)(nil)

func (s *servedPair) Name() string { return names.Guard }

func (s *servedPair) AddListener(listener dynamiccertificates.Listener) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.listeners = append(s.listeners, listener)
}

func (s *servedPair) CurrentCertKeyContent() (cert, key []byte) {
	pair := s.get()
	return pair.cert, pair.key
}

func (s *servedPair) get() keyPair {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.pair
}

func (s *servedPair) set(pair keyPair) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.pair = pair
	for _, listener := range s.listeners {
		listener.Enqueue()
	}
}
