package certs

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"headroom.internal/headroom/internal/base/names"
)

// register creates or replaces both webhook configurations. Only a guard with a URL does so: in a cluster they
// come and go with the manifests.
func register(ctx context.Context, client kubernetes.Interface, configurations Configurations, bundle []byte) error {
	mutating, validating := configurations()
	setBundle(bundle, mutatingClients(mutating))
	setBundle(bundle, validatingClients(validating))
	api := client.AdmissionregistrationV1()
	// The validating one goes last: alone, it would refuse the pods that the other hands over.
	err := put(ctx, api.MutatingWebhookConfigurations(), mutating, func(c *registrationv1.MutatingWebhookConfiguration) {
		c.Webhooks = mutating.Webhooks
	})
	if err != nil {
		return err
	}
	return put(ctx, api.ValidatingWebhookConfigurations(), validating, func(c *registrationv1.ValidatingWebhookConfiguration) {
		c.Webhooks = validating.Webhooks
	})
}

// publishBundle writes the caBundle of both webhook configurations, where it differs.
func publishBundle(ctx context.Context, client kubernetes.Interface, bundle []byte) error {
	api := client.AdmissionregistrationV1()
	return errors.Join(
		updateBundle(ctx, api.MutatingWebhookConfigurations(), mutatingClients, bundle),
		updateBundle(ctx, api.ValidatingWebhookConfigurations(), validatingClients, bundle))
}

// configurationClient is what the clients of both kinds of webhook configuration have in common.
type configurationClient[T any] interface {
	Get(ctx context.Context, name string, options metav1.GetOptions) (T, error)
	Update(ctx context.Context, object T, options metav1.UpdateOptions) (T, error)
	Create(ctx context.Context, object T, options metav1.CreateOptions) (T, error)
}

// put creates the configuration, or edits the one that exists.
func put[T any](ctx context.Context, client configurationClient[T], object T, edit func(T)) error {
	existing, err := client.Get(ctx, names.Guard, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		_, err = client.Create(ctx, object, metav1.CreateOptions{FieldManager: names.Guard})
	case err == nil:
		edit(existing)
		_, err = client.Update(ctx, existing, metav1.UpdateOptions{FieldManager: names.Guard})
	}
	if err != nil {
		return fmt.Errorf("registering the webhooks: %w", err)
	}
	return nil
}

func updateBundle[T any](ctx context.Context, client configurationClient[T], clients func(T) []*registrationv1.WebhookClientConfig, bundle []byte) error {
	object, err := client.Get(ctx, names.Guard, metav1.GetOptions{})
	if err == nil && setBundle(bundle, clients(object)) {
		_, err = client.Update(ctx, object, metav1.UpdateOptions{FieldManager: names.Guard})
	}
	if err != nil {
		return fmt.Errorf("publishing the CA bundle: %w", err)
	}
	return nil
}

func setBundle(bundle []byte, clients []*registrationv1.WebhookClientConfig) (changed bool) {
	for _, client := range clients {
		changed = changed || !bytes.Equal(client.CABundle, bundle)
		client.CABundle = bundle
	}
	return changed
}

func mutatingClients(c *registrationv1.MutatingWebhookConfiguration) (clients []*registrationv1.WebhookClientConfig) {
	for i := range c.Webhooks {
		clients = append(clients, &c.Webhooks[i].ClientConfig)
	}
	return clients
}

func validatingClients(c *registrationv1.ValidatingWebhookConfiguration) (clients []*registrationv1.WebhookClientConfig) {
	for i := range c.Webhooks {
		clients = append(clients, &c.Webhooks[i].ClientConfig)
	}
	return clients
}
