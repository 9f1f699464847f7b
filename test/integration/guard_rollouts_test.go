package integration

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	v1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	quotav1 "k8s.io/apiserver/pkg/quota/v1"
	"k8s.io/client-go/tools/cache"
	resourcehelper "k8s.io/component-helpers/resource"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"headroom.internal/headroom/test/cluster"
	"headroom.internal/headroom/test/harness"
	"headroom.internal/headroom/test/objects"
)

var (
	rolloutCount = flag.Uint64("rollouts", 10, "how many random rollouts TestGuardForecastsRandomRollouts plays")
	rolloutSeed  = flag.Uint64("rollout-seed", 1, "the seed of the first of them")
)

// stuckAfter is how long pods must stay as they are for a rollout to count as stuck.
const stuckAfter = 5 * time.Second

func TestGuardForecastsRandomRollouts(t *testing.T) {
	t.Parallel()
	e := harness.Own(t, cluster.Options{
		LostNodeAfter: time.Hour,
		// A creation that fails after admission stays charged until the next recount.
		ControllerArgs: []string{"--resource-quota-sync-period=15s"},
	})
	e.Guard(cluster.GuardOptions{Args: []string{"--mode=warn"}})
	e.Must(e.Cluster.BePatientWithGuard(e.Ctx))
	e.Create(&nodev1.RuntimeClass{
		ObjectMeta: metav1.ObjectMeta{Name: "vm"}, Handler: "vm", Overhead: &nodev1.Overhead{PodFixed: objects.Resources("cpu=1")},
	})
	for i := range maxRolloutPods {
		_, err := e.Cluster.AddBareNode(e.Ctx, fmt.Sprint("node-", i), map[string]string{"rank": fmt.Sprint(i)}, objects.Resources("cpu=1000 memory=4000Gi"))
		e.Must(err)
	}
	pods := startPodRunner(e)

	var tally sync.Mutex
	outcomes := map[string]int{}
	t.Cleanup(func() { t.Log("outcomes:", outcomes) })
	// Subtests of their own would each take one of the package's few parallel slots.
	var games errgroup.Group
	games.SetLimit(20)
	for seed := *rolloutSeed; seed < *rolloutSeed+*rolloutCount; seed++ {
		games.Go(func() error {
			t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
				for range 5 {
					outcome := playRollout(e.Join(t), pods, randomRollout(seed))
					tally.Lock()
					outcomes[outcome]++
					tally.Unlock()
					if outcome != quotaLeaked {
						return
					}
				}
				t.Error("the cluster's quota let too much through every time")
			})
			return nil
		})
	}
	e.Must(games.Wait())
}

// quotaLeaked voids a game. A recount from a stale cache can undo a charge, and so admit a pod too many.
const quotaLeaked = "replayed"

func playRollout(e *harness.Env, runner *podRunner, r rolloutGame) string {
	e.Create(r.before...)
	e.WaitPods("app", r.from, "running", objects.Running)
	var all []*v1.Pod
	e.Eventually("the neighbour to run", func() error {
		if all = e.Pods(""); slices.ContainsFunc(all, func(pod *v1.Pod) bool { return !objects.Running(pod) }) {
			return errors.New("it does not")
		}
		return nil
	})
	used := limitsOf(all)
	quota := r.quota(used)
	e.Create(quota)
	// The controller's first count comes from a cache, which may lack the newest pod.
	e.Eventually("the quota to count every pod", func() error {
		if e.Get(quota); r.governed && !quotav1.Equals(quota.Status.Used, quotav1.Mask(used, quotav1.ResourceNames(quota.Spec.Hard))) {
			return fmt.Errorf("it counts %v", quota.Status.Used)
		}
		return nil
	})
	// Once the guard knows this last quota and every pod, its caches are current.
	e.Create(objects.Quota("barrier", "requests.example.com/probe=0"))
	running := fmt.Sprintf("of its %d running pods", r.from)
	if r.from == 1 {
		running = "its only running pod"
	}
	awaitGuard(e, running+".*quota barrier", func(e *harness.Env) error { return e.TryUpdate(r.workload, r.probe, client.DryRunAll) })

	said := guardSays(e, func(e *harness.Env) error { return e.TryUpdate(r.workload, r.update) })
	e.T.Logf("%s; quota %v; the guard: %s", r.summary, quota.Spec.Hard, said)
	outcome, holds := r.readForecast(e, said)

	var last sets.Set[types.UID]
	var since time.Time
	e.Eventually("the rollout to end as forecast", func() error {
		now, updated := sets.New[types.UID](), 0
		for _, pod := range e.Pods("app") {
			if !objects.Running(pod) {
				return fmt.Errorf("%s is not running yet", pod.Name)
			}
			if now.Insert(pod.UID); pod.Spec.Containers[0].Image == updatedImage {
				updated++
			}
		}
		if !now.Equal(last) {
			last, since = now, time.Now()
		}
		switch {
		case r.governed && runner.exceeded(e.Namespace, quota.Spec.Hard):
			outcome = quotaLeaked
		case !holds(len(now), updated):
			return fmt.Errorf("%d pods run, of which %d are updated", len(now), updated)
		case outcome != "finishes" && time.Since(since) < stuckAfter:
			return errors.New("it may still be moving")
		}
		return nil
	})
	if outcome == "stalls" || outcome == "loses" {
		// The controllers' events would say the same, but are dropped under load.
		e.Eventually("another updated pod to be refused", func() error {
			if err := dryRunCreate(objects.Pod("another", r.updated))(e); !apierrors.IsForbidden(err) {
				return fmt.Errorf("creating one gives %w", cmp.Or(err, errors.New("no error")))
			}
			return nil
		})
	}
	return outcome
}

