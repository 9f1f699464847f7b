// Package certs keeps the guard's certificate, and what the webhook configurations must hold for the API server to call the guard.
package certs

import (
	"context"
	"fmt"
	"os"
	"sync"
	"time"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apiserver/pkg/server/dynamiccertificates"
	"k8s.io/client-go/kubernetes"
	certutil "k8s.io/client-go/util/cert"
	"k8s.io/klog/v2"

	"headroom.internal/headroom/internal/base/names"
)

// upkeepPeriod is how often the certificate and the webhook configurations are looked at.
const upkeepPeriod = 10 * time.Second

// Configurations makes the two webhook configurations.
type Configurations func() (*registrationv1.MutatingWebhookConfiguration, *registrationv1.ValidatingWebhookConfiguration)

// Options say where the certificate comes from.
type Options struct {
	// Namespace holds the guard's Secret, and Host is the name that the certificate must have.
	Namespace, Host           string
	CertFile, KeyFile, CAFile string
	// Register is set where the guard creates its own webhook configurations.
	Register Configurations
}

// Keeper keeps a certificate to serve, and the API server trusting it.
type Keeper struct {
	client  kubernetes.Interface
	options Options
	served  dynamiccertificates.CertKeyContentProvider
	// shared is nil with a mounted certificate.
	shared *servedPair
	keys   pathKeys
	// ready is closed once there is a certificate, and publishing has been tried.
	ready     chan struct{}
	markReady func()
	// registered is unset until the webhook configurations are known to be in place.
	registered bool
}

// New reads the certificate files, if there are any.
func New(client kubernetes.Interface, options Options) (*Keeper, error) {
	k := &Keeper{client: client, options: options, keys: pathKeys{byHook: map[string]string{}}, ready: make(chan struct{})}
	k.markReady = sync.OnceFunc(func() { close(k.ready) })
	if options.CertFile == "" {
		k.shared = &servedPair{}
		k.served = k.shared
		return k, nil
	}
	var err error
	if k.served, err = dynamiccertificates.NewDynamicServingContentFromFiles(names.Guard, options.CertFile, options.KeyFile); err != nil {
		return nil, fmt.Errorf("--tls-cert-file and --tls-private-key-file: %w", err)
	}
	if options.CAFile != "" {
		if _, err := certutil.CertsFromFile(options.CAFile); err != nil {
			return nil, fmt.Errorf("--tls-ca-file: %w", err)
		}
	}
	return k, nil
}

// Admits tells whether the key is the one in the webhook's registered path.
func (k *Keeper) Admits(hook, key string) bool { return k.keys.admits(hook, key) }

// Start keeps everything up to date until ctx ends. It returns once there is a certificate to serve, or ctx has ended.
func (k *Keeper) Start(ctx context.Context) dynamiccertificates.CertKeyContentProvider {
	go wait.UntilWithContext(ctx, k.keep, upkeepPeriod)
	select {
	case <-k.ready:
	case <-ctx.Done():
	}
	return k.served
}

func (k *Keeper) keep(ctx context.Context) {
	attempt, cancel := context.WithTimeout(ctx, 3*upkeepPeriod)
	defer cancel()
	if err := k.update(attempt); err != nil && ctx.Err() == nil {
		klog.FromContext(ctx).Error(err, "The API server may not be able to call the guard", "retryIn", upkeepPeriod)
	}
	cert, _ := k.served.CurrentCertKeyContent()
	if chain, err := certutil.ParseCertsPEM(cert); err == nil {
		certificateExpiry.Set(float64(chain[0].NotAfter.Unix()))
	}
}

func (k *Keeper) update(ctx context.Context) error {
	var pair keyPair
	var err error
	if k.shared == nil {
		defer k.markReady()
	}
	switch {
	case k.shared != nil:
		if pair, err = sharedPair(ctx, k.client.CoreV1().Secrets(k.options.Namespace), k.options.Host, k.shared.get()); err != nil {
			return err
		}
		// A new certificate is served only after its CA has been published, or that has been tried.
		defer k.markReady()
		defer k.shared.set(pair)
	case k.options.CAFile != "":
		if pair.bundle, err = os.ReadFile(k.options.CAFile); err != nil {
			return err
		}
	}
	err = k.publish(ctx, pair.bundle)
	k.registered = err == nil
	return err
}
