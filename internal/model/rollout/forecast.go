package rollout

import (
	"fmt"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"headroom.internal/headroom/internal/model/workload"
)

// Outcome is how a change ends. Its values appear in JSON output.
type Outcome string

const (
	// Finishes means that quota stands in the way of nothing.
	Finishes Outcome = "Finishes"
	// Stalls means that some pod cannot be created, but that no running pod is lost.
	Stalls Outcome = "Stalls"
	// Loses means that running pods are taken away and cannot be replaced.
	Loses Outcome = "Loses"
)

// Forecast is the course of a change. When it Finishes, only Kind, Name and Outcome are set.
type Forecast struct {
	Kind    workload.Kind
	Name    string
	Outcome Outcome

	// Wanted is how many pods the workload asks for, and Running how many run now.
	Wanted  int64
	Running int64
	// Pods is how many it has when it gets stuck, and Updated how many of those have the new template.
	Pods    int64
	Updated int64
	// Lost is how many fewer run by then, leaving aside any that a scale-down removes.
	Lost int64
	// AtMost is set where timing decides how many are lost: between one and Lost.
	AtMost bool
	// OnDelete is set where the loss comes only once someone deletes a pod.
	OnDelete bool
	// Unproven is set where the loss depends on an operator that may act otherwise.
	Unproven bool
	// Avoidable is set where refusing the change would prevent the loss and block no repair:
	// it is neither just a change of scale nor a rollback to a template that is running.
	Avoidable bool

	// Obstacles keep the new pod from running however much quota is free.
	Obstacles []string
	Shortages []Shortage
}

// Shortage is one resource of one quota that is too small for the change.
type Shortage struct {
	Quota    string
	Resource v1.ResourceName
	Hard     resource.Quantity
	Used     resource.Quantity
	// Each is what one new pod takes, with its new claims, or else 1 for the new revision.
	Each resource.Quantity
	// ForRevision is set where a ReplicaSet or ControllerRevision takes the resource, and no pod does.
	ForRevision bool
	// ForJob is set where a CronJob's next Job does.
	ForJob bool
	// Least is the smallest hard limit with which the change would finish.
	Least resource.Quantity
}

func (s Shortage) String() string {
	taker := "each new pod"
	if s.ForRevision {
		taker = "the new revision"
	} else if s.ForJob {
		taker = "its next Job"
	}
	return fmt.Sprintf("quota %s has too little %s (hard %s, used %s, %s %s): the least that would do is %s",
		s.Quota, s.Resource, &s.Hard, &s.Used, taker, &s.Each, &s.Least)
}

// Summary says what would happen.
func (f Forecast) Summary() string {
	subject := fmt.Sprintf("%s %s", f.Kind, f.Name)
	switch {
	case f.Outcome == Finishes:
		return subject + " fits its quota"
	case f.Outcome == Loses && f.Unproven:
		return subject + " may lose " + f.loss()
	case f.Outcome == Loses:
		return subject + " would lose " + f.loss()
	case f.Wanted == 1 && f.Pods == 0:
		return subject + " would stall without the one pod it wants"
	case f.Wanted == 1:
		return subject + " would stall with its only pod not updated, and not lose it"
	case f.Pods > f.Updated && f.Pods >= f.Wanted:
		return fmt.Sprintf("%s would stall with %d of %d pods updated, losing none", subject, f.Updated, f.Wanted)
	}
	return fmt.Sprintf("%s would stall with %d of the %d pods it wants", subject, f.Pods, f.Wanted)
}

func (f Forecast) loss() string {
	loss := fmt.Sprintf("%d of its %d running pods", f.Lost, f.Running)
	switch {
	case f.Running == 1:
		loss = "its only running pod"
	case f.AtMost:
		loss = "up to " + loss
	}
	if f.OnDelete {
		loss += " as pods are deleted"
	}
	return loss + ", with no replacement"
}

// Causes say why, one to a line.
func (f Forecast) Causes() []string {
	causes := slices.Clone(f.Obstacles)
	for _, s := range f.Shortages {
		causes = append(causes, s.String())
	}
	return causes
}

// String is the whole answer on one line.
func (f Forecast) String() string {
	if f.Outcome == Finishes {
		return f.Summary()
	}
	return f.Summary() + ": " + strings.Join(f.Causes(), "; ")
}
