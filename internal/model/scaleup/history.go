package scaleup

import (
	"time"

	v1 "k8s.io/api/core/v1"

	"headroom.internal/headroom/internal/model/lessons"
)

const firstBackoff, longestBackoff = 15 * time.Minute, 24 * time.Hour

// Class is the pods that share a back-off, so that replacing a pod does not end it, and no other tenant suffers it.
type Class struct {
	namespace string
	shape     uint64
}

func classOf(pod *v1.Pod) Class { return Class{pod.Namespace, lessons.Shape(pod)} }

// History is how each class's requests have gone, carried from one plan to the next.
type History map[Class]record

type record struct {
	// gaveUp and backoff are those of the last request that was given up.
	gaveUp  Story
	backoff time.Duration
	// lastAsked is the time of the last plan that asked for the class, and asking tells that it was the latest.
	lastAsked time.Time
	asking    bool
	// waited is how long nodes have been asked for since a pod of the class last got one, over all its placeholders.
	waited time.Duration
}

// carriedOver forgets a class some time after its last request, and after its back-off.
func (h History) carriedOver(now time.Time) History {
	kept := History{}
	for class, r := range h {
		if r.asking {
			r.waited, r.lastAsked, r.asking = r.waited+now.Sub(r.lastAsked), now, false
		}
		if now.Sub(r.lastAsked) >= StartUp {
			r.waited = 0
		}
		if now.Sub(r.lastAsked) < StartUp || now.Sub(r.gaveUp.Until) < longestBackoff {
			kept[class] = r
		}
	}
	return kept
}

// recall takes over the back-off that an earlier leader wrote on a pod.
func (h History) recall(n *need, now time.Time) {
	told := StoryOf(n.Pod)
	if left := told.Until.Sub(now); told.Stage == GaveUp && left > 0 && left <= longestBackoff && told.Until.After(h[n.class].gaveUp.Until) {
		h[n.class] = record{gaveUp: told, backoff: left}
	}
}

func (h History) ask(class Class, now time.Time) {
	r := h[class]
	r.lastAsked, r.asking = now, true
	h[class] = r
}

func (h History) served(class Class) {
	if r, known := h[class]; known {
		r.waited = 0
		h[class] = r
	}
}

func (h History) giveUp(class Class, why string, now time.Time) {
	length := min(max(2*h[class].backoff, firstBackoff), longestBackoff)
	until := now.Add(length).Truncate(time.Second)
	text := "Headroom gave up asking for a node for pods like this: " + why + ". It does not ask again before " + until.UTC().Format(time.RFC3339) + "."
	h[class] = record{gaveUp: Story{GaveUp, text, until}, backoff: length}
}

func (h History) backingOff(class Class, now time.Time) (Story, bool) {
	story := h[class].gaveUp
	return story, now.Before(story.Until)
}
