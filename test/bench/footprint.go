package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"text/tabwriter"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/cert"
	appsdefaults "k8s.io/kubernetes/pkg/apis/apps/v1"

	"headroom.internal/headroom/test/bench/standin"
	"headroom.internal/headroom/test/cluster/programs"
	"headroom.internal/headroom/test/objects"
)

// Every podsPerDeployment pods belong to one Deployment, which has kept this many ReplicaSets.
const podsPerDeployment, revisions = 10, 3

// footprint measures the peak memory of the programs that watch the whole cluster, while its pods come and go.
func footprint(ctx context.Context, o options) error {
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 3, ' ', 0)
	fmt.Fprintln(table, "Nodes\tPods\tScheduler, MiB\tGuard, MiB")
	for _, nodes := range o.nodes {
		full, _ := parseWorkload("full")
		s := scenario{full, nodes, o.zones[0], cmp.Or(o.residents, busyResidents)}
		scheduler, guard, err := peaks(ctx, s, o)
		if err != nil {
			return errors.Join(err, table.Flush())
		}
		fmt.Fprintf(table, "%d\t%d\t%.0f\t%.0f\n", nodes, nodes*s.residents, scheduler, guard)
	}
	return table.Flush()
}

func peaks(ctx context.Context, s scenario, o options) (schedulerMiB, guardMiB float64, err error) {
	machines := s.machines()
	owners := deploy(machines)
	c, err := enter(ctx, headroom, s.workload, machines)
	if err != nil {
		return 0, 0, err
	}
	defer c.leave()
	for _, owner := range owners {
		c.Put(owner)
	}
	guard, err := startProcess(ctx, programs.Guard, c.Server, guardArgs)
	if err != nil {
		return 0, 0, err
	}
	defer guard.kill()
	if err := wait.PollUntilContextTimeout(guard.alive, time.Second, patience, false, func(context.Context) (bool, error) {
		_, err := guard.get("/readyz")
		return err == nil, nil
	}); err != nil {
		return 0, 0, fmt.Errorf("waiting for the guard: %w", errors.Join(err, context.Cause(guard.alive)))
	}
	for range o.rounds {
		if err := c.turn(c.alive, o.pods); err != nil {
			return 0, 0, err
		}
	}
	schedulerMiB, schedulerErr := c.peakMiB()
	guardMiB, guardErr := guard.peakMiB()
	return schedulerMiB, guardMiB, errors.Join(schedulerErr, guardErr)
}

func guardArgs(dir string, port int) ([]string, error) {
	certificate, key, err := cert.GenerateSelfSignedCertKey("localhost", nil, nil)
	return []string{"--kubeconfig=kubeconfig", fmt.Sprint("--listen-address=127.0.0.1:", port), "--tls-cert-file=tls.crt", "--tls-private-key-file=tls.key"},
		errors.Join(err, os.WriteFile(filepath.Join(dir, "tls.crt"), certificate, 0o600), os.WriteFile(filepath.Join(dir, "tls.key"), key, 0o600))
}

// deploy gives the machines' pods owners, and returns those.
func deploy(machines []*machine) (owners []standin.Object) {
	for _, m := range machines {
		for pods := range slices.Chunk(m.pods, podsPerDeployment) {
			spec := *pods[0].Spec.DeepCopy()
			spec.NodeName = ""
			d := objects.Deployment(pods[0].Name, int32(len(pods)), spec)
			d.Namespace, d.UID = pods[0].Namespace, uuid.NewUUID()
			appsdefaults.SetObjectDefaults_Deployment(d)
			owners = append(owners, d)
			var current *appsv1.ReplicaSet
			for revision := range revisions {
				current = &appsv1.ReplicaSet{
					ObjectMeta: metav1.ObjectMeta{Namespace: d.Namespace, Name: fmt.Sprint(d.Name, "-", revision), UID: uuid.NewUUID(),
						OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(d, appsv1.SchemeGroupVersion.WithKind("Deployment"))}},
					Spec: appsv1.ReplicaSetSpec{Replicas: new(int32(0)), Selector: d.Spec.Selector, Template: d.Spec.Template},
				}
				owners = append(owners, current)
			}
			current.Spec.Replicas = d.Spec.Replicas
			for _, pod := range pods {
				pod.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(current, appsv1.SchemeGroupVersion.WithKind("ReplicaSet"))}
			}
		}
	}
	return owners
}
