package uninstall

import (
	"context"
	"fmt"
	"io"
	"math"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"

	"headroom.internal/headroom/internal/base/names"
	"headroom.internal/headroom/internal/cli/answer"
	"headroom.internal/headroom/internal/cli/installed"
	"headroom.internal/headroom/internal/cli/source"
	"headroom.internal/headroom/internal/cli/words"
)

const (
	pollInterval = time.Second
	// patience is how long a wait may go without one more object disappearing.
	patience = 2 * time.Minute
)

// remover deletes parts, and waits until they have gone.
type remover struct {
	*source.Cluster
	progress io.Writer
	// stuck tells of what was left, such as Headroom's pods that were not waited for.
	stuck []answer.Step
}

// rehearse tries every deletion as a dry run, so that a missing right does not leave half an install.
func (r *remover) rehearse(ctx context.Context, parts []part, agents int) error {
	dryRun := metav1.DeleteOptions{DryRun: []string{metav1.DryRunAll}}
	for _, p := range parts {
		if err := r.delete(ctx, p, dryRun); err != nil {
			return err
		}
	}
	return r.deleteAgentLeases(ctx, agents, dryRun)
}

func (r *remover) delete(ctx context.Context, p part, options metav1.DeleteOptions) error {
	options.PropagationPolicy = new(metav1.DeletePropagationBackground) // A Job's default would orphan its pods.
	if err := p.client(r.Cluster, p.Namespace).Delete(ctx, p.Name, options); err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("deleting %s: %w", p.ref(), err)
	}
	return nil
}

func (r *remover) deleteAgentLeases(ctx context.Context, agents int, options metav1.DeleteOptions) error {
	// One request for thousands of Leases could outlast the API server's timeout.
	page := agentLeases
	page.Limit = 250
	for ; agents > 0; agents = countAgentLeases(ctx, r.Cluster) {
		if err := leases.client(r.Cluster, v1.NamespaceNodeLease).DeleteCollection(ctx, options, page); err != nil {
			return fmt.Errorf("deleting the agents' Leases: %w", err)
		}
		if options.DryRun != nil || agents <= int(page.Limit) {
			break
		}
	}
	return r.Err()
}

func (r *remover) remove(ctx context.Context, parts []part) error {
	for _, p := range parts {
		if err := r.delete(ctx, p, metav1.DeleteOptions{}); err != nil {
			return err
		}
	}
	return r.await(ctx, "object", func() (left []string) {
		parts = slices.DeleteFunc(slices.Clone(parts), func(p part) bool {
			now := p.named(ctx, r.Cluster, p.Namespace, p.Name)
			return len(now) == 0 || now[0].UID != p.UID
		})
		for _, p := range parts {
			left = append(left, p.ref().String())
		}
		return left
	})
}

// removeRest removes all but the webhooks. The programs end while they still have their rights, and so end cleanly.
func (r *remover) removeRest(ctx context.Context, parts []part) error {
	homes, programs := sets.New[string](), 0
	for _, p := range parts {
		if p.Namespace != "" {
			homes.Insert(p.Namespace)
		}
		if p.stage == stagePrograms {
			programs++
		}
	}
	if err := r.remove(ctx, parts[:programs]); err != nil {
		return err
	}
	for _, namespace := range sets.List(homes) {
		if err := r.awaitPods(ctx, namespace); err != nil {
			return err
		}
	}
	if err := r.remove(ctx, parts[programs:]); err != nil {
		return err
	}
	return r.removeRecords(ctx)
}

