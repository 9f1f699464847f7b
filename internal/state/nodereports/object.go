package nodereports

import (
	"encoding/json"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// content is what is kept of one kind of object. It is not changed once it has been read.
type content[C any] interface {
	*C
	// read takes in an object's JSON, or notes why it cannot. It returns the node that the object is about.
	read(data []byte) (node string, meta metav1.ObjectMeta)
}

// object is an API object that is compiled while it is decoded, and never fails to decode. With the API's own types,
// one bad object would fail a whole list, and every object would be in memory in full until the list had ended.
type object[C any, P content[C]] struct {
	metav1.TypeMeta
	metav1.ObjectMeta
	node    string
	content C
}

func (o *object[C, P]) UnmarshalJSON(data []byte) error {
	node, meta := P(&o.content).read(data)
	o.node, o.Name, o.ResourceVersion = node, meta.Name, meta.ResourceVersion
	// The reflector finds the end of a streamed list by this annotation.
	if end, found := meta.Annotations[metav1.InitialEventsAnnotationKey]; found {
		o.Annotations = map[string]string{metav1.InitialEventsAnnotationKey: end}
	}
	return nil
}

func (o *object[C, P]) DeepCopyObject() runtime.Object { return new(*o) }

type objectList[C any, P content[C]] struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata"`
	Items           []object[C, P] `json:"items"`
}

func (l *objectList[C, P]) DeepCopyObject() runtime.Object {
	return &objectList[C, P]{TypeMeta: l.TypeMeta, ListMeta: *l.ListMeta.DeepCopy(), Items: slices.Clone(l.Items)}
}

// metadataOf is for an object that does not decode as a whole.
func metadataOf(data []byte) metav1.ObjectMeta {
	var head metav1.PartialObjectMetadata
	_ = json.Unmarshal(data, &head) // the API server has checked the metadata
	return head.ObjectMeta
}
