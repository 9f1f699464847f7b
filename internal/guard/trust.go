package guard

import (
	"context"
	"fmt"
	"os"
	"sync"
	"time"

	"k8s.io/apiserver/pkg/server/dynamiccertificates"
	"k8s.io/client-go/kubernetes"
	certutil "k8s.io/client-go/util/cert"
	"k8s.io/klog/v2"

	"headroom.internal/headroom/internal/base/names"
)

// upkeepPeriod is how often the certificate and the caBundle are looked at.
const upkeepPeriod = 10 * time.Second

// trust keeps a certificate to serve, and the API server trusting it.
type trust struct {
	client  kubernetes.Interface
	options Options
	served  dynamiccertificates.CertKeyContentProvider
	// shared is nil with a mounted certificate.
	shared *servedPair
	// ready is closed once there is a certificate.
	ready     chan struct{}
	markReady func()
	// registered is unset until the webhook configurations are known to be in place.
	registered bool
}

func newTrust(client kubernetes.Interface, options Options) (*trust, error) {
	t := &trust{client: client, options: options, ready: make(chan struct{})}
	t.markReady = sync.OnceFunc(func() { close(t.ready) })
	if options.CertFile == "" {
		t.shared = &servedPair{}
		t.served = t.shared
		return t, nil
	}
	var err error
	if t.served, err = dynamiccertificates.NewDynamicServingContentFromFiles(names.Guard, options.CertFile, options.KeyFile); err != nil {
		return nil, fmt.Errorf("--tls-cert-file and --tls-private-key-file: %w", err)
	}
	if options.CAFile != "" {
		if _, err := certutil.CertsFromFile(options.CAFile); err != nil {
			return nil, fmt.Errorf("--tls-ca-file: %w", err)
		}
	}
	t.markReady()
	return t, nil
}

func (t *trust) keep(ctx context.Context) {
	attempt, cancel := context.WithTimeout(ctx, 3*upkeepPeriod)
	defer cancel()
	if err := t.update(attempt); err != nil && ctx.Err() == nil {
		klog.FromContext(ctx).Error(err, "The API server may not be able to call the guard", "retryIn", upkeepPeriod)
	}
	cert, _ := t.served.CurrentCertKeyContent()
	if chain, err := certutil.ParseCertsPEM(cert); err == nil {
		certificateExpiry.Set(float64(chain[0].NotAfter.Unix()))
	}
}

func (t *trust) update(ctx context.Context) error {
	var pair keyPair
	var err error
	switch {
	case t.shared != nil:
		host, _ := t.options.addresses()
		if pair, err = sharedPair(ctx, t.client.CoreV1().Secrets(t.options.Namespace), host); err != nil {
			return err
		}
		// A new certificate is served only after its CA has been published, or that has been tried.
		defer t.markReady()
		defer t.shared.set(pair)
	case t.options.CAFile != "":
		if pair.bundle, err = os.ReadFile(t.options.CAFile); err != nil {
			return err
		}
	}
	switch {
	case t.options.URL != "" && !t.registered:
		err = register(ctx, t.client, t.options.Endpoint, pair.bundle)
	case pair.bundle != nil:
		err = publishBundle(ctx, t.client, pair.bundle)
	}
	t.registered = err == nil
	return err
}
