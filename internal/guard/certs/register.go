package certs

import (
	"context"
	"errors"
	"fmt"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/util/retry"

	"headroom.internal/headroom/internal/base/names"
)

// publish writes the caBundle, unless that is nil, and the paths into both webhook configurations, where they differ.
// A guard with a URL first creates or replaces the configurations: in a cluster they come and go with the manifests.
func (k *Keeper) publish(ctx context.Context, bundle []byte) error {
	api := k.client.AdmissionregistrationV1()
	mutating := configuration[*registrationv1.MutatingWebhookConfiguration]{client: api.MutatingWebhookConfigurations(), endpoints: mutatingEndpoints}
	validating := configuration[*registrationv1.ValidatingWebhookConfiguration]{client: api.ValidatingWebhookConfigurations(), endpoints: validatingEndpoints}
	if k.options.Register == nil || k.registered {
		return errors.Join(mutating.keep(ctx, &k.keys, bundle), validating.keep(ctx, &k.keys, bundle))
	}
	mutating.own, validating.own = k.options.Register()
	mutating.replace = func(c *registrationv1.MutatingWebhookConfiguration) { c.Webhooks = mutating.own.Webhooks }
	validating.replace = func(c *registrationv1.ValidatingWebhookConfiguration) { c.Webhooks = validating.own.Webhooks }
	// The validating one goes last: alone, it would deny the pods that the other hands over.
	if err := mutating.keep(ctx, &k.keys, bundle); err != nil {
		return err
	}
	return validating.keep(ctx, &k.keys, bundle)
}

// configurationClient is what the clients of both kinds of webhook configuration have in common.
type configurationClient[T any] interface {
	Get(ctx context.Context, name string, options metav1.GetOptions) (T, error)
	Update(ctx context.Context, object T, options metav1.UpdateOptions) (T, error)
	Create(ctx context.Context, object T, options metav1.CreateOptions) (T, error)
}

// configuration is one of the two webhook configurations.
type configuration[T runtime.Object] struct {
	client    configurationClient[T]
	endpoints func(T) []endpoint
	// own is the object to create if there is none, and replace gives its webhooks to one that exists. Both are optional.
	own     T
	replace func(T)
}

// keep brings the configuration up to date. Of replicas that try at once, one wins and the others take its keys.
func (c configuration[T]) keep(ctx context.Context, keys *pathKeys, bundle []byte) error {
	fill := func(object T) T {
		for _, e := range c.endpoints(object) {
			e.setPath(keys.path(e.hook))
			if bundle != nil {
				e.CABundle = bundle
			}
		}
		return object
	}
	err := retry.OnError(retry.DefaultRetry, lostRace, func() error {
		object, err := c.client.Get(ctx, names.Guard, metav1.GetOptions{})
		if apierrors.IsNotFound(err) && c.replace != nil {
			_, err = c.client.Create(ctx, fill(c.own), metav1.CreateOptions{FieldManager: names.Guard})
			return err
		}
		if err != nil {
			return err
		}
		stored := object.DeepCopyObject()
		keys.learn(c.endpoints(object))
		if c.replace != nil {
			c.replace(object)
		}
		if !equality.Semantic.DeepEqual(stored, fill(object)) {
			_, err = c.client.Update(ctx, object, metav1.UpdateOptions{FieldManager: names.Guard})
		}
		return err
	})
	if err != nil {
		return fmt.Errorf("registering the webhooks: %w", keys.redact(err))
	}
	return nil
}

func lostRace(err error) bool { return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) }

func mutatingEndpoints(c *registrationv1.MutatingWebhookConfiguration) (endpoints []endpoint) {
	for i := range c.Webhooks {
		endpoints = append(endpoints, newEndpoint(c.Webhooks[i].Name, &c.Webhooks[i].ClientConfig))
	}
	return endpoints
}

func validatingEndpoints(c *registrationv1.ValidatingWebhookConfiguration) (endpoints []endpoint) {
	for i := range c.Webhooks {
		endpoints = append(endpoints, newEndpoint(c.Webhooks[i].Name, &c.Webhooks[i].ClientConfig))
	}
	return endpoints
}
