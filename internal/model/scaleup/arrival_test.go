package scaleup

import (
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"

	configv1 "headroom.internal/headroom/pkg/apis/config/v1"
)

func TestAwaited(t *testing.T) {
	otherKind := func(h *host) { h.Labels[v1.LabelInstanceTypeStable] = "other" }
	for name, c := range map[string]struct {
		edit func(w *world, fresh *host)
		left time.Duration
	}{
		"a new node":              {func(w *world, _ *host) { w.pass(time.Second) }, FactsWait - time.Second},
		"one of a new kind":       {func(_ *world, fresh *host) { otherKind(fresh) }, FactsWait},
		"one that is not Ready":   {func(_ *world, fresh *host) { fresh.Status.Conditions = nil }, StartUp},
		"one that has reported":   {func(_ *world, fresh *host) { fresh.silent = false }, 0},
		"one that is too late":    {func(w *world, _ *host) { w.pass(FactsWait) }, 0},
		"a cluster with no agent": {func(w *world, _ *host) { w.hosts[0].silent = true }, 0},
		"a clock that is ahead": {func(w *world, fresh *host) {
			fresh.Status.Conditions[0].LastTransitionTime.Time = w.now.Add(time.Hour)
		}, StartUp},
		"a kind with no agent": {func(w *world, fresh *host) {
			w.pass(-time.Hour)
			older := w.add("older", 7, 7)
			w.pass(time.Hour)
			older.silent = true
			otherKind(older)
			otherKind(fresh)
		}, 0},
	} {
		w := newWorld(t, configv1.Karpenter)
		fresh := w.add("new", 7, 7)
		fresh.silent = true
		c.edit(w, fresh)
		var nodes []*v1.Node
		reported := map[string]bool{}
		for _, h := range w.hosts {
			nodes, reported[h.Name] = append(nodes, h.Node), !h.silent
		}
		if left := max(0, Awaited(nodes, func(node string) bool { return reported[node] }, w.now)["new"].Sub(w.now)); left != c.left {
			t.Errorf("%s is awaited for %s, want %s", name, left, c.left)
		}
	}
}