// readForecast turns the guard's words into a check on the pods that run in the end.
func (r rolloutGame) readForecast(e *harness.Env, said string) (outcome string, holds func(pods, updated int) bool) {
	inFigures := strings.NewReplacer("its only running pod", "1 of its 1", "its only pod not updated", "0 of 1 pods updated",
		"without the one pod", "with 0 of the 1").Replace(said)
	number := func(pattern string) (int, bool) {
		match := regexp.MustCompile(pattern).FindStringSubmatch(inFigures)
		if match == nil {
			return 0, false
		}
		n, err := strconv.Atoi(match[1])
		return n, err == nil
	}
	whole := min(r.from, r.to)
	if said == "passed" {
		return "finishes", func(pods, updated int) bool { return pods == r.to && updated == r.to-r.partition }
	}
	if n, ok := number(`would lose (\d+) of`); ok {
		return "loses", func(pods, _ int) bool { return pods == whole-n }
	}
	if n, ok := number(`would lose up to (\d+) of`); ok {
		return "loses", func(pods, _ int) bool { return whole-n <= pods && pods < whole }
	}
	if n, ok := number(`would stall with (\d+) of \d+ pods updated`); ok {
		return "stalls", func(pods, updated int) bool { return pods >= whole && updated == n }
	}
	if n, ok := number(`would stall with (\d+) of the`); ok {
		return "stalls", func(pods, _ int) bool { return pods >= whole && pods == n }
	}
	e.T.Fatalf("the guard's answer is no forecast: %s", said)
	return "", nil
}

// limitsOf is what pods count for under the keys that the games' quotas have.
func limitsOf(pods []*v1.Pod) v1.ResourceList {
	sum := objects.Resources(fmt.Sprint("limits.cpu=0 limits.memory=0 pods=", len(pods)))
	for _, pod := range pods {
		limits := resourcehelper.PodLimits(pod, resourcehelper.PodResourcesOptions{})
		sum = quotav1.Add(sum, v1.ResourceList{v1.ResourceLimitsCPU: *limits.Cpu(), v1.ResourceLimitsMemory: *limits.Memory()})
	}
	return sum
}

// podRunner stands in for schedulers and kubelets, which have no part in quota: it marks every pod ready.
type podRunner struct {
	mu   sync.Mutex
	pods map[string][]*v1.Pod
	// peak is, by namespace, the most that was in use just after an updated pod was admitted.
	peak map[string]v1.ResourceList
}

func startPodRunner(e *harness.Env) *podRunner {
	r := &podRunner{pods: map[string][]*v1.Pod{}, peak: map[string]v1.ResourceList{}}
	const ready = `{"status":{"phase":"Running","conditions":[{"type":"Ready","status":"True"}]}}`
	_, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: cache.NewListWatchFromClient(e.Cluster.Client.CoreV1().RESTClient(), "pods", v1.NamespaceAll, fields.Everything()),
		ObjectType:    &v1.Pod{},
		Handler: cache.ResourceEventHandlerFuncs{
			AddFunc: func(object any) {
				pod := object.(*v1.Pod)
				r.mu.Lock()
				defer r.mu.Unlock()
				r.pods[pod.Namespace] = append(r.pods[pod.Namespace], pod)
				if pod.Spec.Containers[0].Image == updatedImage {
					r.peak[pod.Namespace] = quotav1.Max(r.peak[pod.Namespace], limitsOf(r.pods[pod.Namespace]))
				}
				go func() {
					// It fails if the pod is gone. Otherwise the game's wait says which pod does not run.
					_, _ = e.Cluster.Client.CoreV1().Pods(pod.Namespace).Patch(e.Ctx, pod.Name, types.MergePatchType, []byte(ready), metav1.PatchOptions{}, "status")
				}()
			},
			DeleteFunc: func(object any) {
				if gone, ok := object.(*v1.Pod); ok {
					r.mu.Lock()
					defer r.mu.Unlock()
					r.pods[gone.Namespace] = slices.DeleteFunc(r.pods[gone.Namespace], func(pod *v1.Pod) bool { return pod.UID == gone.UID })
				}
			},
		},
	})
	go informer.RunWithContext(e.Ctx)
	return r
}

func (r *podRunner) exceeded(namespace string, hard v1.ResourceList) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	within, _ := quotav1.LessThanOrEqual(r.peak[namespace], hard)
	return !within
}
