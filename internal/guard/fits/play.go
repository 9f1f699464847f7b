package fits

import (
	"context"
	"fmt"
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/client-go/tools/pager"

	"headroom.internal/headroom/internal/simulate"
	"headroom.internal/headroom/internal/state/preview"
	"headroom.internal/headroom/internal/state/stock"
)

// play tells for each trial whether all its replicas find a node.
func (a *Answerer) play(ctx context.Context, namespace string, q *preview.Question) ([]bool, error) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	cluster, leaving := a.copyCluster(namespace, q)
	if err := a.readObjects(ctx, namespace, q, &cluster); err != nil {
		return nil, err
	}
	simulator, err := simulate.New(ctx, cluster)
	if err != nil {
		return nil, err
	}
	fits := make([]bool, len(q.Trials))
	for i := range q.Trials {
		fits[i] = playTrial(ctx, simulator, &q.Trials[i], leaving)
	}
	return fits, simulator.Err()
}

// playTrial follows the script that the plugin has written into the question.
func playTrial(ctx context.Context, simulator *simulate.Simulator, trial *preview.Trial, leaving map[types.UID]*v1.Pod) bool {
	pods := func(uids []types.UID) (found []*v1.Pod) {
		for _, uid := range uids {
			if pod := leaving[uid]; pod != nil {
				found = append(found, pod)
			}
		}
		return found
	}
	run := simulator.Start(&simulate.Script{Leaving: pods(trial.Leaving), Steps: len(trial.Replicas), Step: func(n int) simulate.Step {
		pod, replica := trial.Model, trial.Replicas[n]
		// The claims of its ephemeral volumes are named after it.
		pod.Name = string(uuid.NewUUID())
		if replica.Volumes != nil {
			pod.Spec.Volumes = replica.Volumes
		}
		return simulate.Step{Leaving: pods(replica.Leaving), Pod: &pod, Claims: replica.Claims}
	}})
	run.Play(ctx, run.Steps, func(ctx context.Context, step simulate.Step) bool {
		simulator.Prepare(step)
		return simulator.Place(ctx, step.Pod) != ""
	})
	return run.Done()
}

// copyCluster also finds the pods that the question takes away. Those of other namespaces stay.
func (a *Answerer) copyCluster(namespace string, q *preview.Question) (cluster simulate.Cluster, leaving map[types.UID]*v1.Pod) {
	named := sets.New[types.UID]()
	for _, trial := range q.Trials {
		named.Insert(trial.Leaving...)
		for _, replica := range trial.Replicas {
			named.Insert(replica.Leaving...)
		}
	}
	leaves := func(pod *v1.Pod) bool { return pod.Namespace == namespace && named.Has(pod.UID) }

	cluster, leaving = simulate.Cluster{Profiles: a.Profiles(), RuntimeClasses: a.RuntimeClasses}, map[types.UID]*v1.Pod{}
	for _, name := range slices.Sorted(slices.Values(a.Nodes.ListKeys())) {
		node := simulate.Node{Object: a.State.Node(name), Pods: a.State.PodsOn(name), Knowledge: a.State.Reports.Get(name)}
		if node.Object == nil {
			continue
		}
		cluster.Nodes = append(cluster.Nodes, node)
		for _, pod := range node.Pods {
			if leaves(pod) {
				leaving[pod.UID] = pod
			}
		}
	}
	cluster.Nominees = slices.DeleteFunc(slices.Concat(slices.Collect(maps.Values(a.State.Nominees()))...), leaves)
	for _, claim := range q.Claims {
		cluster.Applied = append(cluster.Applied, claim)
	}
	return cluster, leaving
}

// readObjects lists what the guard does not cache, as far as the question's pods make the filters look at it.
func (a *Answerer) readObjects(ctx context.Context, namespace string, q *preview.Question, cluster *simulate.Cluster) error {
	var models []*v1.Pod
	for _, trial := range q.Trials {
		for _, replica := range trial.Replicas {
			if replica.Volumes != nil {
				trial.Model.Spec.Volumes = replica.Volumes
				break
			}
		}
		models = append(models, &trial.Model)
	}
	needs, r := simulate.NeedsOf(models), &reader{}
	// Another pod's anti-affinity may select namespaces by their labels.
	r.list(ctx, fields.OneTermEqualSelector(metav1.ObjectNameField, namespace).String(), stock.NewListing("namespaces", a.Client.CoreV1().Namespaces().List))
	if needs.Volumes {
		r.list(ctx, "", stock.VolumeListings(a.Client)...)
	}
	api := a.Client.ResourceV1()
	if needs.DeviceClasses() {
		r.list(ctx, "", stock.NewListing("deviceclasses", api.DeviceClasses().List))
	}
	var classes []*resourcev1.DeviceClass
	for _, object := range r.objects {
		if class, ok := object.(*resourcev1.DeviceClass); ok {
			classes = append(classes, class)
		}
	}
	if needs.Devices(classes) {
		r.list(ctx, "", stock.DeviceListings(a.Client)...)
		templates := &reader{err: r.err}
		templates.list(ctx, "", stock.NewListing("resourceclaimtemplates", api.ResourceClaimTemplates(namespace).List))
		cluster.Applied, r.err = append(cluster.Applied, templates.objects...), templates.err
	}
	cluster.Objects = r.objects
	return r.err
}

// reader collects lists, and stops at the first failure.
type reader struct {
	objects []runtime.Object
	err     error
}

func (r *reader) list(ctx context.Context, selector string, listings ...stock.Listing) {
	for _, listing := range listings {
		if r.err != nil {
			return
		}
		// At this version the API server answers from its cache, and spares etcd.
		options := metav1.ListOptions{ResourceVersion: "0", FieldSelector: selector}
		err := pager.New(listing.List).EachListItem(ctx, options, func(object runtime.Object) error {
			r.objects = append(r.objects, object)
			return nil
		})
		if err != nil && !apierrors.IsNotFound(err) {
			r.err = fmt.Errorf("listing %s: %w", listing.Resource, err)
		}
	}
}