// removeRecords removes what the programs write on Leases, nodes and pods. They must have ended, or they would write it again.
func (r *remover) removeRecords(ctx context.Context) error {
	if err := r.remove(ctx, leases.named(ctx, r.Cluster, metav1.NamespaceSystem, names.SchedulerLease)); err != nil {
		return err
	}
	if err := r.deleteAgentLeases(ctx, countAgentLeases(ctx, r.Cluster), metav1.DeleteOptions{}); err != nil {
		return err
	}
	for _, stock := range leases.named(ctx, r.Cluster, metav1.NamespaceSystem, names.StockSchedulerLease) {
		if _, published := stock.Annotations[names.ProfilesAnnotation]; published {
			patch := fmt.Appendf(nil, `{"metadata":{"annotations":{%q:null}}}`, names.ProfilesAnnotation)
			if _, err := leases.client(r.Cluster, stock.Namespace).Patch(ctx, stock.Name, types.MergePatchType, patch, metav1.PatchOptions{}); err != nil {
				return fmt.Errorf("removing Headroom's annotation from %s: %w", stock.ref(), err)
			}
		}
	}
	return r.removeScaleUpMarks(ctx)
}

// awaitPods waits for the programs' pods to end, but not for one that is overdue, as on a node that is down.
func (r *remover) awaitPods(ctx context.Context, namespace string) error {
	pods, began := partKind{resource: "pods"}.client(r.Cluster, namespace), time.Now()
	var overdue []string
	err := r.await(ctx, "pod", func() (left []string) {
		overdue = nil
		source.Each(ctx, r.Cluster, source.Read{Resource: "pods"}, pods.List, installed.Select(installed.Scheduler, installed.Agent, installed.Guard),
			func(pod *metav1.PartialObjectMetadata) {
				switch {
				case installed.ComponentOf(pod) == "":
				case pod.DeletionTimestamp != nil && r.Now.Add(time.Since(began)).After(pod.DeletionTimestamp.Add(10*time.Second)):
					overdue = append(overdue, pod.Name)
				default:
					left = append(left, pod.Name)
				}
			})
		return left
	})
	if len(overdue) > 0 {
		r.stuck = append(r.stuck, answer.Step{
			Text:    "Still Terminating, perhaps on a node that is down: " + words.AFew(overdue) + ". Such a pod has no rights left, and goes with its node's return or deletion.",
			Command: r.Kubectl(namespace, "headroom", "why", overdue[0]),
		})
	}
	return err
}

// await polls until nothing is left.
func (r *remover) await(ctx context.Context, noun string, remaining func() []string) error {
	fewest, since, polls := math.MaxInt, time.Now(), 0
	return wait.PollUntilContextCancel(ctx, pollInterval, true, func(context.Context) (bool, error) {
		left := remaining()
		if len(left) < fewest {
			fewest, since = len(left), time.Now()
		}
		switch polls++; {
		case len(left) == 0 || r.Err() != nil:
			return true, r.Err()
		case time.Since(since) > patience:
			return false, fmt.Errorf("still there after %s: %s", patience, words.AFew(left))
		case polls%10 == 2:
			fmt.Fprintf(r.progress, "Waiting for %s to go\n", words.Count(len(left), noun))
		}
		return false, nil
	})
}

// removeLeftovers follows Helm's own deletions, which miss whatever the programs have made for themselves.
func removeLeftovers(ctx context.Context, c *source.Cluster) answer.Uninstall {
	workloads := slices.Concat(deployments.labelled(ctx, c), daemonSets.labelled(ctx, c))
	failIfPartial(c)
	if c.Err() != nil || slices.ContainsFunc(workloads, func(p part) bool { return p.DeletionTimestamp == nil }) {
		return answer.Uninstall{}
	}
	r := remover{Cluster: c, progress: io.Discard}
	c.Fail(r.awaitPods(ctx, metav1.NamespaceAll))
	parts := slices.DeleteFunc(secrets.named(ctx, c, c.Namespace, names.Guard), func(p part) bool { return installed.ComponentOf(p) == "" })
	parts = append(parts, leases.named(ctx, c, metav1.NamespaceSystem, names.SchedulerLease)...)
	a := answer.Uninstall{Parts: refs(parts), Removed: len(parts), AgentLeases: countAgentLeases(ctx, c)}
	if c.Err() == nil {
		c.Fail(r.remove(ctx, parts))
		c.Fail(r.removeRecords(ctx))
	}
	a.Steps = r.stuck
	return a
}
