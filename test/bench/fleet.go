package main

import (
	"context"
	"encoding/json"
	"fmt"
	"path"
	"time"

	"golang.org/x/sync/errgroup"
	coordinationv1 "k8s.io/api/coordination/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"headroom.internal/headroom/internal/base/names"
	"headroom.internal/headroom/pkg/apis/nodefacts/v1alpha1"
	"headroom.internal/headroom/test/cluster"
)

// A fleet is a cluster of machines that are only API objects. It does the part of their kubelets and agents.
type fleet struct {
	*cluster.Cluster
	machines []*machine
}

// inParallel calls do for each number below count, until one call fails.
func inParallel(ctx context.Context, count int, do func(context.Context, int) error) error {
	group, working := errgroup.WithContext(ctx)
	group.SetLimit(16)
	for i := 0; i < count && working.Err() == nil; i++ {
		group.Go(func() error { return do(working, i) })
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return ctx.Err()
}

// grow adds machines until there are this many. They have no facts until publish.
func (f *fleet) grow(ctx context.Context, nodes, residents int) error {
	before := len(f.machines)
	for i := before; i < nodes; i++ {
		f.machines = append(f.machines, newMachine(i, residents))
	}
	return inParallel(ctx, nodes-before, func(ctx context.Context, i int) error { return f.add(ctx, f.machines[before+i]) })
}

func (f *fleet) add(ctx context.Context, m *machine) error {
	if _, err := f.AddBareNode(ctx, m.name, nil, allocatable()); err != nil {
		return err
	}
	for _, resident := range m.residents {
		pods := f.Client.CoreV1().Pods(resident.Namespace)
		pod, err := pods.Create(ctx, resident, metav1.CreateOptions{})
		if err != nil {
			return err
		}
		resident.UID = pod.UID
		pod.Status.Phase, pod.Status.StartTime = v1.PodRunning, new(metav1.Now())
		if _, err := pods.UpdateStatus(ctx, pod, metav1.UpdateOptions{}); err != nil {
			return err
		}
	}
	// It outlasts the benchmark, so that the work of renewing it is needed only while a scheduler is measured.
	_, err := f.Client.CoordinationV1().Leases(v1.NamespaceNodeLease).Create(ctx, &coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{Name: m.name, Labels: map[string]string{names.AgentLeaseLabel: "true"}},
		Spec:       heldForADay(m.name),
	}, metav1.CreateOptions{})
	return err
}

func heldForADay(holder string) coordinationv1.LeaseSpec {
	return coordinationv1.LeaseSpec{HolderIdentity: &holder, LeaseDurationSeconds: new(int32(24 * 3600)), RenewTime: new(metav1.NowMicro())}
}

// publish replaces every machine's facts with those for this many zones.
func (f *fleet) publish(ctx context.Context, zones int) error {
	collection := path.Join("/apis", v1alpha1.SchemeGroupVersion.String(), cluster.Facts.Resource)
	api := f.Client.Discovery().RESTClient()
	return inParallel(ctx, len(f.machines), func(ctx context.Context, i int) error {
		m := f.machines[i]
		body, err := json.Marshal(v1alpha1.NodeFacts{
			TypeMeta:   metav1.TypeMeta{APIVersion: v1alpha1.SchemeGroupVersion.String(), Kind: "NodeFacts"},
			ObjectMeta: metav1.ObjectMeta{Name: m.name, ResourceVersion: m.factsVersion},
			Spec:       m.facts(zones),
		})
		if err != nil {
			return err
		}
		request := api.Post().AbsPath(collection)
		if m.factsVersion != "" {
			request = api.Put().AbsPath(collection, m.name)
		}
		// The metadata alone is much cheaper to send back than the whole object.
		body, err = request.SetHeader("Accept", "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1").
			SetHeader("Content-Type", "application/json").Body(body).DoRaw(ctx)
		if err != nil {
			return fmt.Errorf("publishing the facts of %s: %w: %s", m.name, err, body)
		}
		var written metav1.PartialObjectMetadata
		err = json.Unmarshal(body, &written)
		m.factsVersion = written.ResourceVersion
		return err
	})
}

// renewLeases renews each Lease once a minute, as agents do, until the context ends.
func (f *fleet) renewLeases(ctx context.Context) error {
	tick := time.NewTicker(time.Minute / time.Duration(len(f.machines)))
	defer tick.Stop()
	renewals, ctx := errgroup.WithContext(ctx)
	for i := 0; ; i++ {
		select {
		case <-ctx.Done():
			return renewals.Wait()
		case <-tick.C:
		}
		renewals.Go(func() error {
			patch := fmt.Appendf(nil, `{"spec":{"renewTime":%q}}`, time.Now().Format(metav1.RFC3339Micro))
			_, err := f.Client.CoordinationV1().Leases(v1.NamespaceNodeLease).
				Patch(context.WithoutCancel(ctx), f.machines[i%len(f.machines)].name, types.MergePatchType, patch, metav1.PatchOptions{})
			return err
		})
	}
}
