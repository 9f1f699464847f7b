package nodereports

import (
	"errors"
	"io"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
)

// A selfDecoding object reads its own JSON.
type selfDecoding interface {
	runtime.Object
	UnmarshalJSON([]byte) error
}

// eventStream decodes a watch. With client-go's decoder and encoding/json, which go through each object eight times,
// reading a node's report costs a scheduler as much as choosing a node.
type eventStream struct {
	body    io.ReadCloser
	events  *jsontext.Decoder
	example selfDecoding
}

func (s eventStream) Decode() (watch.EventType, runtime.Object, error) {
	var event struct {
		Type   watch.EventType `json:"type"`
		Object jsontext.Value  `json:"object"`
	}
	if err := json.UnmarshalDecode(s.events, &event); errors.Is(err, io.ErrUnexpectedEOF) {
		return "", nil, io.ErrUnexpectedEOF // client-go takes only this very value for a dropped connection.
	} else if err != nil {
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
