// Package objects builds small pods and workloads for the tests and the demo.
// Each function returns a plain API object, to be edited further at will.
package objects

import (
	"fmt"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// The embedded cluster's runtime runs nothing, and acts on an image's name.
const (
	// Image runs until it is stopped, as does any image not named here.
	Image = "app:1"
	// CompletingImage exits with 0 at once, as an init container or a Job should.
	CompletingImage = "completes:1"
	// OOMKilledImage is killed for its memory at once, each time it starts.
	OOMKilledImage = "oom-killed:1"
	// HungryImage is OOMKilledImage under a memory limit of less than 200Mi, or with neither limit nor request. Otherwise it runs.
	HungryImage = "hungry:1"
)

// AppLabel carries the name of the workload, or bare pod, on its pods.
const AppLabel = "app"

// Resources reads a list such as "cpu=2 memory=1Gi example.com/nic=1". It panics on a mistake.
func Resources(list string) v1.ResourceList {
	resources := v1.ResourceList{}
	for _, item := range strings.Fields(list) {
		name, amount, _ := strings.Cut(item, "=")
		resources[v1.ResourceName(name)] = resource.MustParse(amount)
	}
	return resources
}

// Burstable is a container with these requests and no limits.
func Burstable(requests string) v1.Container {
	return v1.Container{Image: Image, Resources: v1.ResourceRequirements{Requests: Resources(requests)}}
}

// Guaranteed is a container with these limits and equal requests. Unless listed, cpu is 1 and memory 256Mi.
func Guaranteed(limits string) v1.Container {
	resources := Resources("cpu=1 memory=256Mi " + limits)
	return v1.Container{Image: Image, Resources: v1.ResourceRequirements{Limits: resources, Requests: resources.DeepCopy()}}
}

// Init names a container and makes it finish, for use among a pod's init containers.
func Init(name string, container v1.Container) v1.Container {
	container.Name, container.Image = name, CompletingImage
	return container
}

// Sidecar names a container and makes it keep running, for use among a pod's init containers.
func Sidecar(name string, container v1.Container) v1.Container {
	container.Name, container.RestartPolicy = name, new(v1.ContainerRestartPolicyAlways)
	return container
}

// Spec is a pod of these containers, or of one small one. Unnamed containers become app, app-2 and so on.
func Spec(containers ...v1.Container) v1.PodSpec {
	if len(containers) == 0 {
		containers = []v1.Container{Burstable("cpu=100m")}
	}
	spec := v1.PodSpec{TerminationGracePeriodSeconds: new(int64(1))}
	for i, container := range containers {
		switch {
		case container.Name != "":
		case i == 0:
			container.Name = "app"
		default:
			container.Name = fmt.Sprint("app-", i+1)
		}
		spec.Containers = append(spec.Containers, container)
	}
	return spec
}

func named(name string) metav1.ObjectMeta { return metav1.ObjectMeta{Name: name, Labels: labels(name)} }

func labels(name string) map[string]string { return map[string]string{AppLabel: name} }

func selector(name string) *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchLabels: labels(name)}
}

func template(name string, spec v1.PodSpec) v1.PodTemplateSpec {
	return v1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: labels(name)}, Spec: *spec.DeepCopy()}
}

// Pod is a bare pod. Like the other objects it has no namespace yet.
func Pod(name string, spec v1.PodSpec) *v1.Pod {
	return &v1.Pod{ObjectMeta: named(name), Spec: *spec.DeepCopy()}
}

// HiddenPod is a static pod that the API never shows, because its namespace does not exist.
func HiddenPod(name string, containers ...v1.Container) *v1.Pod {
	pod := Pod(name, Spec(containers...))
	pod.Namespace = "missing"
	return pod
}

// Deployment has the default strategy.
func Deployment(name string, replicas int32, spec v1.PodSpec) *appsv1.Deployment {
	return &appsv1.Deployment{ObjectMeta: named(name), Spec: appsv1.DeploymentSpec{
		Replicas: &replicas, Selector: selector(name), Template: template(name, spec),
	}}
}

// StatefulSet has the default strategy and no volumes.
func StatefulSet(name string, replicas int32, spec v1.PodSpec) *appsv1.StatefulSet {
	return &appsv1.StatefulSet{ObjectMeta: named(name), Spec: appsv1.StatefulSetSpec{
		Replicas: &replicas, Selector: selector(name), Template: template(name, spec),
	}}
}

// DaemonSet has the default strategy.
func DaemonSet(name string, spec v1.PodSpec) *appsv1.DaemonSet {
	return &appsv1.DaemonSet{ObjectMeta: named(name), Spec: appsv1.DaemonSetSpec{Selector: selector(name), Template: template(name, spec)}}
}

// Job runs that many pods at once, and does not restart their containers.
func Job(name string, pods int32, spec v1.PodSpec) *batchv1.Job {
	spec.RestartPolicy = v1.RestartPolicyNever
	return &batchv1.Job{ObjectMeta: named(name), Spec: batchv1.JobSpec{Parallelism: &pods, Completions: new(pods), Template: template(name, spec)}}
}

// Quota has hard limits in the form that Resources reads.
func Quota(name, hard string) *v1.ResourceQuota {
	return &v1.ResourceQuota{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: v1.ResourceQuotaSpec{Hard: Resources(hard)}}
}
