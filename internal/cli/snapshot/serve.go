package snapshot

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"

	"headroom.internal/headroom/internal/base/quantities"
	"headroom.internal/headroom/internal/cli/replay"
)

// Config reaches a server within this process that answers reads from the file, and turns down all else.
func (f *File) Config() (*rest.Config, error) {
	server := &replay.Server{Date: f.ServerTime, PageSize: 500}
	for _, r := range f.Resources {
		if r == nil {
			return nil, errors.New("one of its resources is null")
		}
		collection := server.Serve(r.API)
		collection.Lacks = func(namespace string) bool { return !r.Whole && !slices.Contains(r.Namespaces, namespace) }
		for _, item := range r.Items {
			if err := errors.Join(r.check(item), collection.Add(item)); err != nil {
				return nil, fmt.Errorf("one of its %s cannot be read: %w", r.API.Name, err)
			}
		}
	}
	return &rest.Config{Host: "http://snapshot.invalid", Transport: server, QPS: -1}, nil
}

// check finds the quantities that would take a client hours to decode. No API server gives those, but a file may.
func (r *Resource) check(item json.RawMessage) error {
	return quantities.Check(item, func(spoilt []byte) error {
		object, err := scheme.Scheme.New(r.kind())
		if err != nil {
			return nil // The readers of custom resources check for themselves.
		}
		return json.Unmarshal(spoilt, object)
	})
}
