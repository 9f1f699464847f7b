package main

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
)

// A story is a list of steps for one node and two tenants. It is written while it is played under the stock
// scheduler, so that each pod's size can be chosen to just fit or just miss.
type story struct {
	number  int
	random  *rand.Rand
	machine *machine
	plan    []episode
	steps   []*step
}

// A step is an action and what came of it under the stock scheduler.
type step struct {
	episode string
	action  action
	denied  bool
	// running has the pods that each workload ended with, and victims the workload of each pod that was evicted.
	running map[string]int
	victims []string
	// rejected lists the workloads of which the kubelet rejected a pod.
	rejected []string
	// room is what the node then held. It is empty if that depends on timing, which the next step then clears away.
	room string
}

// newStory depends on nothing but its arguments. The first episodes take turns, so that a short run has them all.
func newStory(seed uint64, number int) *story {
	s := &story{number: number, random: rand.New(rand.NewPCG(seed, uint64(number)))}
	s.plan = []episode{episodes[number%len(episodes)], pick(s.random, episodes...), pick(s.random, episodes...)}
	s.machine = pick(s.random, plain, plain, even, uneven)
	if slices.ContainsFunc(s.plan, func(e episode) bool { return e.needsZones }) {
		s.machine = pick(s.random, even, uneven, uneven)
	}
	return s
}

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

// tell prints the story up to a step.
func (s *story) tell(last *step) string {
	var text strings.Builder
	fmt.Fprintf(&text, "  The node has %s.\n", s.machine.description)
	for i, step := range s.steps {
		fmt.Fprintf(&text, "  %2d. %s\n", i+1, step.action)
		if outcome := step.outcome(); outcome != "" {
			fmt.Fprintf(&text, "        stock: %s\n", outcome)
		}
		if step == last {
			break
		}
	}
	return text.String()
}

func (s *step) outcome() string {
	var parts []string
	if s.denied {
		parts = append(parts, "denied")
	}
	if len(s.victims) > 0 {
		parts = append(parts, "evicts "+strings.Join(s.victims, ", "))
	}
	if len(s.rejected) > 0 {
		parts = append(parts, "the kubelet rejects "+strings.Join(s.rejected, ", "))
	}
	if s.room != "" {
		parts = append(parts, "the node holds "+s.room)
	}
	return strings.Join(parts, "; ")
}
