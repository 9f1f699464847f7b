package nodereports

import (
	"encoding/json"
	"io"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
)

// A selfDecoding object reads its own JSON.
type selfDecoding interface {
	runtime.Object
	json.Unmarshaler
}

// eventStream decodes a watch. The decoder of client-go goes through each object's JSON five more times,
// which costs a scheduler nearly as much as choosing a node.
type eventStream struct {
	body    io.ReadCloser
	events  *json.Decoder
	example selfDecoding
}

func (s eventStream) Decode() (watch.EventType, runtime.Object, error) {
	var event struct {
		Type   watch.EventType
		Object json.RawMessage
	}
	if err := s.events.Decode(&event); err != nil {
		return "", nil, err
	}
	if event.Type == watch.Error {
		status := &metav1.Status{}
		return event.Type, status, json.Unmarshal(event.Object, status)
	}
	object := s.example.DeepCopyObject().(selfDecoding)
	return event.Type, object, object.UnmarshalJSON(event.Object)
}

func (s eventStream) Close() { _ = s.body.Close() }
