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

// Backoffs are the requests that were given up, carried from one plan to the next.
type Backoffs map[Class]backoff

type backoff struct {
	story  Story
	length time.Duration
}

// carriedOver forgets a back-off once as long again has passed as the longest one takes.
func (b Backoffs) carriedOver(now time.Time) Backoffs {
	kept := Backoffs{}
	for class, entry := range b {
		if now.Sub(entry.story.Until) < longestBackoff {
			kept[class] = entry
		}
	}
	return kept
}

// recall takes over the back-off that an earlier leader wrote on a pod.
func (b Backoffs) recall(n *need, now time.Time) {
	told := StoryOf(n.Pod)
	if left := told.Until.Sub(now); told.Stage == GaveUp && left > 0 && left <= longestBackoff && told.Until.After(b[n.class].story.Until) {
		b[n.class] = backoff{told, left}
	}
}

func (b Backoffs) giveUp(class Class, why string, now time.Time) {
	length := min(max(2*b[class].length, firstBackoff), longestBackoff)
	until := now.Add(length).Truncate(time.Second)
	text := "Headroom gave up asking for a node for pods like this: " + why + ". It does not ask again before " + until.UTC().Format(time.RFC3339) + "."
	b[class] = backoff{Story{GaveUp, text, until}, length}
}

func (b Backoffs) inForce(class Class, now time.Time) (Story, bool) {
	story := b[class].story
	return story, now.Before(story.Until)
}
