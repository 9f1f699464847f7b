package rollout

// play is one run through a course. Pods are created as late as the controller allows, so that the ledger's peak is
// the least quota with which the course finishes.
type play struct {
	*ledger
	fresh                          cost
	record                         *cost
	wanted, pods, running, updated int64
	// racy is set if timing decides how many pods are down when it gets stuck. The play takes the worst case.
	racy bool
}

func (c *course) newPlay(lenient bool) *play {
	p := &play{ledger: c.tariff.ledger(lenient), fresh: c.fresh, record: c.record, wanted: int64(c.Replicas)}
	for _, r := range c.leaving {
		p.release(r.cost, r.length)
	}
	for _, m := range c.members {
		p.count(m.run, m.length)
	}
	return p
}

// run is a number of like pods.
type run struct {
	*cohort
	running bool
	length  int64
}

// queue is pods in the order in which they would be deleted.
type queue []run

func (q queue) with(r run) queue {
	if last := len(q) - 1; last >= 0 && q[last].cohort == r.cohort && q[last].running == r.running {
		q[last].length += r.length
		return q
	}
	return append(q, r)
}

func (q queue) length() (n int64) {
	for _, r := range q {
		n += r.length
	}
	return n
}

// down is how many pods at its head are not running.
func (q queue) down() (n int64) {
	for _, r := range q {
		if r.running {
			break
		}
		n += r.length
	}
	return n
}

// count adds n pods like those of the run to the tallies.
func (p *play) count(r run, n int64) {
	p.pods += n
	if r.running {
		p.running += n
	}
	if r.updated {
		p.updated += n
	}
}

// remove deletes up to n pods from the head of the queue, which it consumes, and returns how many.
func (p *play) remove(q *queue, n int64) (removed int64) {
	for removed < n && len(*q) > 0 {
		head := &(*q)[0]
		step := min(n-removed, head.length)
		p.release(head.cost, step)
		p.count(*head, -step)
		removed += step
		if head.length -= step; head.length == 0 {
			*q = (*q)[1:]
		}
	}
	return removed
}

// add creates up to n pods, and returns how many.
func (p *play) add(c cost, updated bool, n int64) int64 {
	added := p.create(c, n, cost{})
	p.count(run{cohort: &cohort{updated: updated}, running: true}, added)
	return added
}

// addRevision tells whether the new template's ReplicaSet or ControllerRevision exists or could be created.
// Old ones are pruned only once a rollout is complete, so none makes room for it.
func (p *play) addRevision() bool {
	return p.record == nil || p.wanted == 0 || p.create(*p.record, 1, cost{}) == 1
}

// addFresh tells whether n pods of the new template could be created.
func (p *play) addFresh(n int64) bool { return p.add(p.fresh, true, n) >= n }

// createFirst replaces the queue's pods one by one, deleting each once its successor is up.
func (p *play) createFirst(q queue) bool {
	for _, r := range q {
		n := p.create(p.fresh, r.length, r.cost)
		p.count(r, -n)
		p.count(run{cohort: &cohort{updated: true}, running: true}, n)
		if n < r.length {
			return false
		}
	}
	return true
}

// deleteFirst replaces the queue's pods a batch at a time. An eager controller also deletes at once every pod that
// is down, and refills the batch as each new pod comes up, until a creation fails.
func (p *play) deleteFirst(q queue, batch int64, eager bool) bool {
	size := batch
	if eager {
		size = max(batch, q.down())
	}
	if size == 1 && len(q) > 0 {
		// The same steps, but a whole run of like pods at a time.
		p.remove(&q, 1)
		return p.createFirst(q) && p.addFresh(1)
	}
	for ; len(q) > 0; size = batch {
		removed := p.remove(&q, size)
		if missing := removed - p.add(p.fresh, true, removed); missing > 0 {
			if p.racy = eager && batch > 1; p.racy {
				p.remove(&q, batch-missing)
			}
			return false
		}
	}
	return true
}

// another is the cost of one more pod like those of the cohort.
func (c *course) another(group *cohort) cost {
	return c.tariff.creatable(group.sample.Pod, c.state.Now)
}

// queues splits the members, in their order, by whether they are up to date.
func (c *course) queues() (current, outdated queue) {
	for _, m := range c.members {
		if m.updated {
			current = current.with(m.run)
		} else {
			outdated = outdated.with(m.run)
		}
	}
	return current, outdated
}
