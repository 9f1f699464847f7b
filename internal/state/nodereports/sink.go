package nodereports

import (
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/klog/v2"
)

// A sink is a reflector's store that keeps no objects, and hands each to a recorder. Only one goroutine may use it.
type sink[C any, P content[C]] struct {
	logger     klog.Logger
	record     recorder[C]
	serverTime func() time.Time
	// listed is called after each Replace.
	listed func()
	// nodes are those that have an object.
	nodes sets.Set[string]
}

func (s *sink[C, P]) Add(item any) error { return s.Update(item) }

func (s *sink[C, P]) Update(item any) error {
	s.put(item, time.Time{})
	return nil
}

func (s *sink[C, P]) Delete(item any) error {
	s.forget(item.(*object[C, P]).node)
	return nil
}

func (s *sink[C, P]) Replace(items []any, _ string) error {
	before, now := s.nodes, s.serverTime()
	s.nodes = make(sets.Set[string], len(items))
	for _, item := range items {
		s.put(item, now)
	}
	for node := range before.Difference(s.nodes) {
		s.forget(node)
	}
	s.listed()
	return nil
}

func (s *sink[C, P]) Resync() error { return nil }

func (s *sink[C, P]) put(item any, listedAt time.Time) {
	o := item.(*object[C, P])
	s.nodes.Insert(o.node)
	s.record(s.logger, o.node, o.content, listedAt)
}

func (s *sink[C, P]) forget(node string) {
	var none C
	s.nodes.Delete(node)
	s.record(s.logger, node, none, time.Time{})
}
