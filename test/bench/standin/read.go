package standin

import (
	"errors"
	"net/http"
	"strconv"
	"strings"
	"sync"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer/streaming"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/apiserver/pkg/endpoints/request"
	restwatch "k8s.io/client-go/rest/watch"
)

// A watcher queues events without bound, since its client may be frozen.
type watcher struct {
	selects func(Object) bool
	ready   chan struct{}

	mu     sync.Mutex
	events []watch.Event
}

func (w *watcher) offer(event watch.Event) {
	if event.Type != watch.Bookmark && !w.selects(event.Object.(Object)) {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.events = append(w.events, event)
	select {
	case w.ready <- struct{}{}:
	default:
	}
}

func (w *watcher) take() (events []watch.Event) {
	w.mu.Lock()
	defer w.mu.Unlock()
	events, w.events = w.events, nil
	return events
}

func selector(r *http.Request, namespace string) (func(Object) bool, error) {
	byField, fieldErr := fields.ParseSelector(r.FormValue("fieldSelector"))
	byLabel, labelErr := labels.Parse(r.FormValue("labelSelector"))
	return func(object Object) bool {
		values := fields.Set{metav1.ObjectNameField: object.GetName()}
		if pod, ok := object.(*v1.Pod); ok {
			values["status.phase"] = string(pod.Status.Phase)
		}
		return (namespace == "" || namespace == object.GetNamespace()) && byField.Matches(values) && byLabel.Matches(labels.Set(object.GetLabels()))
	}, errors.Join(fieldErr, labelErr)
}

func (s *Server) read(w http.ResponseWriter, r *http.Request, kind schema.GroupVersionKind, info *request.RequestInfo) {
	selects, err := selector(r, info.Namespace)
	if err != nil {
		fail(w, apierrors.NewBadRequest(err.Error()))
		return
	}
	format, _ := runtime.SerializerInfoForMediaType(codecs.SupportedMediaTypes(), runtime.ContentTypeJSON)
	if strings.HasPrefix(r.Header.Get("Accept"), runtime.ContentTypeProtobuf) {
		format, _ = runtime.SerializerInfoForMediaType(codecs.SupportedMediaTypes(), runtime.ContentTypeProtobuf)
	}
	if info.Verb == "list" {
		w.Header().Set("Content-Type", format.MediaType)
		_ = format.Serializer.Encode(s.list(kind, selects), w)
		return
	}
	queue := &watcher{selects: selects, ready: make(chan struct{}, 1)}
	stop, ok := s.follow(kind, queue, r)
	if !ok {
		fail(w, apierrors.NewResourceExpired("no history is kept"))
		return
	}
	defer stop()
	w.Header().Set("Content-Type", format.MediaType+";stream=watch")
	encoder := restwatch.NewEncoder(streaming.NewEncoder(format.StreamSerializer.NewFrameWriter(w), format.StreamSerializer), format.Serializer)
	for {
		for _, event := range queue.take() {
			if encoder.Encode(&event) != nil {
				return
			}
		}
		w.(http.Flusher).Flush()
		select {
		case <-queue.ready:
		case <-r.Context().Done():
			return
		}
	}
}

func (s *Server) list(kind schema.GroupVersionKind, selects func(Object) bool) runtime.Object {
	s.mu.Lock()
	defer s.mu.Unlock()
	var items []runtime.Object
	for _, object := range s.collection(kind).objects {
		if selects(object) {
			items = append(items, object)
		}
	}
	list := empty(kind.GroupVersion().WithKind(kind.Kind + "List"))
	utilruntime.Must(meta.SetList(list, items))
	list.(metav1.ListInterface).SetResourceVersion(strconv.Itoa(s.version))
	return list
}

// follow fails if the watcher would miss a change.
func (s *Server) follow(kind schema.GroupVersionKind, w *watcher, r *http.Request) (stop func(), ok bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	c := s.collection(kind)
	if r.FormValue("sendInitialEvents") == "true" {
		for _, object := range c.objects {
			w.offer(watch.Event{Type: watch.Added, Object: object})
		}
		end := empty(kind).(Object)
		end.SetResourceVersion(strconv.Itoa(s.version))
		end.SetAnnotations(map[string]string{metav1.InitialEventsAnnotationKey: "true"})
		w.offer(watch.Event{Type: watch.Bookmark, Object: end})
	} else if from, _ := strconv.Atoi(r.FormValue("resourceVersion")); from < c.changedAt {
		return nil, false
	}
	c.watchers[w] = true
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(c.watchers, w)
	}, true
}

func empty(kind schema.GroupVersionKind) runtime.Object {
	object, err := scheme.New(kind)
	utilruntime.Must(err)
	object.GetObjectKind().SetGroupVersionKind(kind)
	return object
}
