package rejections

import (
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/klog/v2"

	"headroom.internal/headroom/internal/model/admission"
	"headroom.internal/headroom/internal/model/lessons"
	"headroom.internal/headroom/internal/state/nodes"
)

const sweepInterval = 250 * time.Millisecond

// Options say what the owner of a Memory needs to learn.
type Options struct {
	Backoff lessons.Backoff
	// Prevents tells whether the owner already keeps the pod off such a node. Then its rejection needs no lesson.
	Prevents func(*admission.Pod, *admission.Node) bool
	// ActsOnFacts tells whether an agent's facts take the place of what was learnt without them.
	ActsOnFacts func() bool
	// Eased, if set, is called when a node may take a pod that it held. It must not block.
	Eased func(node string)
}

// Memory has the lessons of every node. It is safe for concurrent use.
type Memory struct {
	options   Options
	watch     *Watch
	state     *nodes.State
	logger    klog.Logger
	unstarted unstarted

	mu sync.RWMutex
	// books has only the nodes that have a lesson.
	books map[string]*lessons.Book
	count atomic.Int64
}

// NewMemory learns from a watch until ctx ends. Call it before the watch runs.
func NewMemory(ctx context.Context, watch *Watch, options Options) *Memory {
	m := &Memory{options: options, watch: watch, state: watch.state, logger: klog.FromContext(ctx), books: map[string]*lessons.Book{}}
	m.observe()
	go wait.UntilWithContext(ctx, func(context.Context) { m.sweep() }, sweepInterval)
	return m
}

// Len is the number of lessons.
func (m *Memory) Len() int { return int(m.count.Load()) }

// Ask puts a question to a node's book, if it has one. The question must not change the book.
func (m *Memory) Ask(node string, question func(*lessons.Book) (lessons.Hold, bool)) (lessons.Hold, bool) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	if book := m.books[node]; book != nil {
		return question(book)
	}
	return lessons.Hold{}, false
}

// Place records that a pod is being sent to a node, which may make it the probe of a lesson.
func (m *Memory) Place(node string, pod *lessons.Pod, occupancy lessons.Occupancy) {
	m.change(node, func(book *lessons.Book) bool {
		book.Place(pod, occupancy, time.Now())
		return false
	})
}

// Dismiss undoes Place, for a pod that did not go after all.
func (m *Memory) Dismiss(node string, pod types.UID) {
	m.change(node, func(book *lessons.Book) bool { return book.Dismiss(pod) })
}

// change applies an event to a node's book, if it has one.
func (m *Memory) change(node string, apply func(*lessons.Book) (eased bool)) {
	if m.Len() > 0 {
		m.write(node, false, apply)
	}
}

func (m *Memory) write(node string, create bool, apply func(*lessons.Book) (eased bool)) {
	m.mu.Lock()
	defer m.mu.Unlock()
	book := m.books[node]
	if book == nil {
		if !create {
			return
		}
		book = &lessons.Book{}
		m.books[node] = book
	}
	before := book.Len()
	eased := apply(book)
	m.count.Add(int64(book.Len() - before))
	if book.Len() == 0 {
		delete(m.books, node)
	}
	if eased && m.options.Eased != nil {
		m.options.Eased(node)
	}
}

func (m *Memory) nodesWithLessons() []string {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return slices.Collect(maps.Keys(m.books))
}

func (m *Memory) sweep() {
	for _, node := range m.nodesWithLessons() {
		m.change(node, func(book *lessons.Book) bool { return book.Sweep(time.Now()) })
	}
}
